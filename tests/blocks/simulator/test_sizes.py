"""What cannot fit is refused before it is made, and what only looks large is not."""

import tracemalloc

import numpy as np
import pytest

import blocks as b
import tracer


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setenv("HLO_TRACER_MEMORY", "1e8")


def layer(n, angle):
    return b.repeat(n, b.Ry(angle), range(min(n, 24))) @ b.put(n, (0, 1), b.CNOT @ b.kron(b.Rx(angle), b.H))


def energy(n):
    return lambda angle: b.expect(b.pauli(n, "Z"), b.apply(b.zero_state(n), layer(n, angle)))


STATES = {
    "statevec": lambda n: b.statevec(b.zero_state(n)),
    "apply": lambda n: b.apply(b.zero_state(n), layer(n, 0.1)),
    "sample": lambda n: b.sample(b.ghz_state(n), 1, 0),
    "random": lambda n: b.random_state(n, 0),
    "traced bits": lambda n: tracer.jit(lambda bits: b.product_state(n, bits))(np.int64(1)),
    "compile": lambda n: tracer.compile(tracer.grad(energy(n)), 0.1),
    "vqe": lambda n: b.vqe(b.pauli(n, "Z"), lambda x: layer(n, x[0]), [0.1]),
    "adapt": lambda n: b.adapt_vqe(b.pauli(n, "Z"), [b.pauli(n, "Y")]),
}


@pytest.mark.parametrize("name", STATES)
@pytest.mark.parametrize(("n", "size"), [(35, "549,755,813,888"), (100, r"2\^104"), (10_000, r"2\^10004")])
def test_a_state(name, n, size):
    with pytest.raises(tracer.MemoryLimitError, match=f"a state of {n} qubits needs {size} bytes"):
        STATES[name](n)


@pytest.mark.parametrize(
    "make",
    [
        lambda: b.mat(b.put(12, 0, b.X)),
        lambda: b.mat(b.ising(12)),
        lambda: b.superoperator(b.put(6, 0, b.X)),
        lambda: b.density_matrix(b.zero_state(12)),
        lambda: b.apply(b.zero_state(12), b.put(12, 0, b.bit_flip(0.1))),
        lambda: b.partial_trace(b.zero_state(13), 0),
        lambda: b.rot(b.repeat(12, b.H), 0.1),
        lambda: b.random_state(4, 0, batch=1 << 20),
        lambda: b.stack_states([b.zero_state(16)] * 256),
        lambda: b.from_vector(np.broadcast_to(1.0, 1 << 24)),
        lambda: tracer.jit(lambda angle: b.mat(layer(12, angle)))(0.1),
    ],
)
def test_nothing_is_allocated_for_a_matrix_or_a_batch(make):
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=r"needs 268,435,456 bytes \(256 MiB\)"):
            make()
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


def test_a_dump_may_be_for_a_larger_machine():
    assert "16777216" in str(tracer.code_hlo(energy(24), 0.1))


def test_a_sector_needs_no_room_for_the_state():
    def cost(angle):
        circuit = b.chain(b.put(50, 0, b.X), b.put(50, (0, 49), b.single_excitation(angle)))
        return b.expect(b.pauli(50, "Z", [49]), b.apply(b.zero_state(50), circuit))

    assert tracer.jit(cost)(0.3) == pytest.approx(np.cos(0.3))


def traced_qft(n, angle):
    def level(target):
        return [b.put(n, target, b.Ry(angle)), *(b.control(n, q, target, b.shift(angle)) for q in range(target))]

    return b.chain(gate for target in range(n) for gate in level(target))


@pytest.mark.parametrize("n", [35, 62])
@pytest.mark.parametrize(
    "circuit",
    [
        lambda n, angle: b.chain(b.repeat(n, b.H), b.repeat(n, b.Rx(angle))),
        lambda n, angle: b.chain(b.repeat(n, b.X), b.qft(n), b.put(n, 0, b.Rx(angle))),
        lambda n, angle: b.time_evolve(b.heisenberg(n, coupling=(1, 0, 0)), angle),
        lambda n, angle: b.time_evolve(b.ising(n, field=1.0), angle),
        traced_qft,
    ],
)
def test_no_sector_is_searched_for_a_circuit_that_plainly_fills_the_state(circuit, n):
    def draw(angle):
        return b.sample(b.apply(b.zero_state(n), circuit(n, angle)), 1, 0)

    tracemalloc.start()
    try:
        for function in (draw, tracer.jit(draw)):
            with pytest.raises(tracer.MemoryLimitError, match=f"a state of {n} qubits"):
                function(0.3)
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()


def test_gates_that_cancel_leave_room_for_a_sector():
    def cost(angle):
        undone = [b.repeat(50, b.chain(b.H, b.H)), b.repeat(50, b.chain(b.Rx(angle), b.Rx(-angle)))]
        return b.expect(b.pauli(50, "Z"), b.apply(b.zero_state(50), b.chain(*undone, b.put(50, 0, b.Ry(angle)))))

    assert tracer.jit(cost)(0.3) == pytest.approx(np.cos(0.3))


def test_a_dump_needs_room_for_its_tables_of_indices(monkeypatch):
    monkeypatch.setenv("HLO_TRACER_MEMORY", "1e9")
    assert str(2**36) in str(tracer.code_hlo(energy(36), 0.1))
    monkeypatch.setenv("HLO_TRACER_MEMORY", "1e7")
    with pytest.raises(tracer.MemoryLimitError, match="a table of indices"):
        tracer.code_hlo(energy(36), 0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: b.sample(b.uniform_state(2), 10**11, 0), "100,000,000,000 shots needs"),
        (lambda: b.sample(b.random_state(1, 0, batch=1000), 10**6, 0), "1,000,000,000 shots needs"),
        (lambda: tracer.jit(lambda: b.sample(b.uniform_state(2), 10**11, 0))(), "shots needs"),
        (lambda: b.vqe(b.Z, lambda x: b.Ry(x[0]), [0.1], "natural-gradient", chunk=10**11), "steps needs"),
        (lambda: b.variational_circuit(2, 10**11), "a depth of"),
    ],
)
def test_a_count_that_cannot_fit(call, message):
    with pytest.raises(tracer.MemoryLimitError, match=message):
        call()


def test_an_estimate_takes_no_room_for_its_shots():
    assert abs(b.expect(b.Z, b.uniform_state(1), 10**14, 0)) < 1e-6
    with pytest.raises(ValueError, match="more than 64 bits can count"):
        b.expect(b.Z, b.uniform_state(1), 10**30, 0)
