"""Seeded random circuits, each built both from blocks and in Qiskit."""

import numpy as np
import scipy.linalg
import scipy.stats
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.quantum_info import Operator, Pauli, SparsePauliOp, Statevector

import blocks

FIXED = {
    "I2": library.IGate, "X": library.XGate, "Y": library.YGate, "Z": library.ZGate, "H": library.HGate,
    "S": library.SGate, "T": library.TGate, "SWAP": library.SwapGate, "CNOT": library.CXGate, "CZ": library.CZGate,
    "Toffoli": library.CCXGate, "SX": library.SXGate, "ISWAP": library.iSwapGate, "Sdag": library.SdgGate,
    "Tdag": library.TdgGate, "SXdag": library.SXdgGate, "ISWAPdag": lambda: library.iSwapGate().inverse(),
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


@blocks.gate
def twist(a, b):
    return np.array([[np.cos(a), -np.sin(a) * np.exp(-1j * b)], [np.sin(a), np.cos(a) * np.exp(-1j * b)]])


@blocks.rule(twist)
def twist_to_ry(a, b):
    return blocks.chain(blocks.shift(-b), blocks.Ry(2 * a))


@blocks.gate
def squeeze(a):
    return np.array([[1, np.sin(a)], [0.5j, np.cos(a)]])


def _givens(size, first, second, angle):
    matrix = np.eye(size)
    matrix[np.ix_([first, second], [first, second])] = Operator(library.RYGate(angle)).data.real
    return matrix


def _dense(nqubits, terms):
    return qiskit_operator(nqubits, terms).to_matrix()


def _rarer_gate(rng, nqubits, a, b, kinds):
    """As `_random_gate`. The kinds are named, then unitary, then any."""
    size = int(rng.integers(1, nqubits + 1))
    terms, vector = random_terms(rng, size, 4), rng.normal(size=2 << size).view(complex)
    onto = np.outer(vector, vector.conj()) / np.vdot(vector, vector)
    weighted = lambda: [(b * terms[0][0], *terms[0][1:]), *terms[1:]]  # noqa: E731
    hermitian = rng.normal(size=(2**size, 2**size))
    hermitian = (hermitian + hermitian.T) / 2**size
    choices = [
        (1, lambda: blocks.U3(a, b, 0.3), lambda: Operator(library.UGate(a, b, 0.3)).data),
        (1, lambda: twist(a, b), lambda: Operator(library.UGate(2 * a, 0, -b)).data),
        (2, lambda: blocks.fSim(a, b), lambda: Operator(library.XXPlusYYGate(2 * a)).data @ np.diag([1, 1, 1, np.exp(-1j * b)])),
        (2, lambda: blocks.single_excitation(a), lambda: _givens(4, 1, 2, a)),
        (4, lambda: blocks.double_excitation(a), lambda: _givens(16, 3, 12, a)),
        (2, lambda: -1j * blocks.kron(blocks.Rx(a), blocks.H), lambda: -1j * Operator(library.RXGate(a)).expand(library.HGate()).data),
        (size, lambda: blocks.subroutine(size, blocks.qft(size), range(size)), lambda: Operator(library.QFTGate(size)).data),
        (2, lambda: blocks.time_evolve(blocks.ising(2, field=0.4), a), lambda: scipy.linalg.expm(-1j * a * _dense(2, [(1, "ZZ", [0, 1]), (0.4, "X", [0]), (0.4, "X", [1])]))),
        (size, lambda: blocks.time_evolve(blocks.pauli_sum(size, weighted()), a), lambda: scipy.linalg.expm(-1j * a * _dense(size, weighted()))),
        (size, lambda: blocks.time_evolve(b * blocks.matblock(hermitian), a), lambda: scipy.linalg.expm(-1j * a * b * hermitian)),
        (size, lambda: blocks.reflect(vector, a), lambda: scipy.linalg.expm(-1j * a * onto)),
        (1, lambda: blocks.when(b > 0, blocks.Ry(a)), lambda: Operator(library.RYGate(a * (b > 0))).data),
        (1, lambda: squeeze(a), lambda: np.array([[1, np.sin(a)], [0.5j, np.cos(a)]])),
        (1, lambda: blocks.P0 + b * blocks.P1 + blocks.Pu, lambda: np.array([[1, 1], [0, b]])),
        (1, lambda: b * blocks.matblock([[a, 1], [1j, 1]]), lambda: b * np.array([[a, 1], [1j, 1]])),
        (size, lambda: 1 + blocks.projector(vector), lambda: np.eye(2**size) + onto),
        (size, lambda: blocks.time_evolve(blocks.pauli_sum(size, weighted()), -0.3j * a), lambda: scipy.linalg.expm(-0.3 * a * _dense(size, weighted()))),
    ]  # fmt: skip
    choices = [choice for choice in choices[: {"named": 8, "unitary": 12, "any": None}[kinds]] if choice[0] <= nqubits]
    _, block, matrix = choices[rng.integers(len(choices))]
    return block(), matrix


def _random_gate(rng, nqubits, x, kinds):
    """A block, and a function that gives its matrix by way of Qiskit or SciPy."""
    angle = ANGLES[rng.integers(len(ANGLES))](x, int(rng.integers(len(x))))
    if kinds and rng.random() < 0.4:
        return _rarer_gate(rng, nqubits, angle, x[rng.integers(len(x))], kinds)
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


def random_gates(seed, nqubits, count, x, kinds):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        gate, matrix = _random_gate(rng, nqubits, x, kinds)
        order = rng.permutation(nqubits).tolist()
        qubits, others = order[: gate.nqubits], order[gate.nqubits :]
        controls = others[: rng.choice([0, 0, 0, 0, 1, 1, 2, 4])]
        yield gate, matrix, qubits, controls, rng.integers(0, 2, len(controls)).tolist(), rng.random() < 0.2


def placed(nqubits, gates):
    for gate, _, qubits, controls, values, inverted in gates:
        yield blocks.control(nqubits, controls, qubits, gate.adjoint() if inverted else gate, values)


def matrices(gates):
    """Each gate's operator, controls included, and its qubits."""
    for _, matrix, qubits, controls, values, inverted in gates:
        matrix = np.asarray(matrix()).conj().T if inverted else np.asarray(matrix())
        where = np.diag(np.arange(1 << len(controls)) == sum(value << bit for bit, value in enumerate(values)))
        whole = np.kron(matrix, where) + np.kron(np.eye(len(matrix)), np.eye(len(where)) - where)
        yield Operator(whole), controls + qubits


def random_circuit(seed, nqubits, count, x, kinds=None):
    gates = random_gates(seed, nqubits, count, x, kinds)
    return blocks.chain(blocks.repeat(nqubits, blocks.H), *placed(nqubits, gates))


def qiskit_circuit(seed, nqubits, count, x, kinds=None):
    circuit = QuantumCircuit(nqubits)
    circuit.h(range(nqubits))
    for _, matrix, qubits, controls, values, inverted in random_gates(seed, nqubits, count, x, kinds):
        gate = library.UnitaryGate(matrix().conj().T if inverted else matrix())
        if controls:
            gate = gate.control(len(controls), ctrl_state="".join(map(str, values[::-1])), annotated=True)
        circuit.append(gate, controls + qubits)
    return circuit


def qiskit_matrix(seed, nqubits, count, x, kinds):
    """As `qiskit_circuit`, for matrices that need not be unitary."""
    total = Operator(qiskit_circuit(seed, nqubits, 0, x))
    for matrix, qubits in matrices(random_gates(seed, nqubits, count, x, kinds)):
        total = total.compose(matrix, qubits)
    return total.data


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
