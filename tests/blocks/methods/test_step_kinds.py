"""Each kind of step is checked to be in the plan, and then against Qiskit."""

import dataclasses
import itertools

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector

import blocks
import tracer
from blocks.methods.dense import planner, tiles
from blocks.methods.target import CPU, targeting
from tests.oracles import assert_same, finite_differences, sample

# By Qiskit's name for each, with the controls first.
CONTROLLED = {"cp": blocks.shift, "crz": blocks.Rz, "cry": blocks.Ry}
PLAIN = {"h": blocks.H, "x": blocks.X, "t": blocks.T, "cz": blocks.CZ, "cx": blocks.CNOT, "ccx": blocks.Toffoli}
TURNING = {"rx": blocks.Rx, "ry": blocks.Ry, "rz": blocks.Rz, "p": blocks.shift, "rzz": blocks.Rzz, "rxx": blocks.Rxx}


@pytest.fixture
def plans(monkeypatch):
    found, plan = [], planner.plan
    monkeypatch.setattr(planner, "plan", lambda *args: found.append(plan(*args)) or found[-1])
    return found


def specialised(function, *args, **options):
    """A first call of `jit` would run on a shared program, which has only the plainest kind of step."""
    return tracer.compile(function, *args, **options)(*args)


def ours(nqubits, rows):
    def block(name, qubits, *angles):
        if name in CONTROLLED:
            return blocks.control(nqubits, *qubits, CONTROLLED[name](*angles))
        if name == "mcx":
            return blocks.control(nqubits, qubits[:-1], qubits[-1], blocks.X)
        return blocks.put(nqubits, qubits, TURNING[name](*angles) if angles else PLAIN[name])

    return blocks.chain(block(*row) for row in rows)


def theirs(nqubits, rows, start=0):
    circuit = QuantumCircuit(nqubits)
    for name, qubits, *angles in rows:
        getattr(circuit, name)(*angles, *([qubits[:-1], qubits[-1]] if name == "mcx" else qubits))
    return Statevector.from_int(start, 2**nqubits).evolve(circuit)


def assert_like_qiskit(nqubits, rows, start=0, **options):
    words = [("XY", [0, 3], 0.7), ("ZX", [nqubits - 1, 1], -1.1), ("X", [2], 0.4)]
    operator = blocks.pauli_sum(nqubits, [(weight, word, qubits) for word, qubits, weight in words])

    def cost(x):
        state = blocks.apply(blocks.product_state(nqubits, start), ours(nqubits, rows(x)))
        return blocks.expect(operator, state), blocks.statevec(state)

    def energy(x):
        return theirs(nqubits, rows(x), start).expectation_value(SparsePauliOp.from_sparse_list(words, nqubits)).real

    x = sample(3)
    (_, vector), gradient = specialised(tracer.value_and_grad(cost, has_aux=True), x, **options)
    assert_same(vector, theirs(nqubits, rows(x), start).data)
    np.testing.assert_allclose(gradient, finite_differences(energy, x), atol=1e-7)


def diagonal_layers(nqubits, x):
    rng, rows = np.random.default_rng(0), [("h", [qubit]) for qubit in range(nqubits)]
    for layer in range(2):
        for pair in itertools.combinations(rng.permutation(nqubits).tolist(), 2):
            name = rng.choice(["rzz", "cp", "crz", "cz"])
            rows.append((name, pair) if name == "cz" else (name, pair, rng.normal() * x[layer]))
        rows += [("t", [1]), ("p", [2], x[2]), ("rz", [0], 0.3), ("rzz", [0, 4], 0.2)]
        rows += [("rx", [qubit], x[2]) for qubit in range(nqubits)] + [("cx", [0, 5]), ("mcx", [1, 2, 3, 4])] * layer
    return rows


@pytest.mark.parametrize("nqubits", [10, 11, 12])
def test_many_diagonal_gates_are_one_step(nqubits, plans):
    assert_like_qiskit(nqubits, lambda x: [*diagonal_layers(nqubits, x), *diagonal_layers(nqubits, x)[nqubits:50]])
    assert sum(bool(step.phases) for step in plans[0].steps) >= 3


def test_phases_under_other_transformations_and_between_stored_states(plans):
    def cost(x, dtype=complex):
        damping = blocks.put(10, 2, blocks.matblock([[1, 0.2], [0, 0.5]]))
        circuit = blocks.chain(ours(10, diagonal_layers(10, x)), damping)
        return blocks.expect(blocks.pauli(10, "XY"), blocks.apply(blocks.zero_state(10, dtype), circuit))

    points = sample((2, 3))
    expected = np.stack([finite_differences(cost, x) for x in points])
    np.testing.assert_allclose(specialised(tracer.vmap(tracer.grad(cost)), points), expected, atol=1e-7)
    assert tracer.jvp(cost, (points[0],), (points[1],))[1] == pytest.approx(expected[0] @ points[1], abs=1e-7)
    single = specialised(cost, points[0], np.complex64)
    assert single.dtype == np.float32 and single == pytest.approx(cost(points[0]), abs=1e-5)
    assert all(any(step.phases for step in plan.steps) for plan in plans)


@pytest.mark.parametrize(("nqubits", "start"), [(5, 0), (11, 0b101)])
def test_real_gates_keep_a_basis_state_real(nqubits, start, plans):
    def rows(x):
        layer = [("cz", [0, 2]), ("h", [1]), ("cry", [3, 1], x[0]), ("ccx", [4, 0, 2]), ("mcx", [0, 1, 2, 3])]
        turns = [("ry", [qubit], (1 + qubit) * x[qubit % 3] / 2) for qubit in range(nqubits)]
        return (turns + layer + [("cx", [qubit, qubit - 1]) for qubit in range(1, nqubits)]) * 2

    assert_like_qiskit(nqubits, rows, start)
    assert plans[0].is_real


def test_real_gates_keep_the_imaginary_part_of_another_state():
    vector, circuit = sample(8, complex), ours(3, [("ry", [0], 0.3), ("cz", [0, 2]), ("h", [2])])
    after = tracer.jit(lambda vector: blocks.statevec(blocks.apply(blocks.from_vector(vector), circuit)))
    assert_same(after(vector / np.linalg.norm(vector)), blocks.mat(circuit) @ vector / np.linalg.norm(vector))


def scattered(nqubits, x, count):
    rng, rows = np.random.default_rng(1), []
    for number in range(count):
        name, qubits = rng.choice(["ry", "ry", "rx", "h", "rzz", "rxx", "cz", "cx"]), rng.permutation(nqubits).tolist()
        rows.append((name, qubits[: 1 + (name in ("rzz", "rxx", "cz", "cx"))], *[x[number % 3]] * (name in TURNING)))
    return rows


def test_two_qubit_gates_through_cnots(plans, monkeypatch):
    monkeypatch.setattr(planner, "_search", lambda *_: planner.Strategy(3, True, through_cnots=True))
    assert_like_qiskit(8, lambda x: scattered(8, x, 80))
    assert sum(len(step.cnots) for step in plans[0].steps) > sum(row[0] == "cx" for row in scattered(8, [0] * 3, 80))


@pytest.mark.parametrize(("nqubits", "start", "count"), [(7, 0, 60), (8, 0b10110001, 60), (10, 0b1000000110, 4)])
def test_the_first_steps_from_a_basis_state_make_a_product(nqubits, start, count, plans):
    with targeting(dataclasses.replace(CPU, fewest_for_opening=0)):
        assert_like_qiskit(nqubits, lambda x: scattered(nqubits, x, count), start, pipeline="fuse-gates{width=3}")
    assert sorted(qubit for step in plans[0].steps for qubit in step.fresh) == list(range(nqubits))


@pytest.fixture
def tiled(monkeypatch):
    """The shapes of the tiled states. Small ones are tiled too."""
    found, times_rows = [], tiles.times_rows
    monkeypatch.setattr(tiles, "times_rows", lambda *pair: found.append(pair[0].shape) or times_rows(*pair))
    with targeting(dataclasses.replace(CPU, smallest_tiled_bytes=0, tile_column_bits=3)):
        yield found


@pytest.mark.parametrize(
    ("kind", "width", "shape"), [("any", 2, (32, 8, 8)), ("any", 4, (8, 32, 8)), ("real", 3, (16, 8, 8))]
)
def test_a_state_goes_back_in_tiles(kind, width, shape, tiled):
    def rows(x):
        gates = [row for row in scattered(10, x, 90) if kind == "any" or row[0] in ("ry", "h", "cz", "cx")]
        return [*gates[:40], ("mcx", [9, 1, 5, 3, 7, 0]), *gates[40:]]

    assert_like_qiskit(10, rows, pipeline=f"fuse-gates{{width={width}}}")
    assert tiled == [shape]


def test_tiles_between_phases(tiled, plans):
    assert_like_qiskit(10, lambda x: diagonal_layers(10, x))
    assert tiled and any(step.phases for step in plans[0].steps)


def test_a_batch_of_tiled_states(tiled):
    def cost(x):
        state = blocks.apply(blocks.zero_state(10), ours(10, scattered(10, x, 90)))
        return blocks.expect(blocks.pauli(10, "ZZ"), state)

    points = sample((2, 3))
    expected = np.stack([finite_differences(cost, x) for x in points])
    np.testing.assert_allclose(specialised(tracer.vmap(tracer.grad(cost)), points), expected, atol=1e-7)
    assert tiled and abs(expected).min() > 1e-5


def test_many_controls_on_a_small_real_state():
    """This shape once made LLVM abort the process."""

    def rows(x):
        turns = [("ry", [qubit], x[qubit % 3]) for qubit in range(7)]
        return [*turns, ("mcx", [1, 2, 3, 0]), *turns, ("mcx", [4, 2, 0, 1]), *turns]

    assert_like_qiskit(7, rows, pipeline="fuse-gates{width=3}")
