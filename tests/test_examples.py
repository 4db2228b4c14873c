"""What each example prints, against a figure that is found without the library."""

import ast
import contextlib
import io
import itertools
import re
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.linalg
from pyscf import fci, gto, scf
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import tracer
from tests import circuits

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs an example as a script, and gives what it printed. It must leave the current folder empty."""

    def run(name, *options):
        script = str(ROOT / "examples" / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *map(str, options)])
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                runpy.run_path(script, run_name="__main__")
            assert not list(Path(folder).iterdir())
        return output.getvalue()

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return run


def after(label, output):
    return re.search(rf"^{re.escape(label)}: (.*)$", output, re.M)[1]


def numbers(label, output, kind=float):
    return [kind(word) for word in after(label, output).split()]


def table(output):
    return np.array([line.replace(",", "").split() for line in re.findall(r"^ *\d[\d ,.-]+$", output, re.M)], float)


def chain_of_spins(n, is_ring=False):
    terms = [(1, word, [q, (q + 1) % n]) for q in range(n - 1 + is_ring) for word in ("XX", "YY", "ZZ")]
    return circuits.qiskit_operator(n, terms)


def test_each_example_has_a_test_and_is_in_the_tour():
    tour = (ROOT / "docs/tour.md").read_text("utf-8")
    for path in ROOT.glob("examples/*.py"):
        assert f"test_{path.stem}" in globals() and f"(../examples/{path.name})" in tour


def test_outlined_rz(run):
    output = run("outlined_rz")
    assert output.count("func.func private @rz_float64_complex128(") == 1
    assert output.count("call @rz_float64_complex128(") == 2
    assert numbers("diagonal", output, complex) == pytest.approx(np.exp([-0.35j, 0.35j]))


def test_inlined_against_outlined(run):
    output = run("inlined_against_outlined")
    depths, inlined, outlined, auto, fused = table(output).T
    assert output.split()[:5] == ["depth", "inlined", "outlined", "auto", "fused"] and depths.tolist() == [1, 2, 4]
    assert all(outlined < inlined) and all(auto <= inlined)
    assert np.ptp(fused) < np.ptp(outlined) < np.ptp(inlined)

    x, circuit = np.linspace(0, 1, 12).reshape(2, 3, 2), QuantumCircuit(3)
    for qubit, (a, b) in enumerate(x[0]):
        circuit.rx(a, qubit)
        circuit.rz(b, qubit)
    circuit.cx([0, 1, 2], [1, 2, 0])
    for qubit, (a, b) in enumerate(x[1]):
        circuit.rz(a, qubit)
        circuit.rx(b, qubit)
    energy = Statevector(circuit).expectation_value(chain_of_spins(3, is_ring=True)).real
    for inline in "always", "never":
        assert numbers(f"energy at depth 1 with inline={inline}", output) == pytest.approx([energy])


def test_heat_stencil(run):
    """A step multiplies each product of two sine waves by a factor, and the plate starts as the slowest."""
    output, waves = run("heat_stencil"), np.arange(1, 32, 2)
    loss = 4 * np.sin(np.pi * waves / 64) ** 2
    factors = 1 - 0.2 * np.add.outer(loss, loss)
    assert numbers("centre after 100 steps", output) == pytest.approx([factors[0, 0] ** 100])
    assert numbers("derivative by the rate", output) == pytest.approx([-200 * loss[0] * factors[0, 0] ** 99])
    assert numbers("derivative by the centre's start", output) == pytest.approx([np.sum(factors**100) / 16**2])


def test_h2_dissociation(run):
    output = run("h2_dissociation")
    rows = table(output)
    assert rows[:, 0] == pytest.approx(np.linspace(0.4, 3, 14)) and after("compilations", output) == "1"
    assert rows[:, 2] == pytest.approx(rows[:, 3], abs=1e-6)
    for length, *energies, _ in rows[[0, 2, -1]]:
        field = scf.RHF(gto.M(atom=f"H 0 0 0; H 0 0 {length}", basis="sto-3g", verbose=0)).run()
        exact = fci.FCI(field).kernel()[0]
        assert energies == pytest.approx([field.e_tot, exact, exact], abs=1e-6)


def test_qaoa_maxcut(run):
    """One layer cuts 1/2 + 1/√27 of the edges of a cubic graph that has no triangle."""
    output = run("qaoa_maxcut")
    (shallow,), (deep,) = (numbers(f"mean cut at depth {depth}", output) for depth in (1, 3))
    assert shallow == pytest.approx(15 * (1 / 2 + 27**-0.5), abs=1e-5) and shallow + 1 < deep < 12

    edges = [(int(a), int(b)) for a, b in ["01", "12", "23", "34", "40", "57", "79", "96", "68", "85"]]
    edges += [(node, node + 5) for node in range(5)]
    cuts = {bits: sum(bits[a] != bits[b] for a, b in edges) for bits in itertools.product([False, True], repeat=10)}
    side = numbers("one side", output, int)
    assert cuts[tuple(node in side for node in range(10))] == max(cuts.values()) == 12
    assert after("best of 100 samples", output) == "12 of 15 edges"


def test_pipelines_and_rules(run):
    output = run("pipelines_and_rules")
    *early, native = (
        ast.literal_eval(after(stage, output)) for stage in ("written", "by the rule", "merged", "native")
    )
    assert early == [{"X": 1, "hop": 2}, {"X": 1, "Rxx": 2, "Ryy": 2}, {"X": 1, "Rxx": 1, "Ryy": 1}]
    assert native.keys() <= {"Rz", "SX", "CZ", "phase"} and native["CZ"] == 4
    assert re.search("inlined @rz_float64_complex128 .*the policy is always", output)
    assert numbers("chance of a hop at 0.25", output) == pytest.approx([np.sin(0.75) ** 2])


def test_kernel_bundle(run):
    """Second differences are exact for a parabola."""
    output, x = run("kernel_bundle"), np.linspace(0, 1, 9)
    assert after("kernels", output) == "eliminate substitute"
    assert numbers("solution", output) == pytest.approx(x * (1 - x) / 2)


def test_optax_training(run):
    output, xs = run("optax_training"), np.linspace(-1, 1, 20)
    up, down = np.ones(20), np.zeros(20)
    for scale, offset, twist in np.random.default_rng(0).normal(size=(4, 3)):
        cosine, sine = np.cos((scale * xs + offset) / 2), np.sin((scale * xs + offset) / 2)
        up, down = cosine * up - sine * down, (sine * up + cosine * down) * np.exp(1j * twist)
    first = np.mean((abs(up) ** 2 - abs(down) ** 2 - (xs**2 - 0.5)) ** 2)
    assert numbers("loss at step 0", output) == pytest.approx([first], rel=1e-3)
    assert numbers("loss at step 300", output)[0] < 1e-3
    assert numbers("fit at 0, 0.5 and 1", output) == pytest.approx([-0.5, -0.25, 0.5], abs=0.05)


def test_heisenberg_vqe(run, tmp_path):
    output = run("heisenberg_vqe", "--output", tmp_path / "cost.mlir")
    found, exact = (float(re.search(rf"{name} energy +(\S+)", output)[1]) for name in ("VQE", "Exact"))
    matrix = chain_of_spins(12).to_matrix(sparse=True)
    assert exact == pytest.approx(scipy.sparse.linalg.eigsh(matrix, 1, which="SA")[0][0], abs=1e-7)
    assert exact < found < exact + 1e-2 and "outlined" in output
    assert int(re.search(r"^fused .* (\S+)$", output, re.M)[1].replace(",", "")) < 1_000_000
    singlets = tracer.Module.parse((tmp_path / "cost.mlir").read_text("utf-8")).run(np.zeros(55))
    assert singlets == pytest.approx(-3 * 6)


def test_heisenberg_vqe_writes_to_a_temporary_folder_by_default(run, tmp_path):
    output = run("heisenberg_vqe", "--qubits", 4, "--layers", 1)
    path = Path(re.search("StableHLO to (.*)", output)[1])
    assert path.is_relative_to(tmp_path.resolve())
    assert tracer.Module.parse(path.read_text("utf-8")).run(np.zeros(3)) == pytest.approx(-3 * 2)
