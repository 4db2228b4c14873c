import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, check, finite_differences, sample


def test_a_float_is_rebound_and_not_changed_in_a_loop():
    def function(x):
        def body(_, y):
            y += 1
            return y

        return tracer.fori_loop(0, 3, body, x) + 2 * x

    assert tracer.jit(function)(0.25) == 3.75


def test_gcd_leaves_its_inputs_untouched():
    def gcd(a, b):
        return tracer.while_loop(lambda pair: pair[1] != 0, lambda pair: (pair[1], pair[0] % pair[1]), (a, b))[0]

    a, b = np.array(8), np.array(32)
    assert (tracer.jit(gcd)(a, b), a, b) == (8, 8, 32)


def test_a_python_counter_in_the_carry():
    def count(x):
        return tracer.while_loop(lambda state: state[0] < 10, lambda state: (state[0] + 1, state[1] * 2), (0, x))

    assert tracer.jit(count)(1.0) == (10, 1024)


@pytest.mark.parametrize("flag", [True, False])
def test_each_branch_writes_to_a_different_array(flag):
    def function(flag, a, b):
        fresh = np.zeros(2)

        def first(x):
            a[0] = x
            fresh[1] = 1
            return 1

        def second(x):
            b[:] += x
            return x

        return tracer.cond(flag, first, second, a[1]), fresh

    check(lambda *args: function(*args)[1], np.bool_(flag), sample(2), sample(3))
    assert tracer.jit(function)(np.bool_(flag), np.full(2, 5.0), np.ones(3))[0] == (1 if flag else 5)


def test_nested_loops_and_branches_write_to_captured_arrays():
    def function(a, n):
        counts, seen = np.zeros(len(a), int), np.zeros(1)

        def row(i, total):
            def column(j, total):
                counts[i] += 1
                seen[0] = seen[0] * 2 + 1
                tracer.cond(a[i, j] > 0, lambda: a[j].__isub__(a[i, j] / 4), lambda: a[j])
                return total + a[i, j]

            return tracer.fori_loop(i, n, column, total)

        return tracer.fori_loop(0, len(a), row, np.float64(0)), counts, seen

    check(function, sample((4, 4)), np.int64(3))


def test_a_carry_that_is_updated_in_place_is_the_original():
    def function(a, state):
        def body(i, carried):
            carried[0][i] += a[i - 1]
            carried[1]["sum"] = carried[1]["sum"] + a[i]
            return carried

        result = tracer.fori_loop(0, 4, body, (a, state))
        return result[0] is a, result[1] is state

    check(function, sample(4), {"sum": np.float64(0)})


def test_double_buffering():
    def smooth(u, copy):
        def body(_, pair):
            old, new = pair
            new[1:] = old[:-1] + old[1:]
            return new, old

        return tracer.fori_loop(0, 3, body, (u.copy() if copy else u, np.zeros(len(u))))[0]

    check(smooth, sample(5), True)
    with pytest.raises(tracer.TraceError, match="Start the loop from a copy"):
        tracer.jit(smooth)(sample(5), False)


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_and_its_gradient(reverse):
    def function(xs):
        history = np.zeros(2)

        def body(total, x):
            history[:] = history[::-1] * 0.5 + x["row"]
            return total * x["weight"] + history[0], (np.sin(total), x["row"] * total)

        total, (first, second) = tracer.scan(body, np.float64(1), {"row": xs, "weight": xs[:, 0]}, reverse=reverse)
        return total + first @ second @ history

    xs = sample((5, 2))
    check(function, xs)
    np.testing.assert_allclose(tracer.grad(function)(xs), finite_differences(function, xs), atol=1e-8)


def test_loops_that_make_no_turn():
    check(
        lambda x, n: (tracer.fori_loop(3, 3, lambda i, x: x + 1, x), tracer.fori_loop(2, n, lambda i, x: -x, x)),
        1.0,
        np.int64(0),
    )
    total, rows = tracer.jit(lambda xs: tracer.scan(lambda total, x: (total + x, x), 1.0, xs))(np.zeros(0))
    assert total == 1 and rows.shape == (0,)


def test_a_loop_stays_one_op_and_a_counter_in_range_needs_no_check():
    def total(a):
        return tracer.fori_loop(1, len(a), lambda i, total: total + a[i] * a[i - 1 : i + 1].sum(), 0.0)

    module = tracer.code_hlo(total, np.ones(1000))
    assert module.op_counts()["stablehlo.while"] == 1 and "tracer.errors" not in str(module)


def test_an_index_error_ends_a_loop_that_would_run_for_ever():
    search = tracer.jit(lambda a: tracer.while_loop(lambda i: a[i] > 0, lambda i: i + 1, 0))
    assert search(np.array([1, 1, 0])) == 2
    with pytest.raises(IndexError):
        search(np.ones(3, int))
    with pytest.raises(IndexError):
        tracer.jit(lambda a: tracer.fori_loop(0, 3, lambda i, total: total + a[i + 1], 0.0))(np.ones(3))


def test_a_branch_that_is_not_taken_reports_no_error():
    guarded = tracer.jit(lambda a, i: tracer.cond(i < len(a), lambda: a[i], lambda: -1.0))
    assert_same(guarded(np.ones(2), np.int64(7)), np.float64(-1))


def leaks(x):
    total = 0

    def body(i, _):
        nonlocal total
        total = total + x[i]

    tracer.fori_loop(0, 2, body, None)
    return total


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (leaks, "changes a Python variable"),
        (lambda x: tracer.fori_loop(0, 2, lambda i, y: y[1:], x), r"takes float64\[3\] and returns float64\[2\]"),
        (lambda x: tracer.fori_loop(0, 2, lambda i, y: (y, y), x), "structure"),
        (lambda x: tracer.cond(x[0] > 0, lambda: x, lambda: x[0]), "one branch"),
        (
            lambda x: tracer.cond(x[0] > 0, lambda d: d.update(a=1.0), lambda d: None, {}),
            "changes a Python variable, container",
        ),
    ],
)
def test_mistakes_are_named(function, message):
    with pytest.raises(tracer.TraceError, match=message):
        tracer.jit(function)(np.ones(3))


def test_an_array_that_a_loop_passes_on_is_still_the_original():
    def function(x):
        def body(_, state):
            x[0] += 1
            return state[0], state[1] + state[0][0]

        same, total = tracer.fori_loop(0, 3, body, (x, np.float64(0)))
        same[1] = total

    check(function, sample(2))


def test_python_state_cannot_be_advanced_in_a_body():
    def swapping(u):
        v = np.zeros(2)

        def body(i, _):
            nonlocal u, v
            v[:] = 2 * u
            u, v = v, u

        tracer.fori_loop(0, 3, body, None)

    def noisy(u):
        rng = np.random.default_rng(0)
        return tracer.fori_loop(0, 3, lambda i, u: u + rng.normal(), u)

    for function in (swapping, noisy):
        with pytest.raises(tracer.TraceError, match="would happen once"):
            tracer.jit(function)(np.ones(2))


def test_the_array_that_cond_chooses_cannot_be_written_to():
    with pytest.raises(ValueError, match="read-only"):
        tracer.jit(lambda a, b: tracer.cond(a[0] > 0, lambda: a, lambda: b).fill(0))(np.ones(2), np.ones(2))


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_result_of_a_branch_keeps_its_order_in_memory(order):
    def function(x):
        result = tracer.cond(x.sum() > 0, lambda: x * 2, lambda: x * 3)
        result.ravel(order).fill(1)
        return result

    x = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    assert_same(tracer.jit(function)(x), function(x))
