import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, sample

CALLER = """
func.func public @main(%x: tensor<f64>) -> tensor<f64> {
  %y = "func.call"(%x) ATTRIBUTES : (tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}
"""


def test_a_dump_parses_and_runs_by_itself():
    def function(a, i):
        return np.sort(a)[i] * np.array([1j, np.nan, -np.inf]), a.sum()

    a, i = sample(3), np.int64(1)
    module = tracer.Module.parse(str(tracer.code_hlo(function, a, i)))
    assert_same(module.run(a, 1), function(a, i))
    with pytest.raises(IndexError):
        module.run(a, 5)
    with pytest.raises(TypeError, match=r"argument 0 of the module is float64\[3\], not float64\[2\]"):
        module.run(a[:2], 1)


def test_op_counts_leave_out_functions_and_returns():
    counts = tracer.code_hlo(lambda a: np.sum(np.sin(a)), np.ones(3)).op_counts()
    assert counts == {f"stablehlo.{name}": 1 for name in ("sine", "constant", "reduce", "add")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CALLER.replace("ATTRIBUTES", ""), "callee"),
        (CALLER.replace("ATTRIBUTES", '{callee = "main"}'), "callee"),
        (CALLER.replace("ATTRIBUTES", "{callee = @absent}"), "does not reference a valid function"),
        (CALLER.replace("ATTRIBUTES", "{callee = @main}"), "recursive"),
        (
            CALLER.replace("ATTRIBUTES", "{callee = @f}") + "func.func private @f(tensor<f64>) -> tensor<f64>",
            "needs a body",
        ),
        (CALLER[:60], "not valid StableHLO"),
        ("", "exactly one entry point"),
    ],
)
def test_broken_modules_are_errors(text, message):
    with pytest.raises(tracer.ModuleError, match=message):
        tracer.Module.parse(text)


def test_dumps_can_carry_source_lines():
    def function(a):
        return np.tanh(a)

    line = function.__code__.co_firstlineno + 1
    assert f'test_module.py":{line}:' in str(tracer.code_hlo(function, 1.0, locations=True))
    assert "loc(" not in str(tracer.code_hlo(function, 1.0))


def test_compare_gives_rows_that_print_as_a_table():
    wave = tracer.outline(lambda x: np.sin(x) * np.cos(x) + np.exp(x))
    rows = tracer.compare(lambda x: sum(wave(item) for item in x), np.ones(60), xla=True, timing=True)
    inlined, outlined, auto, fused = rows
    assert outlined["options"] == {"fuse": False, "inline": "never"}
    assert (inlined["functions"], inlined["calls"], outlined["functions"], outlined["calls"]) == (1, 0, 2, 60)
    assert inlined["ops"] - outlined["ops"] == 60 * 5 - (60 + 5) and auto["ops"] == fused["ops"] == outlined["ops"]
    assert all(row["xla_ops"] > 60 and row["compile_s"] > row["run_s"] > 0 for row in rows)
    header, *lines = str(rows).splitlines()
    assert header.split() == list(inlined) and lines[1].startswith("outlined")


def test_threads_trace_and_run_at_once():
    def function(a):
        out = np.zeros(len(a))
        out[1:] = np.cumsum(a)[:-1]
        return out

    compiled = tracer.jit(function)
    arrays = [sample(2 + i % 12) for i in range(48)]
    with ThreadPoolExecutor(8) as pool:
        assert_same(list(pool.map(compiled, arrays)), list(map(function, arrays)))
    assert type(np.zeros(1)) is np.ndarray and np is sys.modules["numpy"]


def test_importing_and_running_change_no_global_setting():
    program = """
import jax, numpy as np
before = dict(jax.config.values), np.geterr(), np.zeros
import blocks, tracer
assert tracer.jit(np.sin)(np.ones(2)).dtype == np.float64
after = {name: jax.config.values[name] for name in before[0]}, np.geterr(), np.zeros
assert before == after and jax.numpy.ones(1).dtype == np.float32
"""
    subprocess.run([sys.executable, "-c", program], check=True)
