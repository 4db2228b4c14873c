import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, check, finite_differences, sample

INDICES = [
    "-1", "1, 2, -3", "::-1", "..., 1::2", "None, 1, ..., None", "2:0:-1, :, ::-3", "3:", "()", "...",
    "[0, 2, 2]", "[0, -1], [1, 2]", ":, [[0], [2]], [1, 3]", "[0, 1], :, [1, 2]", "1, :, [0, 4]", ":, 1, [0, 4]",
    "[0], ..., [1], 2", "[]", "np.array([True, False, True])", ":, np.eye(4, 5) > 0", "True", "False, 1",
    "np.ix_([0, 2], [1, 3])",
    "i", "i, -i", ":, i", "i, ::2, i + 1", "i : i + 2", "..., i - 1 : i + 3 : 2", "j", "j, j",
    ":, j, None, i", "i, :, j", "[i, 0]",
]  # fmt: skip


@pytest.mark.parametrize("index", INDICES)
def test_read_and_write(index):
    scope = {"np": np}
    exec(
        f"def f(a, b, c, i, j):\n got = a[{index}]\n b[{index}] = got * 2\n c[{index}] += 1\n got += 1\n return got",
        scope,
    )
    check(scope["f"], *(sample((3, 4, 5), seed=seed) for seed in range(3)), np.int64(1), np.array([2, -1, 0, 1]))


def test_the_last_of_repeated_writes_wins():
    def write(a, i):
        a[i] = np.arange(5)
        a[[3, 3]] = [7, 8]

    check(write, np.zeros(4), np.array([1, 1, 0, -3, 0]))


def test_the_conjugate_of_a_real_array_is_that_array():
    check(lambda a, z: (a.conj().fill(1), z.conj().fill(1)), sample(2), sample(2, complex))


def test_rows_by_a_list():
    assert tracer.jit(lambda a: a[[0, 2, 3]])(np.eye(4)).shape == (3, 4)


def test_views_at_a_traced_index_write_through():
    def update(a, i):
        row = a[i]
        row[1:] *= 2
        a.T[i][::-1][0] = 5
        a.reshape(-1)[i + 4] = row[0]
        a.diagonal()[i] + a[::-1][i].sum()
        return a.diagonal()[i], a[::-1][i]

    check(update, sample((3, 4)), np.int32(-2))


@pytest.mark.parametrize(
    "index", ["3", "-4", "[0, 3]", "0, 0, 0", "0.5", "np.array([True])", "i", "-i - 1", "[0, i]", "0, j"]
)
def test_out_of_range_is_an_index_error_that_changes_nothing(index):
    scope = {"np": np}
    exec(f"def read(a, i, j): return a[{index}]\ndef write(a, i, j):\n a += 1\n a[{index}] = 0", scope)
    for function in (scope["read"], scope["write"]):
        a = np.ones((3, 3))
        with pytest.raises(IndexError):
            tracer.jit(function)(a, np.int64(3), np.array([1, 7]))
        assert_same(a, np.ones((3, 3)))


@pytest.mark.parametrize("mode", ["raise", "wrap", "clip"])
def test_taking_from_an_empty_axis_is_an_error(mode):
    with pytest.raises(IndexError, match="empty axis"):
        tracer.jit(lambda a, i: np.take(a, i, mode=mode))(np.ones(0), np.array([0]))


def test_an_index_that_picks_nothing_may_be_out_of_range():
    def function(a, rows):
        a[rows, []] += 1
        return a[rows, []]

    check(function, np.ones((3, 3)), np.array([[7]]))


def test_run_time_index_error_names_the_line_and_the_next_call_works():
    lookup = tracer.jit(lambda a, i: a[i])
    with pytest.raises(IndexError, match=r"size 3.*test_indexing\.py:\d+"):
        lookup(np.arange(3), np.int64(3))
    assert lookup(np.arange(3), np.int64(-1)) == 2


def test_slices_that_would_change_length_are_refused():
    with pytest.raises(tracer.TraceError, match="fixed length"):
        tracer.jit(lambda a, i: a[:i])(np.ones(3), np.int64(1))
    for start in (2, -1, -2):
        with pytest.raises(IndexError):
            tracer.jit(lambda a, i: a[i : i + 2])(np.ones(3), np.int64(start))
    check(lambda a, i: a[i : i + 2], np.arange(4), np.int64(-3))


def test_masked_assignment():
    def update(a, b):
        mask = a > 0
        a[mask] *= 2
        a[~mask] = -1
        b[mask] = np.sqrt(a[mask]) + b[mask] ** 2
        b[b < 0] = -b[b < 0]
        b[a[:, 0] > 0] = a[0]
        a[:, b[0] > 1] -= b[:, :1]
        return a[mask].sum(), np.mean(b[mask]), a[mask].max(), b[~mask].std(), a[mask].size + np.int64(0)

    check(update, sample((4, 5)), sample((4, 5), seed=1))


def test_masks_that_select_different_places():
    def move(a, b):
        a[a > 0] = b[b > 0]
        b[b <= 0] = np.array([10, 20])

    check(move, np.array([1, -1, 2, -2]), np.array([-5, 6, -7, 8]))
    with pytest.raises(ValueError, match="does not match"):
        tracer.jit(move)(np.array([1, 1, 2, -2]), np.array([-5, 6, -7, 8]))


def test_unselected_elements_do_not_spoil_a_gradient():
    def loss(x):
        return np.sum(x[0] * np.log(x[x > 0]))

    x = np.array([0.5, -1.0, 0.0 - 1e-2, 2.0])
    np.testing.assert_allclose(tracer.grad(loss)(x), finite_differences(loss, x), atol=1e-9)


def test_a_selection_cannot_be_returned():
    with pytest.raises(tracer.TraceError, match="only known at run time"):
        tracer.jit(lambda a: a[a > 0])(np.ones(3))


@pytest.mark.parametrize(
    "statements",
    [
        "b = (m @ a).reshape(-1).copy(); b[1:33] = 2 * b[:32]",
        "b = (m @ a).reshape(8, 16).copy(); b[1:5] = 2 * b[:4]",
        "c = m @ a; b = c.flatten(); b[1:33] = 2 * c[0]",
        "b = a.flatten(); b[:32] = 2 * b[:32][::-1]",
        "b = (m @ a).flatten(); b[np.arange(1, 33)] = 2 * b[:32]",
    ],
)
def test_a_write_that_overlaps_what_it_reads_from_a_reshaped_array(statements):
    scope = {"np": np}
    exec(f"def function(a, m): {statements}; return b", scope)
    check(scope["function"], sample((4, 32)), sample((4, 4)))
