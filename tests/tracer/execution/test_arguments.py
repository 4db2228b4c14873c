"""What a compiled call does to its arguments."""

import collections
import dataclasses
import types
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, check, sample


@dataclasses.dataclass
class Fields:
    u: float
    u0: float = 0.0
    name: str = "heat"


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    weights: np.ndarray


class Pair(NamedTuple):
    first: np.ndarray
    second: int


def test_a_copied_field_keeps_its_value_when_the_original_is_rebound():
    def step(fields):
        fields.u0 = fields.u
        fields.u = fields.u + 1

    fields = Fields(0.5)
    tracer.jit(step)(fields)
    assert fields == Fields(1.5, 0.5)


def test_a_mutated_argument_is_returned_as_itself():
    @tracer.jit
    def double(a):
        a *= 2
        return a

    a = np.ones(3)
    assert double(double(a)) is a
    assert_same(a, np.full(3, 4.0))


def test_containers_are_traced_through_and_their_changes_come_back():
    def update(state, frozen, pair, space, scale=1.0):
        state["x"] *= scale
        state["log"].append(state["x"].sum())
        state["count"] += 1
        state["new"] = {"y": frozen.weights + pair.first}
        del state["old"]
        frozen.weights[pair.second] = 0
        space.total = space.total + 1
        return Pair(state["x"], 3), collections.OrderedDict(a=None, b="text"), space

    state = {"x": sample(3), "log": [], "count": 0, "old": 1.0}
    check(update, state, Frozen(sample(3)), Pair(sample(3), 1), types.SimpleNamespace(total=0.5), 2.0)


def test_identity_of_containers_and_results_is_kept():
    def swap(outer):
        outer[0], outer[1] = outer[1], outer[0]
        total = outer[0]["x"] + 1
        return outer[0], total, total

    first, second = {"x": np.zeros(2)}, {"x": np.ones(2)}
    outer = [first, second]
    returned, total, again = tracer.jit(swap)(outer)
    assert outer[0] is second is returned and outer[1] is first and total is again


def test_results_are_new_writable_arrays():
    make = tracer.jit(lambda a: (np.zeros(len(a)), a.copy(), a + 0, a + 0))
    for a in (np.zeros(3), np.zeros(100_000)):
        for result in make(a):
            result += 1
            assert result.max() == 1
        assert not a.any() and not np.any(make(a))


@pytest.mark.parametrize("second", ["a", "a[::-1]", "a.T", "base[1:5]", "a.real", "base[4:]"])
def test_arguments_that_share_memory(second):
    def update(a, b):
        a += 1
        b[0] *= 2
        return a + b, a

    compiled = tracer.jit(update)
    compiled(sample((4, 4), complex), sample((4, 4), complex))
    results = []
    for function in (update, compiled):
        base = sample((8, 4), complex)
        a = base[:4]
        total, returned = function(a, eval(second))
        assert returned is a
        results.append((total, base))
    assert_same(results[1], results[0])


def test_writing_to_an_argument_that_is_also_read_as_a_global():
    shared = np.ones(3)

    def update(a):
        a += 1
        return a + shared

    with pytest.raises(tracer.TraceError, match="also reads"):
        tracer.jit(update)(shared[::-1])
    assert_same(shared, np.ones(3))


def test_arguments_that_cannot_be_written_to():
    def clear(a):
        a[0] = 0

    with pytest.raises(ValueError, match="read-only"):
        tracer.jit(clear)(np.broadcast_to(1.0, 3))
    with pytest.raises(tracer.TraceError, match="JAX array cannot be written"):
        tracer.jit(clear)(jnp.ones(3))


def test_static_values_compile_again_and_traced_ones_do_not():
    traces = []

    @tracer.jit
    def power(x, n, mode=None):
        traces.append(n)
        return x**n if mode is None else -x

    assert [power(2.0, 2), power(3.0, 2), power(2.0, 3), power(2.0, True), power(2.0, 2, mode="neg")] == [
        4,
        9,
        8,
        2,
        -2,
    ]
    assert traces == [2, 3, True, 2]


def test_compile_does_not_run_the_function():
    def increment(a):
        a += 1

    a = np.zeros(2)
    compiled = tracer.compile(increment, a)
    assert not a.any()
    compiled(a)
    assert a.all()


def test_methods_can_be_compiled():
    class Counter:
        def __init__(self):
            self.total = np.zeros(2)

        @tracer.jit
        def add(self, x):
            self.total += x

    counter = Counter()
    counter.add(1.0)
    counter.add(2.0)
    assert_same(counter.total, np.full(2, 3.0))


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_row_of_a_reshaped_vector_writes_through(order):
    def write(v):
        v.reshape((2, 5), order=order)[1] = -1

    check(write, np.arange(10))


def test_a_fortran_argument_enters_reversed():
    def update(a):
        a[0] += 1
        return a @ a.T

    a = np.asfortranarray(sample((2, 3)))
    module = tracer.code_hlo(update, a, optimize=False)
    assert "@main(%arg0: tensor<3x2xf64>)" in str(module)
    assert_same(tracer.Module.parse(str(module)).run(a), (update(b := a.copy()), b))
    check(update, a)


def test_order_f_reverses_every_argument_and_result():
    a = sample((2, 3))
    module = tracer.code_hlo(lambda a: (a * 2, a.sum()), a, order="F")
    assert "(%arg0: tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<f64>)" in str(module)
    assert_same(module.run(a), (a * 2, a.sum()))
    check(lambda a: a.reshape(-1).__iadd__(1) * a.T.ravel(), a, order="F")


def test_a_concrete_array_stays_on_its_device_and_is_updated_in_place():
    @tracer.jit
    def step(a, x):
        a += x
        return a, a.sum()

    host = np.zeros(1000)
    array = tracer.to_device(host)
    step(array, 1.0)
    address = array.data.unsafe_buffer_pointer()
    returned, total = step(array, 2.0)
    assert returned is array and array.data.unsafe_buffer_pointer() == address
    assert isinstance(total, tracer.ConcreteArray) and float(total) == 3000
    assert_same(np.asarray(array), np.full(1000, 3.0))
    assert not host.any()


def test_a_failed_call_leaves_a_concrete_array_as_it_was():
    @tracer.jit
    def write(a, b, i):
        a[i] = b[0] + 1

    array = tracer.to_device(np.zeros(3))
    with pytest.raises(IndexError):
        write(array, array, np.int64(3))
    write(array, array, np.int64(1))
    assert_same(np.asarray(array), np.array([0.0, 1, 0]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "abacus"}, "no 'abacus' device"),
        ({"inline": "sometimes"}, "policy of inline"),
        ({"order": "K"}, "order is"),
        ({"inline": "never", "pipeline": "cse"}, "cannot be given with"),
    ],
)
def test_bad_options_fail_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        tracer.jit(np.sin, **options)


def test_overlapping_arguments_of_one_element():
    def copy_first(a, b, k):
        a[k] = b[0] + 1

    a = np.zeros(2)[::2]
    tracer.jit(copy_first)(a, a[::-1], np.int64(-1))
    assert a[0] == 1
