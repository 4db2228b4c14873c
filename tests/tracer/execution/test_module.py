import subprocess
import sys

import numpy as np
import pytest
from jax.interpreters import mlir

import tracer
from tests.oracles import assert_same, sample

CALLER = """
func.func public @main(%x: tensor<f64>) -> tensor<f64> {
  %y = "func.call"(%x) ATTRIBUTES : (tensor<f64>) -> tensor<f64>
  return %y : tensor<f64>
}
"""
IDENTITY = "func.func @main(%x: tensor<f64>) -> tensor<f64> attributes {MARKS} { return %x : tensor<f64> }"
CUSTOM_CALL = "func.func @main() { stablehlo.custom_call @f() {called_computations = [@NAME]} : () -> ()\n return }"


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
        (IDENTITY.encode("utf-16"), "neither bytecode nor UTF-8"),
        (IDENTITY.replace("MARKS", "tracer.transposed_results = array<i64: 1>"), "does not fit the entry point"),
        (IDENTITY.replace("MARKS", 'tracer.errors = "[["'), "does not fit the entry point"),
        (IDENTITY.replace("MARKS", "tracer.pipeline = 1"), "must be a string"),
        (CUSTOM_CALL.replace("NAME", "absent"), "@absent is not defined"),
        (CUSTOM_CALL.replace("NAME", "main"), "recursive"),
        ("func.func @main() { %f = func.constant @main : () -> ()\n return }", "function as a value"),
    ],
)
def test_broken_modules_are_errors(text, message):
    with pytest.raises(tracer.ModuleError, match=message):
        tracer.Module.parse(text)


def test_what_would_crash_mlir_is_an_error_and_the_next_module_is_read():
    bytecode = mlir.module_to_bytecode(tracer.code_hlo(np.sin, 1.0).mlir)
    with pytest.raises(tracer.ModuleError, match="deeply nested"):
        tracer.Module.parse("module {" * 50_000)
    for length in range(1, len(bytecode), 7):
        with pytest.raises(tracer.ModuleError):
            tracer.Module.parse(bytecode[:length])
    with pytest.raises(tracer.ModuleError, match="a name or a size in it is damaged"):
        tracer.hlo_call(bytecode.replace(b"main", b"m\xffin"), 1.0)
    assert_same(tracer.hlo_call(bytecode, 1.0), np.sin(1.0))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("stablehlo.iota dim = 0 : tensor<4000000000x4000000000xf64>", "too large"),
        ('"stablehlo.infeed"(%token) : (!stablehlo.token) -> !stablehlo.token', "nothing here is at its other end"),
        ("stablehlo.custom_call @absent() {has_side_effect = true} : () -> tensor<f64>", "XLA cannot compile.*absent"),
    ],
)
def test_valid_modules_that_cannot_run(op, message):
    module = tracer.Module.parse(
        f"func.func @main(%x: tensor<f64>) -> tensor<f64> {{\n"
        f"%token = stablehlo.create_token : !stablehlo.token\n %y = {op}\n return %x : tensor<f64> }}"
    )
    with pytest.raises(tracer.ModuleError, match=message):
        module.run(1.0)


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
