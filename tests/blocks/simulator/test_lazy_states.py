"""A state is worked out when it is read, once, and with the question in view."""

import concurrent.futures
import copy
import dataclasses
import gc
import pickle
import weakref

import jax
import numpy as np
import pytest

import blocks as b
import tracer
from blocks.methods import choose
from blocks.methods.target import CPU, targeting

ALWAYS_COMPILING = dataclasses.replace(CPU, largest_plain=0)
Z = b.pauli(2, "Z", [0])


@pytest.fixture
def runs(monkeypatch):
    """For each job with leaves that a method was given: their count, and whether that was in a trace."""
    found = []

    def noting(function):
        def noted(job, *terms):
            found.extend([(len(job.leaves), tracer.is_tracing())] * bool(job.leaves))
            return function(job, *terms)

        return noted

    for name in ("evolve", "expectation"):
        monkeypatch.setattr(choose, name, noting(getattr(choose, name)))
    return found


def turned(state, *angles):
    for angle in angles:
        state = b.apply(state, b.put(2, 0, b.Rx(angle)))
    return state


def vector_at(angle):
    return [np.cos(angle / 2), -1j * np.sin(angle / 2), 0, 0]


def test_gates_wait_for_a_read_and_then_run_once(runs):
    state = turned(b.zero_state(2), 0.1, 0.2, 0.3)
    assert repr(state) == "State(2 qubits, complex128)" and not runs
    assert b.expect(Z, state) == pytest.approx(np.cos(0.6))
    np.testing.assert_allclose(b.statevec(state), vector_at(0.6), atol=1e-14)
    assert b.expect(Z, turned(state, 0.4)) == pytest.approx(np.cos(1))
    assert runs == [(3, False), (1, False)]


@pytest.mark.parametrize("start", [b.zero_state(2), b.from_vector([1, 0, 0, 0]), b.density_matrix(b.zero_state(2))])
def test_a_large_expectation_is_one_compiled_call_that_keeps_the_state(start, runs, monkeypatch):
    compiled, jit = [], tracer.jit
    monkeypatch.setattr(tracer, "jit", lambda function: compiled.append(function) or jit(function))
    with targeting(ALWAYS_COMPILING):
        state = turned(start, 0.1, 0.2)
        value = b.expect(Z, state)
        np.testing.assert_allclose(b.probs(state), np.abs(vector_at(0.3)) ** 2, atol=1e-14)
    assert type(value) is np.float64 and value == pytest.approx(np.cos(0.3))
    assert len(compiled) == 1 and runs == [(2, True)]


def test_a_plain_circuit_can_stay_in_a_sector():
    state = b.apply(b.zero_state(50), b.chain(b.put(50, 0, b.X), b.rot(b.pauli(50, "X" * 49 + "Y"), 0.3)))
    assert b.expect(b.pauli(50, "Z", [49]), state) == pytest.approx(np.cos(0.3))
    assert b.expect(b.pauli(50, "Z", [0]), pickle.loads(pickle.dumps(state))) == pytest.approx(-np.cos(0.3))
    with pytest.raises(tracer.MemoryLimitError, match="a state of 50 qubits"):
        b.statevec(state)


def test_wide_rotations_are_worth_compiling_sooner(runs):
    with targeting(dataclasses.replace(CPU, largest_plain=2 << 5)):
        for word in ("XY", "XXXXY"):
            state = b.apply(b.zero_state(5), b.rot(b.pauli(5, word), 0.3))
            assert b.probs(state)[0] == pytest.approx(np.cos(0.15) ** 2)
    assert runs == [(1, False), (1, True)]


def test_a_shared_beginning_runs_at_most_twice(runs):
    shared = b.apply(b.zero_state(2), b.put(2, 0, b.Rx(0.01)) ** 100)
    for angle in range(10):
        assert b.expect(Z, turned(shared, angle)) == pytest.approx(np.cos(1 + angle))
    assert sum(count for count, _ in runs) == 2 * 100 + 10


def test_reading_a_history_backwards_takes_linear_time(runs):
    states = [b.zero_state(2)]
    for _ in range(100):
        states.append(turned(states[-1], 0.01))
    np.testing.assert_allclose([b.expect(Z, state) for state in states[::-1]], np.cos(np.linspace(1, 0, 101)))
    assert sum(count for count, _ in runs) < 200


def test_a_long_loop_lets_go_of_its_gates():
    state, gates = b.zero_state(1), weakref.WeakValueDictionary()
    for number in range(3 * CPU.most_waiting_gates - 1):
        gates[number] = gate = b.Rx(0.001)
        state = b.apply(state, gate)
    gc.collect()
    assert len(gates) <= CPU.most_waiting_gates
    assert b.expect(b.Z, state) == pytest.approx(np.cos(0.001 * (number + 1)))


def test_blocks_that_are_not_fused_do_not_pile_up(runs):
    state, mirror = b.zero_state(4), b.reflect(np.ones(16))
    for _ in range(3):
        state = b.apply(state, mirror)
    np.testing.assert_allclose(b.statevec(state), np.eye(16)[0] - 1 / 8, atol=1e-14)
    assert runs == [(1, False)] * 3


@pytest.mark.parametrize("wrap", [lambda gate: gate, lambda gate: 0.5 * gate + 0.5 * gate, lambda g: b.kraus([g])])
def test_a_users_gate_reads_its_variables_at_apply(wrap):
    gain = 1
    scaled = b.gate(lambda angle: b.mat(b.Rx(gain * angle)))
    state = b.apply(b.zero_state(1), wrap(scaled(0.3)))
    gain = 2
    assert b.expect(b.Z, state) == pytest.approx(np.cos(0.3))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: b.control(2, 0, 1, b.bit_flip(0.1)), ValueError, "under a quantum control"),
        (lambda: Z + b.put(2, 0, b.measurement("m")), TypeError, "has no matrix|not a linear map"),
        (lambda: b.time_evolve(b.put(2, 0, b.bit_flip(0.1)), 1), TypeError, "has no matrix"),
    ],
)
def test_a_bad_block_is_refused_at_apply(make, error, message):
    block = make()
    with pytest.raises(error, match=message):
        b.apply(turned(b.zero_state(2), 0.1), block)


def test_an_escaped_value_is_refused_at_apply():
    leaked = []
    tracer.code_hlo(lambda angle: leaked.extend([b.put(2, 0, b.Rx(angle)), turned(b.zero_state(2), angle)]), 0.1)
    for state, block in [(b.zero_state(2), leaked[0]), (leaked[1], Z)]:
        with pytest.raises(tracer.TraceError):
            b.apply(state, block)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda state: pickle.loads(pickle.dumps(state))])
def test_a_waiting_state_can_be_copied(duplicate):
    state = turned(b.apply(b.zero_state(2), b.put(2, 1, b.measurement("m")), 0), *[0.001] * 1500)
    other = duplicate(state)
    assert other.outcomes == {"m": 0}
    np.testing.assert_allclose(b.statevec(other), vector_at(1.5), atol=1e-12)


@pytest.mark.parametrize("target", [CPU, ALWAYS_COMPILING])
def test_a_captured_state_is_worked_out_once_and_outside_the_program(target, runs):
    traces = []
    with targeting(target):
        first = turned(b.zero_state(2), 0.1, 0.2)
        second = turned(b.zero_state(2), 0.5)

        @tracer.jit
        def cost(angle):
            traces.append(None)
            looped = tracer.fori_loop(0, 2, lambda _, total: total + angle * b.expect(Z, second), 0.0)
            return b.expect(Z, turned(first, angle)) + looped

        for angle in (0.3, 0.4):
            assert cost(angle) == pytest.approx(np.cos(0.3 + angle) + 2 * angle * np.cos(0.5))
            np.testing.assert_allclose(b.statevec(first), vector_at(0.3), atol=1e-14)
    is_compiled = target is ALWAYS_COMPILING
    assert len(traces) == 1 and runs == [(1, is_compiled), (2, is_compiled), (1, True)]


def test_a_waiting_state_as_an_argument():
    state = turned(b.zero_state(2), 0.1)
    np.testing.assert_allclose(b.statevec(tracer.jit(turned)(state, 0.2)), vector_at(0.3), atol=1e-14)
    np.testing.assert_allclose(b.statevec(turned(state, 0.3)), vector_at(0.4), atol=1e-14)


def test_a_state_that_is_first_read_inside_jax_holds_no_tracer():
    with targeting(ALWAYS_COMPILING), jax.enable_x64(True):
        state = turned(b.zero_state(2), 0.1)
        cost = tracer.jit(lambda angle: b.expect(Z, turned(state, angle)))
        assert jax.jit(cost)(0.2) == pytest.approx(np.cos(0.3))
    assert type(b.statevec(state)) is np.ndarray


def test_threads_read_one_history():
    states = [b.zero_state(2)]
    for _ in range(200):
        states.append(turned(states[-1], 0.01))
    order = np.random.default_rng(0).integers(201, size=600)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda number: b.statevec(states[number]), order))
    np.testing.assert_allclose(found, [vector_at(0.01 * number) for number in order], atol=1e-12)
