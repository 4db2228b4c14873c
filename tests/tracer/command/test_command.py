import io
import json
import sys

import numpy as np
import pytest
from jax.interpreters import mlir

import tracer
from tracer.command.main import main

SOURCE = """
import numpy as np
from blocks import Ry, Z, apply, chain, expect, zero_state

def cost(x, depth=1):
    return expect(Z, apply(zero_state(1), chain(Ry(angle) for _ in range(depth) for angle in x)))

def scale(a, factor):
    a *= factor

def branch(x):
    return x if x > 0 else -x
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(SOURCE)

    def run(line, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(line.split()), *capsys.readouterr()

    return run


@pytest.mark.parametrize("form", ["pretty", "generic", "bytecode", "windows"])
def test_a_dump_goes_through_opt_and_runs(command, form):
    _, text, _ = command("dump model.py:cost -a f64[2] --no-fuse --inline never" + " --generic" * (form == "generic"))
    assert "ry_float64_complex128" in text and ('"func.call"' in text) == (form == "generic")
    data = text.replace("\n", "\r\n").encode("utf-8-sig") if form == "windows" else text.encode()
    data = mlir.module_to_bytecode(tracer.Module.parse(text).mlir) if form == "bytecode" else data
    status, output, report = command("opt - -p inline{policy=always},symbol-dce --report -o flat.mlir", data)
    assert (status, output) == (0, "") and "inlined @ry_float64_complex128" in report
    (energy,) = json.loads(command("run flat.mlir -a [0.25,0.5] --json")[1])
    assert energy == {"dtype": "float64", "shape": [], "values": pytest.approx(np.cos(0.75))}


def test_running_a_function_shows_what_it_wrote(command):
    np.save("a.npy", np.array([1j, np.inf]))
    assert command("run model.py:scale -a [1,2] -a 3")[1] == "[3 6]\n3\n"
    assert json.loads(command("run model.py:scale -a a.npy -a 2 --json")[1])[0]["values"] == [[0, 2], ["inf", "nan"]]


def test_what_the_file_prints_stays_out_of_the_dump(command, tmp_path):
    (tmp_path / "model.py").write_text(SOURCE + "print('loaded')")
    _, text, error = command("dump model.py:cost -a f64[2]")
    assert text.startswith("module") and error == "loaded\n"


def test_compare_sweeps_and_plots(command, tmp_path):
    rows = json.loads(command("compare model.py:cost -a f64[depth] --sweep depth=1,4 --json --plot ops.svg")[1])
    assert [(row["depth"], row["calls"]) for row in rows if row["form"] == "outlined"] == [(1, 1), (4, 4)]
    assert "StableHLO ops" in (tmp_path / "ops.svg").read_text()
    command("dump model.py:cost -a f64[20] --no-fuse --inline always -o flat.mlir")
    header, given, _, outlined, _ = (line.split() for line in command("compare flat.mlir --timing")[1].splitlines())
    assert header[-1] == "run_s" and int(outlined[4]) < int(given[4]) / 2


@pytest.mark.parametrize(
    ("line", "expected", "message"),
    [
        ("dump absent.py:f", 1, "No such file"),
        ("dump model.py:absent", 1, "defines no function absent"),
        ("run model.py:branch -a 1.0", 1, "Python condition"),
        ("run model.py:cost -a f64[9] --max-ops 5", 1, "passed 5 ops"),
        ("opt - -p inlin", 1, "did you mean 'inline'"),
        ("opt -", 1, "not valid StableHLO"),
        ("dump model.py:cost -a f64[2] -o model.py", 2, "names a Python file"),
        ("dump model.py", 2, "as in model.py:cost"),
        ("dump model.py:cost -a nonsense", 2, "cannot read the argument"),
        ("dump model.py:cost -a f64[n]", 2, "cannot read the argument"),
        ("opt - -p cse --inline never", 2, "cannot be given with --pipeline"),
        ("compare model.py:cost --plot x.png", 2, "needs --sweep"),
    ],
)
def test_errors_are_one_line(command, line, expected, message):
    status, output, error = command(line, b"func.func @main(")
    assert (status, output, error.count("\n")) == (expected, "", 1) and message in error


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"hlo-tracer {tracer.__version__}\n"
