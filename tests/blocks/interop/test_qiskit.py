"""Circuits from and to Qiskit, against Qiskit's matrices, with their phases."""

import sys

import numpy as np
import pytest
import scipy.linalg
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    Gate,
    InverseModifier,
    Parameter,
    ParameterVector,
    PowerModifier,
    library,
)
from qiskit.circuit.classical import expr
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import DensityMatrix, Operator, SparsePauliOp, Statevector, random_clifford, random_unitary

import blocks as b
import tracer
from blocks.interop import from_qasm, from_qiskit, to_qasm, to_qiskit

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")  # from Qiskit's own expm
STANDARD = {name: op for name, op in library.get_standard_gate_name_mapping().items() if isinstance(op, Gate)}
MIXING = SparsePauliOp(["XYZI", "ZZIX", "IIYY", "IIII"], [0.3, -0.7, 0.2, 0.4])
A, B = Parameter("a"), Parameter("b")


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


def holding(op, phase=0.0):
    circuit = QuantumCircuit(op.num_qubits + 1, global_phase=phase)
    circuit.append(op, np.random.default_rng(1).permutation(circuit.num_qubits)[1:].tolist())
    return circuit


def custom(angle, name="h"):
    circuit = QuantumCircuit(2, name=name, global_phase=angle / 3)
    circuit.ry(angle, 0)
    circuit.cx(0, 1)
    return circuit.to_gate()


class MatrixOnly(Gate):
    def __array__(self, dtype=None, copy=None):
        return random_unitary(2, seed=5).data


@pytest.mark.parametrize("name", STANDARD)
def test_each_standard_gate_both_ways_bound_and_unbound(name):
    circuit = holding(STANDARD[name], 0.4)
    x = np.random.default_rng(0).uniform(-7, 7, circuit.num_parameters)
    bound = circuit.assign_parameters(x)
    block, expected = from_qiskit(bound), Operator(bound).data
    close(b.mat(block), expected)
    close(Operator(to_qiskit(block)).data, expected)
    if len(x):
        close(b.mat(from_qiskit(circuit)(x)), expected)
    op = bound.data[0].operation
    controlled = holding(AnnotatedOperation(op, [InverseModifier(), ControlModifier(2, 1)]))
    close(b.mat(from_qiskit(controlled)), Operator(controlled).data)


OTHERS = {
    "open control": library.CRYGate(0.3, ctrl_state=0),
    "open cu": library.CUGate(0.1, 0.2, 0.3, 0.4, ctrl_state=0),
    "controlled cu": library.CUGate(0.1, 0.2, 0.3, 0.4).control(1, annotated=False),
    "mcx": library.MCXGate(4, ctrl_state=5),
    "mcphase": library.MCPhaseGate(0.3, 3, ctrl_state=2),
    "many targets": library.MCMTGate(library.HGate(), 2, 2),
    "a standard name": custom(0.7),
    "controlled definition": custom(0.7, "own").control(2, ctrl_state=2, annotated=False),
    "controlled phase": library.GlobalPhaseGate(0.3).control(2, ctrl_state=0, annotated=False),
    "unitary": library.UnitaryGate(random_unitary(8, seed=1)),
    "controlled unitary": library.UnitaryGate(random_unitary(2, seed=1)).control(2, ctrl_state=1, annotated=False),
    "powers": AnnotatedOperation(custom(0.7), [PowerModifier(-2), ControlModifier(1, 0), PowerModifier(3)]),
    "root": AnnotatedOperation(library.SwapGate(), [PowerModifier(0.3), ControlModifier(1)]),
    "evolution": library.PauliEvolutionGate(MIXING, 0.8),
    "evolution of a list": library.PauliEvolutionGate([SparsePauliOp("XY"), SparsePauliOp("ZY", 0.3)], 0.8),
    "hamiltonian": library.HamiltonianGate(MIXING.to_matrix(), 0.3),
    "diagonal": library.DiagonalGate(np.exp(1j * np.arange(4))),
    "qft": library.QFTGate(3),
    "permutation": library.PermutationGate([2, 0, 1]),
    "pauli": library.PauliGate("XIY"),
    "preparation": library.StatePreparation(random_unitary(4, seed=2).data[0]),
    "multiplexer": library.UCRYGate([0.1, 0.2, 0.3, 0.4]),
    "clifford": random_clifford(2, seed=1),
    "matrix only": MatrixOnly("mine", 1, []),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_operations_both_ways(name):
    circuit = holding(OTHERS[name])
    block, expected = from_qiskit(circuit), Operator(circuit).data
    close(b.mat(block), expected)
    close(Operator(to_qiskit(block)).data, expected)


@pytest.mark.parametrize("seed", range(4))
def test_random_circuits(seed):
    circuit = random_circuit(6, 8, seed=seed)
    block, expected = from_qiskit(circuit), Statevector(circuit).data
    close(b.statevec(b.apply(b.zero_state(6), block)), expected)
    close(Statevector(to_qiskit(block)).data, expected)
    for version in (2, 3):
        close(b.statevec(b.apply(b.zero_state(6), from_qasm(to_qasm(block, version)))), expected)


def test_gates_keep_their_names_and_only_final_measurements_go():
    circuit = QuantumCircuit(3, 3)
    circuit.measure(2, 2)
    circuit.barrier()
    circuit.h(0)
    circuit.measure(0, 0)
    circuit.cx(0, 1)
    circuit.rzz(0.3, 0, 1)
    circuit.measure_all()
    circuit.append(library.GlobalPhaseGate(0.1), [])
    block = from_qiskit(circuit)
    assert b.gatecount(block) == {"H": 1, "measurement": 1, "CNOT": 1, "Rzz": 1, "phase": 1}
    assert to_qiskit(block).count_ops() == {"h": 1, "measure": 1, "cx": 1, "rzz": 1}


def expressions():
    circuit = QuantumCircuit(2, global_phase=A - B / 2)
    for qubit, angle in enumerate([2 * A + 1, A * B, (A + B).sin() ** 2, abs(A) / B, A.exp().log(), 2**B, B.sign()]):
        circuit.ry(angle, qubit % 2)
        circuit.cx(0, 1)
    circuit.append(custom(A), [1, 0])
    circuit.append(library.PauliEvolutionGate(SparsePauliOp(["XY", "ZY"]), B), [0, 1])
    return circuit


@pytest.mark.parametrize(
    "circuit",
    [
        expressions(),
        library.efficient_su2(3, reps=1),
        library.zz_feature_map(3, reps=1),
        holding(custom(A, "own").control(1, annotated=False)),
        holding(library.HamiltonianGate(np.diag([1.0, 2, 3, 5]), A)),
    ],
)
def test_an_ansatz_takes_its_values_in_qiskits_order(circuit):
    ansatz, x = from_qiskit(circuit), np.linspace(-0.4, 1.3, circuit.num_parameters)
    assert (ansatz.nparameters, ansatz.names) == (len(x), tuple(p.name for p in circuit.parameters))
    bound = circuit.assign_parameters(x)
    close(b.mat(ansatz(x)), Operator(bound).data)
    close(b.mat(from_qiskit(bound)), Operator(bound).data)
    assert to_qiskit(ansatz) == circuit
    with pytest.raises(ValueError, match=f"takes {len(x)} parameters"):
        ansatz(np.zeros(99))


@pytest.mark.parametrize(
    "angle",
    [
        lambda t: np.dot([0, 1, 0], list(t)),
        lambda t: np.dot([0, 0, 1], list(t)),
        lambda t: np.dot([0, 0, 0], list(t)) + 0.3,
        lambda t: t[0] - t[0] + t[2],
        lambda t: t[0] + t[1] - t[0],
        lambda t: t[0] * t[1] / t[0],
        lambda t: t[0] ** 0 * t[1] + 0 * t[2],
        lambda t: (0 * t[0] + t[1]) * t[2],
        lambda t: np.sin(0 * t[0] + t[2]),
        lambda t: abs(np.exp(np.sin(t[1]))) + abs(2 ** t[0]),
        lambda t: abs(t[0] + 1j * t[2]),
        lambda t: (t[1] ** 2) ** 0.5,
        lambda t: np.arctan(((t[0] + t[1]) * (t[0] + t[1]) - t[0]) * (t[0] * t[1] + t[0] / t[0] + 3)),
    ],
)
def test_angles_whose_parameters_cancel_or_simplify(angle):
    circuit, x = QuantumCircuit(1), np.array([0.3, -1.1, 2.3])
    circuit.ry(angle(ParameterVector("t", 3)), 0)
    ansatz, values = from_qiskit(circuit), x[[symbol.index for symbol in circuit.parameters]]
    expected = scipy.linalg.expm(angle(x) / 2 * np.array([[0, -1], [1, 0]]))
    close(b.mat(ansatz(values)), expected)
    close(tracer.jit(lambda values: b.mat(ansatz(values)))(values), expected)


def test_an_angle_that_is_not_real_is_refused():
    for angle, message in (A**0.5, "is nan"), ((1j * A).exp(), "is complex"):
        with pytest.raises(ValueError, match=message):
            from_qiskit(holding(library.RXGate(angle)))([-1.0])


def test_an_ansatz_compiles_and_differentiates():
    circuit, operator, x = expressions(), SparsePauliOp(["ZX", "YY"], [1, 0.5]), np.array([0.3, 0.8])
    energy, gradient = b.Eigensolver(from_qiskit(operator), from_qiskit(circuit)).energy_and_gradient(x)

    def oracle(x):
        return Statevector(circuit.assign_parameters(x)).expectation_value(operator).real

    close(energy, oracle(x))
    assert gradient == pytest.approx([(oracle(x + h) - oracle(x - h)) / 2e-6 for h in 1e-6 * np.eye(2)], abs=1e-7)


def ansatz(x):
    grid = 2 * x.reshape(2, 2)
    return b.chain(
        b.repeat(4, b.H),
        b.put(4, 0, b.U3(x[0], grid[1, 0] - x[3] / 3 + 0.1, 0.2)),
        b.put(4, 1, b.phase(x[1])),
        b.control(4, [0, 3], 1, b.chain(b.phase(x[2]), b.Ry(x.sum())), [0, 1]),
        b.control(4, 2, [3, 0], b.fSim(x[1], x[2])),
        b.control(4, 0, [1, 2, 3], b.rot(b.pauli(3, "XYZ"), x[0]), 0),
        b.put(4, [2, 1], b.single_excitation(x[3])),
        b.excitation(4, [0], [3], x[2]),
        1j * b.put(4, [0, 2], b.ISWAPdag),
        b.reflect(np.arange(16) + 1j, x[1]),
    )


def test_an_ansatz_is_exported_unbound():
    x = np.array([0.3, -1.2, 2.5, 7.1])
    circuit, expected = to_qiskit(ansatz, 4), b.mat(ansatz(x))
    assert [p.name for p in circuit.parameters] == ["x[0]", "x[1]", "x[2]", "x[3]"]
    close(Operator(circuit.assign_parameters(x)).data, expected)
    close(Operator(to_qiskit(ansatz(x))).data, expected)
    close(b.mat(from_qiskit(circuit)(x)), expected)
    close(b.mat(from_qasm(to_qasm(ansatz, parameters=4))(x)), expected)
    assert to_qiskit(lambda x: b.Rx(2 * x[1] + 0.3), [A, B]).data[0].params == [2 * B + 0.3]


def test_a_controlled_evolution_is_exported_exactly():
    block = b.control(5, 4, range(4), b.time_evolve(from_qiskit(MIXING), 0.7), 0)
    expected = scipy.linalg.block_diag(scipy.linalg.expm(-0.7j * MIXING.to_matrix()), np.eye(16))
    close(Operator(to_qiskit(block)).data, expected)


@pytest.mark.parametrize("start", range(4))
@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        (lambda c: (c[1], 0), {0, 1}),
        (lambda c: (c, 2), {2}),
        (lambda c: (c, 6), set()),
        (lambda c: (c, 9), set()),
        (lambda c: expr.equal(c, 3), {3}),
        (lambda c: expr.logic_and(c[0], expr.logic_not(c[1])), {1}),
    ],
)
def test_conditions_on_outcomes(start, condition, holds):
    bits = ClassicalRegister(3, "c")
    circuit = QuantumCircuit(QuantumRegister(4), bits)
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test(condition(bits)) as otherwise:
        circuit.y(2)
    with otherwise:
        circuit.x(3)
        circuit.global_phase = 0.5
    expected = 1j * np.eye(16)[start + 4] if start in holds else np.exp(0.5j) * np.eye(16)[start + 8]
    block = from_qiskit(circuit)
    for each in (block, from_qiskit(to_qiskit(block))):
        close(b.statevec(b.apply(b.from_vector(np.eye(16)[start]), each, seed=0)), expected)


def test_resets_and_loops():
    circuit, plain = QuantumCircuit(2), QuantumCircuit(2)
    with circuit.for_loop(range(1, 4)) as index:
        circuit.rx(index / 2, 0)
    plain.rx(3, 0)
    for each in (circuit, plain):
        each.cx(0, 1)
        each.reset(0)
    block = from_qiskit(circuit)
    close(b.mat(b.apply(b.zero_state(2), block)), DensityMatrix(plain).data)
    close(DensityMatrix(to_qiskit(block)).data, DensityMatrix(plain).data)


def test_what_has_no_block_is_refused_by_name():
    looping, measuring, either = (QuantumCircuit(1, 2) for _ in range(3))
    with looping.while_loop((0, 0)):
        looping.measure(0, 0)
    with measuring.if_test((0, 0)):
        measuring.measure(0, 1)
    with either.if_test(expr.logic_or(*either.clbits)):
        either.x(0)
    for circuit, message in [
        (looping, "`while_loop`"),
        (measuring, "`if_else`.*holds a measurement"),
        (either, "LOGIC_OR"),
        (holding(Gate("secret", 1, [A])), "`secret`"),
        (holding(AnnotatedOperation(library.RXGate(A), PowerModifier(0.5))), "`rx`.*fractional power"),
        (QuantumCircuit(), "no qubits"),
    ]:
        with pytest.raises(ValueError, match=message):
            from_qiskit(circuit)


def test_what_has_no_circuit_is_refused_by_name():
    for arguments, message in [
        ((b.P0,), "`P0`.*not unitary"),
        ((b.bit_flip(0.1),), "`bit_flip"),
        ((b.time_evolve(b.X, 1j),), "`time_evolve.*not unitary"),
        ((b.when("m", b.X),), "no measurement named 'm'"),
        ((lambda x: b.Rx(x[0] * x[1]), 2), "linear in the parameters"),
        ((lambda x: b.Rx(abs(x[0])), 1), "linear in the parameters"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_qiskit(*arguments)
    with pytest.raises(ValueError, match="traced angles"):
        tracer.code_hlo(lambda t: to_qiskit(b.Rx(t)), 0.3)
    with pytest.raises(TypeError, match="how many parameters"):
        to_qiskit(ansatz)


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "qiskit", None)
    with pytest.raises(ImportError, match=r"hlo-tracer\[qiskit\]"):
        from_qiskit(None)
