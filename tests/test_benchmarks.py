"""The benchmarks are too slow for the suite, which only sees that they load."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "benchmarks"


def test_the_benchmarks_import():
    names = {path.stem for path in FOLDER.glob("*.py")} - {"simulators"}  # which needs Aer and Qulacs
    code = f"import sys; sys.path.insert(0, {str(FOLDER)!r}); import {', '.join(sorted(names))}"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
