"""Arrays that are made inside the traced function take traced writes."""

import math
import numbers
import sys
import threading

import numpy as np
import pytest
import scipy.linalg
from numpy import zeros

import tracer
from tests.oracles import assert_same, check, sample

CALLS = 0


def laplacian(u):
    out = zeros(u.shape)
    out[1:-1] = u[:-2] - 2 * u[1:-1] + u[2:]
    return out


class Model:
    def features(self, x):
        table = np.ones((2, len(x)))
        table[1] = x
        return table


def test_in_the_function_its_helpers_and_methods():
    def nested(x):
        y = np.linspace(0, 1, len(x))
        y += x
        return y

    helpers = {"nested": nested}
    check(
        lambda x, model: laplacian(helpers["nested"](x)) + model.features(x) + Model().features(x), sample(5), Model()
    )


def test_fresh_arrays_stay_plain_numbers_until_written():
    def function(x):
        sizes = np.array([2, 3])
        out = np.zeros(sizes.sum())
        tail = out[sizes[0] :]
        for i in np.arange(sizes[1]):
            if np.ones(3)[i] > 0 and isinstance(out, np.ndarray):
                tail[i] = x[i] * scipy.linalg.expm(np.eye(2))[0, 0]
        out.sort()
        return out, sizes.tolist(), np.eye(2).T.flags.f_contiguous

    check(function, sample(3))


def test_numpy_is_untouched_for_libraries_and_other_threads():
    seen = []

    def function(x):
        thread = threading.Thread(target=lambda: seen.append(type(np.zeros(2))))
        thread.start()
        thread.join()
        seen.append(type(sys.modules["numpy"].zeros(2)))
        return x

    tracer.jit(function)(1.0)
    assert seen == [np.ndarray, np.ndarray] and np is sys.modules["numpy"] and zeros is np.zeros


def test_numpy_is_restored_after_an_error_and_globals_can_be_assigned():
    def function(x):
        global CALLS
        CALLS += 1
        return np.zeros(2)[5]

    with pytest.raises(IndexError):
        tracer.jit(function)(1.0)
    assert CALLS == 1 and np is sys.modules["numpy"]


@pytest.mark.parametrize("statement", ["plain += x", "plain[0] = x[0]", "plain[:] = x", "np.add(x, x, out=plain)"])
def test_a_write_that_cannot_be_followed_raises(statement):
    scope = {"np": np, "plain": np.zeros(2)}
    exec(f"def function(x):\n global plain\n {statement}", scope)
    with pytest.raises(tracer.TraceError, match="argument"):
        tracer.jit(scope["function"])(np.ones(2))
    assert_same(scope["plain"], np.zeros(2))


def test_random_numbers_are_not_frozen_silently():
    rng = np.random.default_rng(0)
    for function in (lambda x: x + rng.normal(), lambda x: x + np.random.rand(), lambda x: np.random.default_rng()):
        with pytest.raises(tracer.TraceError, match="random numbers"):
            tracer.jit(function)(1.0)
    check(lambda x: x + np.random.default_rng(1).normal(size=2), 1.0)


def test_a_value_that_outlives_its_trace_is_an_error():
    kept = []
    tracer.jit(lambda x: kept.append(x))(np.ones(2))
    for use in (
        lambda: kept[0] + 1,
        lambda: tracer.jit(lambda y: y + kept[0])(1.0),
        lambda: tracer.jit(np.sin)(kept[0]),
    ):
        with pytest.raises(tracer.TraceError, match="outside the function"):
            use()


def test_a_wrapper_of_a_numpy_function_is_left_alone():
    outlined = tracer.outline(np.tanh)
    check(lambda x: outlined(x), sample(2))


def test_math_and_builtins_take_traced_numbers():
    def function(a, dt):
        x, y = np.mgrid[:2, :3]
        x[0, 0] = math.floor(a[0] * 10)
        y.flat[1::2] = max(a[1], a[2], 0.1) * 10
        return x, y, math.sqrt(dt) * a.astype(np.float32), math.log(dt, 2), min(dt, 1.0), min(a), max(3, 4), math.sin(1)

    check(function, sample(3), 0.3)
    assert "max" not in globals() and math is sys.modules["math"]


def test_tests_of_types_go_as_in_a_plain_call():
    def kinds(*values):
        return [[isinstance(v, kind) for kind in (float, np.floating, np.ndarray, numbers.Number)] for v in values]

    check(kinds, 0.5, np.float32(1), np.ones(2), np.array(1.0), 1j)
    check(lambda s: ((s > 0) - (s < 0), (s > 0) + (s > 1), (s > 0) & (s < 9), -(s > 0)), 2.0)
