"""`hlo-vqe`, against known energies and Qiskit's matrices."""

import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pyscf import fci, gto, scf
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse.linalg import eigsh

import tracer
from blocks import mat
from blocks.command import outputs
from blocks.command.main import main
from blocks.command.pauli_file import read_pauli_sum
from blocks.variational.run import Run

H2_ENERGY = -1.1373060357534
QASM = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\ncreg c[2];\n'
FILES = {"h2.xyz": "2\nhydrogen\nH 0 0 0\nH 0 0 0.735\n", "sum.txt": "1 Z0 Z1\n0.5 X0\n0.5 X1\n"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        assert main([*line.split(), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def lowest(nqubits, terms):
    return eigsh(SparsePauliOp.from_sparse_list(terms, nqubits).to_matrix(sparse=True).real, 1, which="SA")[0][0]


def test_a_molecule_with_every_output(tmp_path):
    options = [f"--{name}={tmp_path}/out.{end}" for name, end in [("json", "json"), ("plot", "png"), ("hlo", "mlir")]]
    command = [sys.executable, "-m", "blocks", tmp_path / "h2.xyz", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=True)
    assert "energy        -1.13730603" in done.stdout and "exact         -1.1373060358 hartree" in done.stdout
    assert "energy -1.137" in done.stderr
    record = json.loads(Path("out.json").read_text())
    assert record["converged"] and record["energy"] == pytest.approx(H2_ENERGY, abs=1e-6)
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    energy, gradient = tracer.Module.parse(Path("out.mlir").read_text()).run(np.array(record["parameters"]))
    assert energy == pytest.approx(record["energy"], abs=1e-12) and abs(gradient).max() < 1e-4


def test_the_version(capsys, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", {"hlo-tracer": "1.2.3"}.get)
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == "hlo-vqe 1.2.3\n"


def test_adapt_lists_its_excitations(run):
    record = run("h2.xyz --ansatz ADAPT")
    assert record["excitations"] == [[[0, 1], [2, 3]]] and record["energy"] == pytest.approx(H2_ENERGY, abs=1e-6)


def test_a_triplet_with_nothing_to_excite(run):
    record = run("h2.xyz --spin 2 --starts 2 --hlo out.mlir --plot out.svg")
    assert record["converged"] and record["parameters"] == [] and abs(record["error"]) < 1e-10


@pytest.mark.parametrize(
    ("atom", "basis", "charge", "spin"), [("H", "6-31g", 1, 1), ("H", "sto-3g", 0, 2), ("He", "sto-3g", 1, 0)]
)
def test_layers_keep_to_the_molecules_own_electrons_and_spin(run, atom, basis, charge, spin):
    Path("m.xyz").write_text(geometry := f"{atom} 0 0 0\nH 0 0 0.8")
    exact = fci.FCI(scf.RHF(gto.M(atom=geometry, basis=basis, charge=charge, spin=spin, verbose=0)).run()).kernel()[0]
    record = run(f"m.xyz --basis {basis} --charge {charge} --spin {spin} --ansatz layers --depth 3 --hlo out.mlir")
    assert record["converged"] and -1e-10 < record["energy"] - exact < 1e-5
    energy, _ = tracer.Module.parse(Path("out.mlir").read_text()).run(np.array(record["parameters"]))
    assert energy == pytest.approx(record["energy"], abs=1e-12)


def test_an_openqasm_ansatz_for_a_molecule(run, capsys):
    Path("free.qasm").write_text(QASM + "qreg more[2]; ry(1) q; ry(0) more;")
    record = run("h2.xyz --charge 1 --spin 1 --ansatz free.qasm")
    assert record["converged"] and record["energy"] == pytest.approx(record["hartree_fock_energy"], abs=1e-7)
    Path("pair.qasm").write_text(QASM + "qreg more[2]; x q; rz(1) q;")
    assert main(["h2.xyz", "--charge", "1", "--spin", "1", "--ansatz", "pair.qasm"]) == 1
    assert "no state with the molecule's 1 electron and spin 1" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_files_in_utf_16(run, encoding):
    for name, text in (FILES | {"a.qasm": QASM + "reset q; ry(1) q;"}).items():
        Path(name).write_text("\ufeff" + text, encoding, newline="\r\n")
    assert run("h2.xyz --maxiter 0")["exact_energy"] == pytest.approx(H2_ENERGY)
    assert run("sum.txt --ansatz a.qasm --maxiter 0")["energy"] == pytest.approx(np.cos(1) ** 2 + np.sin(1))


def test_a_pauli_file_with_several_starts_of_adam(run):
    record = run("sum.txt --depth 1 --starts 2 --optimizer Adam --rate 0.1")
    assert [*record["start_energies"], record["exact_energy"]] == pytest.approx([-(2**0.5)] * 3, abs=1e-6)


def test_a_hamiltonian_that_is_zero(run):
    assert run("heisenberg:1 --depth 0")["error"] == 0


def test_lattice_models(run):
    grid = [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5), (2, 0), (5, 3)]
    record = run("Heisenberg:3x2 --periodic --depth 0 --maxiter 1")
    assert record["exact_energy"] == pytest.approx(lowest(6, [(w, e, 1) for e in grid for w in ("XX", "YY", "ZZ")]))
    terms = [*(("ZZ", (q, q + 1), -2) for q in range(8)), *(("X", (q,), 1) for q in range(9))]
    record = run("ising:9 --coupling -2 --depth 0 --maxiter 1")
    assert record["exact_energy"] == pytest.approx(lowest(9, terms)) and record["error"] > 0


@pytest.mark.parametrize(
    "program",
    [
        QASM + "ry(0.3) q[0];\r\ncx q[0],q[1];\r\nry(0) q[0];\r\nry(-1) q[1];\r\nmeasure q -> c;\r\n",
        'OPENQASM 3; include "stdgates.inc"; input float a; input float b; input float c; qubit[2] q;\n'
        "ry(a) q[0]; cx q[0], q[1]; ry(2 * b) q[0]; ry(c) q[1];",
    ],
    ids=["angles", "inputs"],
)
def test_an_openqasm_ansatz(run, program):
    Path("Ansatz.qasm").write_bytes(program.encode("utf-8-sig"))
    record = run("sum.txt --ansatz Ansatz.qasm")
    assert len(record["parameters"]) == 3 and record["energy"] == pytest.approx(-(2**0.5), abs=1e-7)


def test_beside_a_circuit_the_order_of_the_qubits_is_asked_for(run, capsys):
    Path("a.qasm").write_text(QASM + "ry(1) q[0];")
    Path("h").write_text("1 ZI\n3 IZ\n")
    assert main(["h", "--ansatz", "a.qasm"]) == 1 and "line 1: '1 ZI' does not number" in capsys.readouterr().err
    energies = [run(f"h --ansatz a.qasm --qubit-zero {end}")["energy"] for end in ("left", "right")]
    assert energies == pytest.approx([2, -2])


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ("h q[0];", "no angles to vary"),
        ("qreg more[1]; rx(1) q[0];", "has 3 qubits, but the Hamiltonian has 2"),
        ("measure q -> c; rx(1) q[0];", "measures before its end"),
        ("rx(1) q[7];", "line 5"),
    ],
)
def test_a_circuit_that_is_no_ansatz(capsys, gates, message):
    Path("a.qasm").write_text(QASM + gates)
    assert main(["sum.txt", "--ansatz", "a.qasm"]) == 1 and message in capsys.readouterr().err


def test_ctrl_c_writes_the_result_and_the_checkpoint_resumes(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Run, "report", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        first = run("h2.xyz --checkpoint run.npz --no-exact", 130)
    assert (first["status"], first["steps"], first["exact_energy"]) == ("interrupted", 1, None)
    second = run("h2.xyz --checkpoint run.npz")
    assert second["history"][:2] == first["history"] and second["energy"] == pytest.approx(H2_ENERGY, abs=1e-6)


def test_an_output_that_fails_does_not_lose_the_others(run, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(outputs, "save_plot", fail)
    assert run("h2.xyz --plot out.png --hlo out.mlir", 1)["converged"] and "func.func" in Path("out.mlir").read_text()


@pytest.mark.parametrize(
    ("line", "message", "status"),
    [
        ("", "required: source", 2),
        ("missing.xyz", "No such file", 1),
        ("missing.txt", "not a file, nor a model", 1),
        ("ising:99x99", "9801 qubits", 1),
        ("h2.xyz --basis cc-pvtz", "--active", 1),
        ("h2.xyz --charge 1", "set the spin to 1", 1),
        ("h2.xyz --active 2", "electrons,orbitals", 2),
        ("h2.xyz --field 1", "--field has no use with a molecule", 2),
        ("h2.xyz --depth 1", "--depth has no use", 2),
        ("h2.xyz --maxiter -1", "0 or more", 2),
        ("h2.xyz --ansatz adapt --checkpoint run.npz", "--checkpoint has no use", 2),
        ("sum.txt --ansatz uccsd", "for molecules", 2),
        ("sum.txt --ansatz missing.qasm", "not a file, nor one of", 1),
        ("sum.txt --json ./sum.txt", "would overwrite an input", 2),
        ("sum.txt --hlo link", "would overwrite an input", 2),
        ("sum.txt --ansatz h2.xyz --checkpoint h2.xyz", "would overwrite an input", 2),
        ("sum.txt --json out --hlo out", "are both out", 2),
        ("sum.txt --json missing/out.json", "there is no folder", 1),
        ("sum.txt --hlo .", "is a folder", 1),
        ("sum.txt --json results/", "names a folder", 2),
        ("sum.txt --hlo -", "only --json can be printed", 2),
        ("sum.txt --optimizer adam --rate 0", "more than 0", 2),
        ("sum.txt --plot out.doc", "must end in .png", 2),
        ("sum.txt --checkpoint h2.xyz", "no checkpoint", 1),
        ("h2.xyz --ansatz adapt --seed 1", "--seed has no use", 2),
        ("sum.txt --starts 100000000000", "100,000,000,000 starts needs", 1),
        ("sum.txt --depth 100000000000", "a depth of 100,000,000,000 needs", 1),
        ("ising:35", "549,755,813,888 bytes", 1),
        ("ising:32", "68,719,476,736 bytes", 1),
        ("ising:32 --exact", "the exact energy needs", 1),
    ],
)
def test_an_error_is_one_line_and_comes_before_the_run(capsys, monkeypatch, line, message, status):
    monkeypatch.setenv("HLO_TRACER_MEMORY", "4e9")
    Path("link").hardlink_to("sum.txt")
    assert main([*line.split(), "-q"]) == status
    out, err = capsys.readouterr()
    assert not out and err.startswith("hlo-vqe: ") and err.count("\n") == 1 and message in err
    assert {path.name: path.read_text() for path in Path().iterdir()} == FILES | {"link": FILES["sum.txt"]}


@pytest.mark.parametrize(
    ("text", "qubit_zero"),
    [
        ("−1.5\n0.5 X0 Z2\n-0.25 Y1\n".encode(), None),
        (b"\xef\xbb\xbf# \xc5\r\n\r\n-1.5 i\r\n+ 5E-1*z2*x0 # first\r\n- .25\ty_1\r\n", None),
        (b"(-1.5+0j) [] +\n(0.5+0j) [X0 Z2] +\n-0.25 [Y1]", None),
        (b"-1.5 III\n0.25 xiz\n0.25 X I Z\n-0.25 IYI\n", "left"),
        (b'"III",-1.5\n"ZIX",0.5\n"IYI",-0.25\n,\n', "right"),
    ],
)
def test_pauli_files_as_people_save_them(text, qubit_zero):
    Path("h").write_bytes(text)
    expected = SparsePauliOp(["III", "ZIX", "IYI"], [-1.5, 0.5, -0.25]).to_matrix()
    np.testing.assert_allclose(mat(read_pauli_sum(Path("h"), qubit_zero)), expected)


@pytest.mark.parametrize(
    "line", ["0,5 ZZ", "ZZ", "nan ZZ", "(1) ZZ", "1j ZZ", "1 Z0 X0", "1 ZZZ", "1 Z0 Q1", "1 Z0 + 2 Z1", "1 Z 0"]
)
def test_a_bad_term_names_its_line(line):
    Path("h").write_text(f"1 XX\n\n{line}\n")
    with pytest.raises(ValueError, match="h, line 3: "):
        read_pauli_sum(Path("h"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4\n1 Z0\n1 Z1\n1 X0\n1 X1\n", "line 1: '4' is ambiguous.*count of terms.*write '4 I'"),
        ("# H2\n3,\n1,ZZZZZ\n-1,IIIII\n1,XXXXX\n", "line 2: .*count of terms"),
        ("5\n1 Z0 Z4\n", "line 1: .*count of qubits"),
        ("1 Z0\n1 Z4\n2\n", "line 3: .*count of terms"),
        ("9\n-1.5\n1 Z0\n", "line 1: .*another constant"),
        ("1,ZI\n#DIV/0!,IZ\n", "line 2: #DIV/0! is a spreadsheet's error"),
    ],
)
def test_a_line_that_may_be_no_term_is_refused(text, message):
    Path("h").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_pauli_sum(Path("h"))


@pytest.mark.parametrize(("line", "constant"), [("1 I", 1), ("1.0", 1), ("1 [] +", 1), ("-1", -1), ("7", 7)])
def test_a_constant_that_is_no_count(line, constant):
    Path("h").write_text(f"{line}\n0.5 Z0\n")
    np.testing.assert_allclose(mat(read_pauli_sum(Path("h"))), np.diag([constant + 0.5, constant - 0.5]))


def test_a_checkpoint_that_ended_on_another_ion_goes_on_to_the_right_one(run):
    """The file is from a release that minimised over every count of electrons, and ended on neutral H2."""
    saved = Path(__file__).with_name("h2_cation_as_neutral.npz")
    Path("run.npz").write_bytes(saved.read_bytes())
    line = "h2.xyz --spin 1 --ansatz layers --depth 1 --checkpoint run.npz --charge"
    assert main([*line.split(), "-1"]) == 1 and Path("run.npz").read_bytes() == saved.read_bytes()
    record = run(f"{line} 1")
    cation = scf.ROHF(gto.M(atom="H 0 0 0; H 0 0 0.735", charge=1, spin=1, verbose=0)).kernel()
    assert record["converged"] and record["energy"] == pytest.approx(cation, abs=1e-7)
    earlier = np.load(saved)["history_0"]
    assert np.load("run.npz")["history_0"][: len(earlier)].tolist() == earlier.tolist()
