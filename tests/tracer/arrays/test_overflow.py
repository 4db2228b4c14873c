"""A traced number that an integer array cannot hold raises just where NumPy does, and wraps elsewhere."""

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, check

WRITES = [
    "a[0] = v", "a[[0, 1]] = v", "a[a > 0] = v", "a[:] = [v, 1]", "a.put(0, v)", "np.putmask(a, [1, 0], v)",
    "a[:] = np.full_like(a, v)", "a[:] = np.array(v, a.dtype)", "a[0] = np.sum(a, dtype=a.dtype, initial=v)",
    "a[:] = np.insert(a, 0, v)[:2]", "a[:] = np.pad(a, 1, constant_values=v)[:2]",
]  # fmt: skip
WITH_PYTHON_INTS = [
    "a += v", "a[:] = a < v", "a[:] = np.where([1, 0], a, v)", "a[:] = np.clip(a, 0, v)", "a[:] = np.clip(a, v, None)",
    "np.add.at(a, [0], v)", "np.add.at(a, 0, v)", "np.copyto(a, v)", "a[0] = np.searchsorted(a, v)",
]  # fmt: skip
INTEGERS = [np.int64(number) for number in (-129, -128, -1, 127, 128, 255, 256)]
FLOATS = [np.float64(number) for number in (-129, -128.5, -0.5, 127.5, 128, 255.5, 256)]


def assert_as_numpy(statement, dtype, numbers):
    scope = {"np": np}
    exec(f"def f(a, v):\n {statement}", scope)
    compiled = tracer.jit(scope["f"])
    for number in numbers:
        plain, given = np.array([1, 2], dtype), np.array([1, 2], dtype)
        try:
            scope["f"](plain, number)
        except (OverflowError, ValueError) as error:
            with pytest.raises(type(error)):
                compiled(given, number)
            assert given.tolist() == [1, 2]
        else:
            compiled(given, number)
            assert_same(given, plain)


@pytest.mark.parametrize("statement", WRITES)
def test_scalars_and_python_floats(statement):
    assert_as_numpy(statement, "int8", INTEGERS + [float(number) for number in FLOATS])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("statement", WRITES[:2] + WITH_PYTHON_INTS)
def test_python_ints(statement, dtype):
    assert_as_numpy(f"v = v.item(); {statement}", dtype, INTEGERS)


@pytest.mark.parametrize(("dtype", "numbers"), [("uint8", INTEGERS), ("int8", FLOATS), ("int8", [np.array(300)])])
def test_what_numpy_casts_and_what_it_refuses(dtype, numbers):
    assert_as_numpy("a[0] = v", dtype, numbers)


def test_the_ends_of_64_bits():
    assert_as_numpy("a[0] = v", "int64", [-(2.0**63), 2.0**63, np.nan, np.inf, np.uint64(2**63)])
    for dtype in ("int64", "uint64"):
        assert_as_numpy("a[0] = v.item()", dtype, [np.uint64(2**63 - 1), np.uint64(2**64 - 1)])


@pytest.mark.parametrize("statement", ["a[0] = np.int64(300)", "a[:] = [300, 1]", "a[:] = np.full_like(a, 300.5)"])
def test_plain_numbers_into_a_traced_array(statement):
    assert_as_numpy(statement, "int8", [None])


def test_a_counter_that_is_known_to_fit_needs_no_check():
    def count(a, turns):
        tracer.fori_loop(0, turns, lambda i, _: a.fill(i), None)

    check(count, np.zeros(2, np.int8), 128)
    assert "tracer.errors" not in str(tracer.code_hlo(count, np.zeros(2, np.int8), 128))
    with pytest.raises(OverflowError, match=r"int8.*test_overflow\.py"):
        tracer.jit(count)(np.zeros(2, np.int8), 129)


def test_joining_an_int_that_the_dtype_cannot_hold():
    with pytest.raises(OverflowError):
        tracer.jit(lambda a: np.r_[a, -3])(np.ones(2, np.uint8))
