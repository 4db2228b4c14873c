"""The documents' code and the examples run."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.linalg

import tracer
from tests import circuits

ROOT = Path(__file__).parent.parent
CODE = {
    page: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page in CODE if CODE[page]], ids=lambda page: page.name)
def test_the_code_runs_and_its_assertions_hold(page):
    exec("\n".join(CODE[page]), {"__name__": "__main__"})


def test_the_list_of_functions_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/list_functions.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"]()


def test_the_heisenberg_example_finds_the_ground_energy(tmp_path):
    command = [sys.executable, "-m", "examples.heisenberg_vqe", "--output", tmp_path / "cost.mlir"]
    output = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    found, exact = (float(re.search(rf"{name} energy +(\S+)", output)[1]) for name in ("VQE", "Exact"))
    terms = [(1, word, [q, q + 1]) for q in range(11) for word in ("XX", "YY", "ZZ")]
    matrix = circuits.qiskit_operator(12, terms).to_matrix(sparse=True)
    assert exact == pytest.approx(scipy.sparse.linalg.eigsh(matrix, 1, which="SA")[0][0], abs=1e-7)
    assert exact < found < exact + 1e-2 and "outlined" in output
    assert int(re.search(r"^fused .* (\S+)$", output, re.M)[1].replace(",", "")) < 1_000_000
    singlets = tracer.Module.parse((tmp_path / "cost.mlir").read_text("utf-8")).run(np.zeros(55))
    assert singlets == pytest.approx(-3 * 6)
