"""OpenQASM, against the circuits that Qiskit reads."""

import numpy as np
import pytest
import scipy.linalg
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Operator, SparsePauliOp, random_unitary

import blocks as b
from blocks.interop import from_qasm, from_qiskit, to_qasm

HEADS = {
    2: 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\n',
    3: 'OPENQASM 3;\ninclude "stdgates.inc";\nqubit[2] q;\n',
}
READERS = {2: qasm2.loads, 3: qasm3.loads}


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


def test_every_gate_of_the_legacy_library_on_several_registers():
    lines, rng = [HEADS[2], "qreg r[3];\nh r;"], np.random.default_rng(0)
    for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS:
        angles = ",".join(map(str, rng.integers(1, 9, gate.num_params)))
        qubits = ",".join(rng.permutation(["q[0]", "q[1]", "r[0]", "r[1]", "r[2]"])[: gate.num_qubits])
        lines += [f"{gate.name}({angles}) {qubits};"] if gate.name != "delay" else []
    text = "\n".join(lines)
    block = from_qasm(text + "creg c[3]; barrier q, r; measure r -> c;")
    close(b.mat(block), Operator(QuantumCircuit.from_qasm_str(text)).data)


def test_a_program_may_use_legacy_names_for_its_own_ends():
    text = HEADS[2] + "qreg p[1];\ngate cu c,t { h c; cx c,t; }\ncu q[1],p[0];\n"
    close(
        b.mat(from_qasm(text + "swap q[0],q[1];")), b.mat(b.put(3, [0, 1], b.SWAP)) @ Operator(qasm2.loads(text)).data
    )


def test_modifiers_phases_and_inputs_of_version_3():
    body = "gate g(t) a { gphase(t); rx(t) a; }\nnegctrl @ g(0.3) q[0], q[1];\npow(0.5) @ x q[0];\ninv @ s q[1];\n"
    text = HEADS[3] + "input float w;\ninput float a;\n" + body + "ry(2 * w - a) q[0];\nctrl @ gphase(0.2) q[1];"
    ansatz = from_qasm(text)
    assert ansatz.names == ("a", "w")
    close(b.mat(ansatz([0.1, 0.7])), Operator(qasm3.loads(text).assign_parameters([0.1, 0.7])).data)


@pytest.mark.parametrize("version", HEADS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(version, newline, tmp_path):
    text = f"\ufeff\n// Müller's, not OPENQASM {5 - version};\n\n{HEADS[version]}\n\th q[1]; // end".replace(
        "\n", newline
    )
    (tmp_path / "a.qasm").write_bytes(text.encode())
    (tmp_path / "b.qasm").write_bytes(text[1:].encode("cp1252"))
    for source in (text, tmp_path / "a.qasm", tmp_path / "b.qasm", HEADS[version].partition(";")[2] + "h q[1];"):
        assert from_qasm(source) == b.chain(b.put(2, 1, b.H))


def test_includes_lie_beside_the_file(tmp_path):
    (tmp_path / "mine.inc").write_text("gate flip a { x a; }")
    (tmp_path / "a.qasm").write_text(HEADS[2] + 'include "mine.inc";\nflip q[0];')
    assert from_qasm(tmp_path / "a.qasm") == b.chain(b.put(2, 0, b.X))


@pytest.mark.parametrize("version", HEADS)
@pytest.mark.parametrize(
    "line", ["h q[0]];", "nope q[0];", "h q[2];", "cx q[0],q[0];", "§", "rx q[0];", 'include "no";']
)
def test_malformed_text_names_the_line(version, line, capsys):
    with pytest.raises(ValueError, match="the program, line 5: "):
        from_qasm(f"{HEADS[version]}\n{line}\nh q[0];")
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [("// no\n", "empty"), ("a.qasm", "Path"), (HEADS[2] + "opaque magic a; magic q[0];", "`magic`")],
)
def test_other_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        from_qasm(text)


@pytest.mark.parametrize("version", HEADS)
def test_written_programs_keep_the_phase_and_need_only_the_standard_gates(version):
    block = b.chain(
        b.put(4, 2, b.chain(b.phase(0.3), b.SXdag, b.U3(0.1, 0.2, 0.3))),
        b.control(4, 0, [3, 1], b.matblock(random_unitary(4, seed=0).data), 0),
        b.control(4, [0, 1, 2], 3, b.Ry(0.4)),
        b.rot(b.pauli(4, "XYZX"), 0.5),
        b.qft(4),
    )
    close(Operator(READERS[version](to_qasm(block, version))).data, b.mat(block))


@pytest.mark.parametrize("version", HEADS)
@pytest.mark.parametrize("start", [0, 1])
def test_conditions_are_written(version, start):
    block = b.chain(b.put(2, 0, b.measurement("m")), b.when("m", b.put(2, 1, b.chain(b.X, b.S, b.phase(0.3)))))
    state = b.apply(b.from_vector(np.eye(4)[start]), from_qasm(to_qasm(block, version)), seed=0)
    close(b.statevec(state), 1j * np.exp(0.3j) * np.eye(4)[3] if start else np.eye(4)[0])


def test_more_than_ten_inputs_keep_their_order():
    def ansatz(x):
        return b.chain((b.Rx, b.Ry)[i % 2](x[i]) for i in range(12))

    close(b.mat(from_qasm(to_qasm(ansatz, parameters=12))(np.arange(12))), b.mat(ansatz(np.arange(12))))


def test_nothing_is_written_approximately():
    inner, outer = QuantumCircuit(2), QuantumCircuit(2)
    inner.append(PauliEvolutionGate(SparsePauliOp(["ZZ", "XI"]), Parameter("a")), [0, 1])
    outer.append(inner, [0, 1])
    with pytest.raises(ValueError, match="do not commute"):
        to_qasm(b.time_evolve(b.heisenberg(4), 0.3))
    with pytest.raises(ValueError, match="do not commute"):
        to_qasm(from_qiskit(outer))
    with pytest.raises(ValueError, match="unbound parameters"):
        to_qasm(lambda x: b.Rx(x[0]), 2, 1)
    with pytest.raises(ValueError, match=r"`near`.*miss it"):
        to_qasm(b.matblock(scipy.linalg.expm(1e-6j * b.mat(b.heisenberg(2) + b.pauli(2, "XZ"))), "near"))
