"""Seeded random circuits, each built both from blocks and in Qiskit."""

import numpy as np
import scipy.stats
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.quantum_info import Operator, Pauli, SparsePauliOp, Statevector

import blocks

FIXED = {
    "I2": library.IGate, "X": library.XGate, "Y": library.YGate, "Z": library.ZGate, "H": library.HGate,
    "S": library.SGate, "T": library.TGate, "SWAP": library.SwapGate, "CNOT": library.CXGate, "CZ": library.CZGate,
    "Toffoli": library.CCXGate,
}  # fmt: skip
ANGLED = {"Rx": library.RXGate, "Ry": library.RYGate, "Rz": library.RZGate, "shift": library.PhaseGate}
ANGLES = [
    lambda x, i: x[i],
    lambda x, i: -0.5 * x[i],
    lambda x, i: x[i] / 3 + 1,
    lambda x, i: np.sin(x[i]) * x[0],
    lambda x, i: 0.7,
]


def _rotation(generator, angle):
    return np.cos(angle / 2) * np.eye(len(generator)) - 1j * np.sin(angle / 2) * generator


def _random_gate(rng, nqubits, x):
    """A block, and a function that gives its matrix by way of Qiskit."""
    angle = ANGLES[rng.integers(len(ANGLES))](x, int(rng.integers(len(x))))
    kind = rng.choice(["fixed"] * 4 + ["angled"] * 5 + ["word"] * 3 + ["phase", "matrix", "involution"])
    if kind == "fixed":
        name = rng.choice([name for name in FIXED if getattr(blocks, name).nqubits <= nqubits])
        return getattr(blocks, name), lambda: Operator(FIXED[name]()).data
    if kind == "angled":
        name = rng.choice(list(ANGLED))
        return getattr(blocks, name)(angle), lambda: Operator(ANGLED[name](angle)).data
    if kind == "word":
        word = "".join(rng.choice(list("XYZ"), rng.integers(1, nqubits + 1)))
        return blocks.rot(blocks.pauli(len(word), word), angle), lambda: _rotation(Pauli(word[::-1]).to_matrix(), angle)
    if kind == "phase":
        return blocks.phase(angle), lambda: np.exp(1j * angle) * np.eye(2)
    if kind == "involution":
        return blocks.rot(blocks.H, angle), lambda: _rotation(Operator(library.HGate()).data, angle)
    matrix = scipy.stats.unitary_group.rvs(2 ** rng.integers(1, min(nqubits, 4) + 1), random_state=rng)
    return blocks.matblock(matrix), lambda: matrix


def _random_gates(seed, nqubits, count, x):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        gate, matrix = _random_gate(rng, nqubits, x)
        order = rng.permutation(nqubits).tolist()
        qubits, others = order[: gate.nqubits], order[gate.nqubits :]
        controls = others[: rng.choice([0, 0, 0, 0, 1, 1, 2, 4])]
        yield gate, matrix, qubits, controls, rng.integers(0, 2, len(controls)).tolist(), rng.random() < 0.2


def random_circuit(seed, nqubits, count, x):
    placed = [
        blocks.control(nqubits, controls, qubits, gate.adjoint() if inverted else gate, values)
        for gate, _, qubits, controls, values, inverted in _random_gates(seed, nqubits, count, x)
    ]
    return blocks.chain(blocks.repeat(nqubits, blocks.H), *placed)


def qiskit_circuit(seed, nqubits, count, x):
    circuit = QuantumCircuit(nqubits)
    circuit.h(range(nqubits))
    for _, matrix, qubits, controls, values, inverted in _random_gates(seed, nqubits, count, x):
        gate = library.UnitaryGate(matrix().conj().T if inverted else matrix())
        if controls:
            gate = gate.control(len(controls), ctrl_state="".join(map(str, values[::-1])), annotated=True)
        circuit.append(gate, controls + qubits)
    return circuit


def random_terms(seed, nqubits, count):
    rng = np.random.default_rng(seed)
    places = [rng.permutation(nqubits)[: rng.integers(nqubits + 1)].tolist() for _ in range(count)]
    return [(rng.normal(), "".join(rng.choice(list("XYZ"), len(qubits))), qubits) for qubits in places]


def qiskit_operator(nqubits, terms):
    return SparsePauliOp.from_sparse_list([(word, qubits, weight) for weight, word, qubits in terms], nqubits)


def qiskit_energy(circuit, terms):
    return Statevector(circuit).expectation_value(qiskit_operator(circuit.num_qubits, terms)).real


def layered_cost(nqubits, depth):
    """The hardware-efficient ansatz on a Heisenberg ring, and its count of parameters and of gates."""
    ring = [(q, (q + 1) % nqubits) for q in range(nqubits)]
    hamiltonian = sum(blocks.pauli(nqubits, letter * 2, pair) for pair in ring for letter in "XYZ")

    def cost(x):
        angles, gates = iter(x), []
        for layer in range(depth + 1):
            gates += [blocks.control(nqubits, *pair, blocks.X) for pair in ring if layer]
            gates += [
                blocks.put(nqubits, q, g(next(angles)))
                for q in range(nqubits)
                for g in (blocks.Rz, blocks.Rx, blocks.Rz)
            ]
        return blocks.expect(hamiltonian, blocks.apply(blocks.zero_state(nqubits), blocks.chain(gates)))

    return cost, 3 * nqubits * (depth + 1), 3 * nqubits * (depth + 1) + nqubits * depth
