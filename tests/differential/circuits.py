"""Random circuits, plain, compiled and after each circuit pass, compared with Qiskit amplitude by amplitude."""

import numpy as np
import pytest
from qiskit.circuit import library
from qiskit.quantum_info import Operator, Statevector

import blocks
import tracer
from tests import circuits
from tests.differential.statements import pick

ROTATIONS = ["Rx", "Ry", "Rz"]
DIAGONAL = ["Rz", "Rzz", "Rzz", "shift", "Z", "S", "Tdag", "CZ"]
ANGLED = {**circuits.ANGLED, "Rxx": library.RXXGate, "Ryy": library.RYYGate, "Rzz": library.RZZGate}
PASSES = ["cancel-inverses", "merge-rotations", "decompose", "decompose{gates=[Rz,SX,CZ]}"]
MODULE_PASSES = "inline,cancel-transposes,cse,symbol-dce"


def named_gate(rng, name, x):
    """A block, and a function that gives its matrix by way of Qiskit."""
    if name in circuits.FIXED:
        return getattr(blocks, name), lambda: Operator(circuits.FIXED[name]()).data
    angle = pick(rng, circuits.ANGLES)(x, rng.integers(len(x)))
    return getattr(blocks, name)(angle), lambda: ANGLED[name](angle).to_matrix()


def scattered(rng, nqubits, x, names, count, most_controls=2):
    for _ in range(count):
        gate, matrix = named_gate(rng, pick(rng, names), x)
        order = rng.permutation(nqubits).tolist()
        controls = order[gate.nqubits :][: rng.integers(most_controls + 1) * (rng.random() < 0.2)]
        if gate.nqubits <= nqubits:
            values = rng.integers(0, 2, len(controls)).tolist()
            yield gate, matrix, order[: gate.nqubits], controls, values, rng.random() < 0.2


def layer(rng, nqubits, x, name):
    for first in range(nqubits):
        gate, matrix = named_gate(rng, name, x)
        if gate.nqubits <= nqubits:
            yield gate, matrix, [(first + i) % nqubits for i in range(gate.nqubits)], [], [], False


def layered(rng, nqubits, x, count):
    names = [*rng.choice(ROTATIONS, rng.integers(1, 4)), pick(rng, ["CNOT", "CZ", "Rzz", "Rxx", "ISWAP", "SWAP"])]
    for turn in range(max(count // nqubits, len(names) + 1)):
        yield from layer(rng, nqubits, x, names[turn % len(names)])


def mostly_diagonal(rng, nqubits, x, count):
    for _ in range(rng.integers(1, 4)):
        yield from layer(rng, nqubits, x, pick(rng, ["H", "Rx", "Ry"]))
        yield from scattered(rng, nqubits, x, DIAGONAL * 3 + ["CNOT", "X"] * rng.integers(2), count // 2, 4)


def crowded(rng, nqubits, x, count):
    """Few kinds of gate, and then some of them undone, so that passes find work."""
    gates = list(scattered(rng, nqubits, x, rng.choice([*circuits.FIXED, *ANGLED, *ANGLED], 3), count))
    return gates + [(*gate[:-1], not gate[-1]) for gate in gates[::-1] if rng.random() < 0.7]


def assorted(rng, nqubits, x, count):
    """Words, matrices, evolutions and gates of one's own, on up to 5 of the qubits."""
    places = rng.permutation(nqubits)[:5].tolist()
    for gate, matrix, qubits, controls, *rest in circuits.random_gates(rng, len(places), count // 2, x, "unitary"):
        yield gate, matrix, [places[q] for q in qubits], [places[q] for q in controls], *rest


def decomposable(rng, nqubits, x, count):
    return circuits.random_gates(rng, min(nqubits, 3), count // 4, x, None)


class Case:
    """A circuit of one or two families of gates, as a function of its angles, and the state that it starts from."""

    def __init__(self, rng, families, most_qubits=12):
        self.nqubits, self.x = int(rng.integers(1, most_qubits + 1)), rng.normal(size=4) * 2
        self.parts = [
            (pick(rng, families), rng.integers(1 << 30), rng.integers(4, 40)) for _ in range(rng.integers(1, 3))
        ]
        self.start, self.bits = pick(rng, ["zero", "zero", "bits", "vector"]), int(rng.integers(1 << self.nqubits))
        self.vector = rng.normal(size=2 << self.nqubits).view(complex)
        if self.start != "vector":
            self.vector = Statevector.from_int(self.bits * (self.start == "bits"), 1 << self.nqubits).data
        self.vector = self.vector / np.linalg.norm(self.vector)
        self.terms = circuits.random_terms(rng, self.nqubits, 6)
        print(
            f"{self.nqubits} qubits from {self.start}, x = {self.x}:", *(family.__name__ for family, *_ in self.parts)
        )

    def gates(self, x):
        for family, seed, count in self.parts:
            yield from family(np.random.default_rng(seed), self.nqubits, x, count)

    def block(self, x):
        return blocks.chain(self.nqubits, circuits.placed(self.nqubits, self.gates(x)))

    def outcome(self, block, vector):
        """The energy and the amplitudes."""
        start = {
            "zero": lambda: blocks.zero_state(self.nqubits),
            "bits": lambda: blocks.product_state(self.nqubits, self.bits),
            "vector": lambda: blocks.from_vector(vector),
        }[self.start]()
        state = blocks.apply(start, block)
        return blocks.expect(blocks.pauli_sum(self.nqubits, self.terms), state), blocks.statevec(state)

    def expected(self, x):
        state = Statevector(self.vector)
        for matrix, qubits in circuits.matrices(self.gates(x)):
            state = state.evolve(matrix, qubits)
        return state.expectation_value(circuits.qiskit_operator(self.nqubits, self.terms)).real, state.data

    def assert_right(self, outcome):
        for found, expected in zip(outcome, self.expected(self.x), strict=True):
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


FAMILIES = [layered, mostly_diagonal, crowded, assorted]


def check_plain(rng):
    case = Case(rng, FAMILIES)
    case.assert_right(case.outcome(case.block(case.x), case.vector))


def check_pass(rng):
    name = pick(rng, PASSES + PASSES[:2] * 2)
    case = Case(rng, [decomposable, layered] if "decompose" in name else [crowded, crowded, *FAMILIES], 5)
    print(name)
    case.start, case.vector = "vector", np.exp(2j * np.pi * rng.random(len(case.vector))) / len(case.vector) ** 0.5
    case.assert_right(case.outcome(blocks.transform(case.block(case.x), name), case.vector))


def compiled_case(rng):
    """With its pipeline. Gate by gate, compiling takes long, so those circuits are smaller."""
    is_fused = rng.random() < 0.9
    case = Case(rng, FAMILIES, 12 if is_fused else 3)
    if not is_fused:
        case.parts = [(*case.parts[0][:2], 6)]
    fusing = [f"fuse-gates{{width={pick(rng, [0, rng.integers(1, 9)])}}}"] * is_fused
    pipeline = ",".join([*pick(rng, [[], [], [], PASSES[:1], PASSES[1:2]]), *fusing, MODULE_PASSES])
    print(pipeline)
    return case, lambda x, vector: case.outcome(case.block(x), vector), pipeline


def check_compiled(rng):
    case, outcome, pipeline = compiled_case(rng)
    case.assert_right(tracer.jit(outcome, pipeline=pipeline)(case.x, case.vector))


def check_gradient(rng):
    case, outcome, pipeline = compiled_case(rng)
    found, gradient = tracer.jit(tracer.value_and_grad(outcome, has_aux=True), pipeline=pipeline)(case.x, case.vector)
    case.assert_right(found)
    step = 1e-6 * rng.normal(size=len(case.x))
    change = (case.expected(case.x + step)[0] - case.expected(case.x - step)[0]) / 2
    assert gradient @ step == pytest.approx(change, rel=1e-6, abs=1e-13)
