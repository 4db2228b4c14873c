"""Writing OpenQASM. Version 2 is read by Qiskit, and version 3 by the few lines here that know its standard gates."""

import math
import re

import numpy as np
import pytest
import scipy.linalg
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import AnnotatedOperation, Parameter, PowerModifier, library
from qiskit.quantum_info import Operator, SparsePauliOp, random_unitary

import blocks as b
from blocks.interop import from_qasm, from_qiskit, to_qasm, to_qiskit

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")  # from Qiskit's own expm
# The gates to which the specification and Qiskit give the same matrix. `U`, `u2` and `u3` are not among them.
AGREED = "id|x|y|z|h|s|sdg|t|tdg|sx|rx|ry|rz|p|cx|cy|cz|ch|cp|crx|cry|crz|swap|cswap|ccx"
FUNCTIONS = {"arcsin": math.asin, "arccos": math.acos, "arctan": math.atan, "__builtins__": {}}
FUNCTIONS |= {name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt")}
MIXING = b.pauli(2, "XX") + b.pauli(2, "ZI")
A = Parameter("a")
versions = pytest.mark.parametrize("version", [2, 3])


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


def matrix_of(text, x=()):
    if text.startswith("OPENQASM 2"):
        return Operator(qasm2.loads(text)).data
    names = sorted(re.findall(r"input float\[64\] (\w+);", text))
    values, lines = FUNCTIONS | dict(zip(names, x, strict=True)), text.splitlines()[2 + len(names) :]
    circuit = QuantumCircuit(int(re.fullmatch(r"qubit\[(\d+)\] q;", lines[0])[1]))
    for line in lines[1:]:
        name, angle, qubits = re.fullmatch(rf"(gphase|{AGREED})(\(.*\))?( q.*)?;", line).groups()
        if name == "gphase":
            circuit.global_phase += eval(angle, values)
        else:
            getattr(circuit, name)(*[eval(angle, values)] if angle else [], *map(int, re.findall(r"\d+", qubits)))
    return Operator(circuit).data


def near_uniform(size):
    return np.ones(16) + 1j * size * np.random.default_rng(0).normal(size=16)


BLOCKS = {
    "mixed": b.chain(
        b.put(4, 2, b.chain(b.phase(0.3), b.SXdag, b.U3(0.1, 0.2, 0.3))),
        b.control(4, 0, [3, 1], b.matblock(random_unitary(4, seed=0).data), 0),
        b.control(4, [0, 1, 2], 3, b.Ry(0.4)),
        b.rot(b.pauli(4, "XYZX"), 0.5),
        b.qft(4),
    ),
    **{f"evolution for {time}": b.time_evolve(MIXING, time) for time in (1e-9, 1e-5, 0.3)},
    "controlled evolution": b.control(4, [0, 1], [2, 3], b.time_evolve(MIXING, 1e-5), [0, 1]),
    "near the identity": b.matblock(scipy.linalg.expm(1e-6j * b.mat(b.heisenberg(3) + b.pauli(3, "XZI")))),
    "near a CNOT": b.matblock(b.mat(b.CNOT) @ scipy.linalg.expm(1e-6j * b.mat(MIXING))),
    "small excitation": b.double_excitation(1e-6),
    **{f"reflection {size}": b.reflect(near_uniform(size), 1.0) for size in (0, 1e-7, 1e-5, 1)},
    "unitary sum": (b.X + b.Z) / np.sqrt(2),
    "fixed conditions": b.chain(b.when(np.float64(1), b.X), b.when(np.float64(0), b.H)),
}


@versions
@pytest.mark.parametrize("name", BLOCKS)
def test_written_programs_are_exact_and_need_only_the_standard_gates(name, version):
    close(matrix_of(to_qasm(BLOCKS[name], version)), b.mat(BLOCKS[name]))


def test_a_reflection_is_exact_in_qiskit_too():
    vector = near_uniform(1e-7) / 4
    close(Operator(to_qiskit(b.reflect(vector))).data, np.eye(16) - 2 * np.outer(vector, vector.conj()))


def test_an_unbound_evolution_of_terms_that_do_not_commute():
    text = to_qasm(lambda x: b.control(4, [0, 1], [2, 3], b.time_evolve(MIXING, 2 * x[0])), parameters=1)
    expected = np.eye(16, dtype=complex)
    expected[3::4, 3::4] = scipy.linalg.expm(-0.8j * b.mat(MIXING))
    close(matrix_of(text, [0.4]), expected)


def own_gate(name):
    circuit = QuantumCircuit(1, name=name, global_phase=0.3)
    circuit.u(1, 2, 3, 0)
    return circuit.to_gate()


@pytest.mark.parametrize(
    "op",
    [
        own_gate("h"),
        own_gate("u"),
        library.PauliEvolutionGate(SparsePauliOp(["XX", "ZI"]), A.sin()),
        library.HamiltonianGate(b.mat(MIXING), A),
        AnnotatedOperation(library.SwapGate(), PowerModifier(1e-6)),
        library.GlobalPhaseGate(A).control(2, annotated=True),
        library.RYGate(abs(A - 1) * A.arccos() + (abs(A) / 2).conjugate().arcsin() - A.arctan()),
    ],
)
def test_an_imported_ansatz_is_written_exactly(op):
    circuit = QuantumCircuit(2)
    circuit.rx(A, 0)
    circuit.append(op, range(op.num_qubits))
    close(matrix_of(to_qasm(from_qiskit(circuit)), [0.7]), Operator(circuit.assign_parameters([0.7])).data)


def test_loops_are_unrolled_and_final_measurements_stay():
    circuit = QuantumCircuit(1, 1)
    with circuit.for_loop(range(1, 3)) as index:
        circuit.rx(A * index, 0)
    circuit.measure(0, 0)
    assert to_qasm(from_qiskit(circuit)).endswith("rx(a) q[0];\nrx(2*a) q[0];\nc[0] = measure q[0];\n")


@pytest.mark.parametrize("parameters", [12, [Parameter("t"), Parameter("t0")]])
def test_inputs_keep_their_order(parameters):
    x = np.arange(1, 13 if parameters == 12 else 3)

    def ansatz(x):
        return b.chain((b.Rx, b.Ry)[i % 2](x[i]) for i in range(len(x)))

    close(matrix_of(to_qasm(ansatz, parameters=parameters), x), b.mat(ansatz(x)))


def after(block, start):
    return b.statevec(b.apply(b.from_vector(np.eye(2**block.nqubits)[start]), block, seed=0))


@versions
def test_conditions_are_written_with_their_phases(version):
    flip, turn = b.put(2, 1, b.chain(b.X, b.S, b.phase(0.3))), b.put(2, 1, b.phase(0.5))
    block = b.chain(b.put(2, 0, b.measurement("m")), b.when("m", flip), b.when("m", turn, 0))
    found = from_qasm(to_qasm(block, version))
    close(after(found, 0), np.exp(0.5j) * np.eye(4)[0])
    close(after(found, 1), 1j * np.exp(0.3j) * np.eye(4)[3])


@pytest.mark.parametrize("width", [2, 3, 12])
def test_a_test_of_a_wide_register_is_written_back(width):
    lines = [f"qreg q[{width}];", f"creg c[{width}];", *(f"measure q[{i}] -> c[{i}];" for i in range(width))]
    lines += ["if (c == 1) x q[0];", "if (c == 2) h q[1];"]
    text = "\n".join(["OPENQASM 2.0;", 'include "qelib1.inc";', *lines, ""])
    assert to_qasm(from_qasm(text), 2) == text


@versions
def test_nested_and_overlapping_conditions(version):
    first, second, third = (b.put(6, qubit, b.X) for qubit in (3, 4, 5))
    block = b.chain(
        b.put(6, [0, 1], b.measurement("h[0]", 2)),
        b.when("h[0]", first, 2),
        b.put(6, 2, b.measurement("h[1]")),
        b.when("h[1]", b.chain(b.when("h[0]", second, 1), third, b.when("h[1]", first, 0))),
    )
    found = from_qasm(to_qasm(block, version))
    for start in range(8):
        close(after(found, start), np.eye(64)[start + 8 * (start % 4 == 2) + 16 * (start == 5) + 32 * (start >= 4)])


def test_what_cannot_be_written_exactly_is_refused():
    signed = QuantumCircuit(1)
    signed.rx(A.sign(), 0)
    again = b.chain(b.measurement("m"), b.when("m", b.chain(b.measurement("m"), b.X)))
    wide = b.chain(b.measurement("a", 12), b.put(12, 0, b.measurement("b")))
    flip = b.when("b", b.put(12, 1, b.X))
    for arguments, message in [
        ((b.time_evolve(b.heisenberg(4), 0.3),), "do not commute"),
        ((lambda x: b.Rx(x[0]), 2, 1), "unbound parameters"),
        ((from_qiskit(signed),), "`sign`"),
        ((b.X + b.Z,), "not unitary"),
        ((again, 2), "measure into a register under a test"),
        ((b.chain(wide, flip, b.when("a", flip)), 2), "4096 lines"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_qasm(*arguments)
