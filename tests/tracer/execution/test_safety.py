"""Runaway traces, values that are used too late, failed calls, threads and memory."""

import contextvars
import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, sample
from tracer.tracing.frames import current_frame


@pytest.mark.parametrize("step", [np.sin, np.transpose, tracer.outline(np.sin)])
@pytest.mark.parametrize("wrap", [lambda f: f, tracer.grad, lambda f: lambda x: tracer.cond(x.any(), f, f, x)])
def test_a_runaway_trace_stops_at_the_users_line(wrap, step):
    def runaway(x):
        while True:
            x = step(x).copy()

    line = runaway.__code__.co_firstlineno + 2
    with pytest.raises(tracer.TraceError, match=rf"passed 300 ops.*fori_loop.*max_ops.*test_safety.py:{line}\)"):
        tracer.jit(wrap(runaway), max_ops=300)(np.ones((2, 2)))
    assert gc.isenabled()


def test_the_default_limit_leaves_room_for_unfused_circuits():
    def limit(**options):
        found = []
        tracer.code_hlo(lambda: found.append(current_frame().program.max_ops), **options)
        return found[0]

    assert (limit(), limit(fuse=False), limit(optimize=False)) == (10**6, 3 * 10**6, 3 * 10**6)


def test_the_limit_counts_the_ops_that_jax_writes():
    def long_in_jax(x):
        return tracer.jax_call(lambda x: sum(jnp.sin(k * x) for k in range(20)), x)

    tracer.code_hlo(long_in_jax, 1.0, max_ops=200)
    with pytest.raises(tracer.TraceError, match="max_ops"):
        tracer.code_hlo(long_in_jax, 1.0, max_ops=40)


def test_the_limit_counts_ops():
    assert_same(tracer.jit(lambda x: np.sin(np.cos(x)), max_ops=2)(1.0), np.sin(np.cos(1.0)))
    with pytest.raises(tracer.TraceError, match="max_ops"):
        tracer.jit(lambda x: np.sin(np.cos(x)), max_ops=1)(1.0)


@pytest.mark.parametrize("use", [np.sin, np.asarray, float, tracer.to_device, tracer.grad(np.sin)])
def test_a_traced_value_that_outlives_its_trace(use):
    kept = []
    tracer.code_hlo(lambda a: kept.extend([a[0], contextvars.copy_context()]), np.ones(2))
    value, context = kept

    def from_a_branch(x):
        made = []
        tracer.cond(x > 0, lambda: made.append(2 * x), lambda: None)
        return use(made[0])

    for late in (
        lambda: use(value),
        lambda: context.run(use, value),
        lambda: tracer.jit(lambda x: x + use(value))(1.0),
        lambda: tracer.jit(from_a_branch)(1.0),
    ):
        with pytest.raises(tracer.TraceError, match=r"outside the function.*test_safety.py"):
            late()


def test_a_traced_value_in_another_thread():
    with ThreadPoolExecutor(1) as pool, pytest.raises(tracer.TraceError, match="thread that made it"):
        tracer.jit(lambda x: pool.submit(np.sin, x).result())(1.0)


def test_an_array_that_is_used_after_donation():
    array = tracer.to_device(np.ones(2))
    data, alias = array.data, tracer.ConcreteArray(array.data)
    tracer.jit(lambda a: a.fill(2))(array)
    for use, dead in [(np.asarray, alias), (tracer.jit(np.sin), alias), (tracer.jit(np.sin), data)]:
        with pytest.raises(RuntimeError, match=r"donated.*test_safety.py"):
            use(dead)
    assert_same(np.asarray(array), np.full(2, 2.0))


def test_a_call_that_is_interrupted_leaves_no_deleted_array(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    array = tracer.to_device(np.ones(2))
    monkeypatch.setattr(jax, "block_until_ready", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tracer.jit(lambda a, b: np.add(a, b, out=a))(array, np.ones(2))
    assert_same(np.asarray(array), np.full(2, 2.0))


@pytest.mark.parametrize("put", [lambda tree: tree, tracer.to_device])
@pytest.mark.parametrize("bad", [5, np.int64(5)], ids=["while tracing", "at run time"])
def test_a_failed_call_changes_nothing_and_the_next_works(put, bad):
    @tracer.jit
    def function(state, i):
        state["a"] += 1
        state["last"] = state["a"][i]

    state = put({"a": np.zeros(2)})
    with pytest.raises(IndexError):
        function(state, bad)
    assert list(state) == ["a"] and np.asarray(state["a"]).tolist() == [0, 0]
    function(state, bad - 4)
    assert float(state["last"]) == 1 and np.asarray(state["a"]).tolist() == [1, 1]


def test_threads_trace_and_run_at_once():
    def function(a):
        out = np.zeros(len(a))
        out[1:] = np.cumsum(a)[:-1]
        return out

    compiled = tracer.jit(function)
    arrays = [sample(2 + i % 12) for i in range(48)]
    with ThreadPoolExecutor(8) as pool:
        assert_same(list(pool.map(compiled, arrays)), list(map(function, arrays)))
    assert type(np.zeros(1)) is np.ndarray and np is sys.modules["numpy"]


def test_eight_traces_are_open_at_once():
    barrier = threading.Barrier(8, timeout=60)

    def function(a, number):
        if tracer.is_tracing():
            barrier.wait()
        out = np.zeros(2)  # by now some of the other traces may have ended
        out[0] = max(a[0], a[1]) + number
        return out

    a = sample(2)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda number: tracer.jit(function)(a, number), range(8)))
    assert_same(results, [function(a, number) for number in range(8)])
    assert gc.isenabled() and "max" not in globals() and np is sys.modules["numpy"]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.grad])
def test_a_module_goes_with_its_function(wrap):
    modules = []

    class Watch(tracer.ModulePass):
        name = "watch"

        def run(self, module):
            modules.append(weakref.ref(module))

    wrap(tracer.jit(lambda x: 2 * x, pipeline=[Watch()]))(1.0)
    while gc.collect():  # JAX's caches let go in turn
        pass
    assert modules and all(module() is None for module in modules)


@pytest.mark.parametrize("use", [jnp.sin, jnp.asarray, jax.lax.sin, lambda a: jnp.stack([a, a])])
def test_jaxs_functions_point_to_jax_call(use):
    with pytest.raises(tracer.TraceError, match=r"tracer.jax_call.*test_safety.py"):
        tracer.jit(lambda a: use(a))(np.ones(2))


def with_fallback(attempt):
    def function(x):
        try:
            return attempt(x)
        except BaseException:
            return 0 * x

    return function


def in_a_thread(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(np.sin, x).result()


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x: 2 * x if x.sum() > 0 else 3 * x,
        lambda x: float(x[0]) * x,
        lambda x: np.unique(x),
        lambda x: np.linspace(x, 1, 2, axis=1)[0],
        lambda x: x.strides[0] * x,
        lambda x: jnp.sin(x),
        lambda x: np.quantile(x, 1) * x,
        lambda x: x.astype(np.longdouble),
        lambda x: tracer.cond(x[0] > 0, lambda: x, lambda: x[:1]),
        in_a_thread,
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, tracer.jacobian, lambda f: lambda x: tracer.cond(x.any(), f, np.sin, x)])
def test_a_trace_error_that_is_caught_still_fails_the_trace(wrap, attempt):
    with pytest.raises(tracer.TraceError):
        tracer.jit(wrap(with_fallback(attempt)))(np.ones(2))


def test_the_errors_of_a_plain_call_can_be_caught():
    for attempt in (lambda x: x[5], lambda x: x + np.ones(3), np.linalg.inv, lambda x: len(x[0]), lambda x: x.keys()):
        assert_same(tracer.jit(with_fallback(attempt))(np.ones(2)), np.zeros(2))


def test_a_failed_trace_of_its_own_does_not_fail_the_one_round_it():
    assert_same(tracer.jit(with_fallback(lambda x: tracer.code_hlo(bool, 1.0)))(np.ones(2)), np.zeros(2))


def test_a_bare_except_does_not_stop_a_body_from_being_traced_again():
    def function(x):
        total = np.zeros(2)
        tracer.fori_loop(0, 3, lambda i, _: (with_fallback(lambda x: total.fill(total[0] + x))(x), None)[1], None)
        return total

    assert_same(tracer.jit(function)(2.0), function(2.0))


def test_a_loop_does_not_run_to_a_bound_that_has_failed_its_check():
    with pytest.raises(OverflowError):
        tracer.jit(lambda x: tracer.fori_loop(0, round(x), lambda i, y: np.sin(y), x))(np.inf)


def test_vmap_raises_the_error_of_the_first_element_that_fails():
    with pytest.raises(ZeroDivisionError):
        tracer.vmap(lambda x: 1 / x.item() + x[None][x.astype(int)])(np.array([0.0, 5.0]))
