"""Reading OpenQASM 2, against the circuits that Qiskit reads, and what both versions share."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Operator

import blocks as b
from blocks.interop import from_qasm

HEADS = {
    2: 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\n',
    3: 'OPENQASM 3;\ninclude "stdgates.inc";\nqubit[2] q;\n',
}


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


@pytest.mark.parametrize("version", HEADS)
def test_includes_lie_beside_the_file(version, tmp_path):
    (tmp_path / "mine.inc").write_text("gate flip a { x a; }")
    (tmp_path / "empty.inc").write_text("// nothing yet")
    (tmp_path / "a.qasm").write_text(HEADS[version] + 'include "mine.inc";\ninclude "empty.inc";\nflip q[0];')
    assert from_qasm(tmp_path / "a.qasm") == b.chain(b.put(2, 0, b.X))
    for text, message in ("\nnope q;", "line 4: .*nope"), ('include "mine.inc";', "includes itself"):
        (tmp_path / "mine.inc").write_text(text)
        with pytest.raises(ValueError, match=message):
            from_qasm(tmp_path / "a.qasm")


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
