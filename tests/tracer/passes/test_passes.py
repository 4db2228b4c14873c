import dataclasses
import re

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, check, sample


@tracer.outline
def inner(x):
    return np.sin(x) * np.cos(x) + np.exp(x)


@tracer.outline
def outer(x):
    return tracer.fori_loop(0, 2, lambda i, y: inner(y) / 9, inner(x) / 9)


def many_calls(x):
    return sum(outer(item) for item in x)


@pytest.mark.parametrize(
    ("policy", "size", "calls"), [("always", 40, 0), ("never", 2, 4), ("auto", 2, 0), ("auto", 40, 40)]
)
def test_inlining_policies(policy, size, calls):
    x = sample(size)
    assert tracer.code_hlo(many_calls, x, inline=policy).op_counts()["func.call"] == calls
    check(many_calls, x, inline=policy)


def test_never_keeps_the_calls_through_xla():
    def calls_after_xla(policy):
        return len(re.findall(r" call\(.*to_apply=%?outer", tracer.code_xla(many_calls, sample(5), inline=policy)))

    assert (calls_after_xla("never"), calls_after_xla("always")) == (5, 0)


@pytest.mark.parametrize(
    ("function", "left"),
    [
        (lambda a, b: (a.T + b.T).T, 0),
        (lambda a, b: (np.sin(a.T) * 2 > b.T).T, 0),
        (lambda a, b: inner(a).T.copy().reshape(3, 2).copy().T, 0),
        (lambda a, b: a.T @ b, 0),
        (lambda a, b: np.where(a.T > 0, np.sin(a.T) + np.cos(a.T), b.T).T, 0),
        (lambda a, b: a[:1].copy().T, 0),
        (lambda a, b: a.T * b.T, 1),
        (lambda a, b: (a.T * 2, a.T + 1, a.T), 1),
    ],
)
def test_transposes_cancel(function, left):
    a, b = sample((2, 3)), sample((2, 3), seed=1)
    assert tracer.code_hlo(function, a, b, inline="never").op_counts()["stablehlo.transpose"] == left
    check(function, a, b, inline="never")


def test_cse_merges_equal_ops_and_calls_and_drops_unused_ones():
    def function(x):
        outer(x)
        return inner(np.tan(inner(x))) - inner(np.tan(inner(x)))

    module = tracer.code_hlo(function, 1.0, inline="never")
    assert (module.op_counts()["func.call"], module.op_counts()["stablehlo.tan"]) == (2, 1)
    assert module.function_names() == ["inner", "inner.1", "main"]


def test_cse_drops_an_unused_chain_inside_a_branch():
    module = tracer.Module.parse("""
    func.func @main(%x: tensor<f64>, %p: tensor<i1>) -> tensor<f64> {
      %y = "stablehlo.if"(%p) ({
        %a = stablehlo.sine %x : tensor<f64>
        %b = stablehlo.sine %a : tensor<f64>
        stablehlo.return %x : tensor<f64>
      }, { stablehlo.return %x : tensor<f64> }) : (tensor<i1>) -> tensor<f64>
      return %y : tensor<f64>
    }""")
    assert module.transform("cse").op_counts() == {"stablehlo.if": 1}


@pytest.mark.parametrize("name", ["cse", "outline{saving=1}", "cancel-transposes"])
@pytest.mark.parametrize("use", ["call @log(%x)", 'stablehlo.composite "my.log" %x {decomposition = @log}'])
def test_calls_with_effects_are_kept(use, name):
    module = tracer.Module.parse(f"""
    func.func private @log(%x: tensor<f64>) -> tensor<f64> {{
      %y = stablehlo.custom_call @log(%x) {{has_side_effect = true}} : (tensor<f64>) -> tensor<f64>
      return %y : tensor<f64>
    }}
    func.func @main(%x: tensor<f64>) -> tensor<f64> {{
      %a = {use} : (tensor<f64>) -> tensor<f64>
      %b = {use} : (tensor<f64>) -> tensor<f64>
      return %x : tensor<f64>
    }}""")
    assert module.transform(name).op_counts() == module.op_counts()


def test_a_custom_call_follows_the_function_that_it_names():
    module = tracer.Module.parse("""
    func.func private @step.3(%x: tensor<f64>) -> tensor<f64> { return %x : tensor<f64> }
    func.func @main(%x: tensor<f64>) -> tensor<f64> {
      %y = stablehlo.custom_call @solve(%x) {called_computations = [@step.3]} : (tensor<f64>) -> tensor<f64>
      return %y : tensor<f64>
    }""").transform("symbol-dce")
    assert module.function_names() == ["step", "main"]
    assert "called_computations = [@step]" in str(module)


def test_an_inlined_by_product_stays_if_a_composite_names_it():
    module = tracer.Module.parse("""
    func.func private @wave(%x: tensor<f64>) -> tensor<f64> attributes {tracer.by_product} {
      %y = stablehlo.sine %x : tensor<f64>
      return %y : tensor<f64>
    }
    func.func @main(%x: tensor<f64>) -> tensor<f64> {
      %a = call @wave(%x) : (tensor<f64>) -> tensor<f64>
      %b = stablehlo.composite "my.wave" %a {decomposition = @wave} : (tensor<f64>) -> tensor<f64>
      return %b : tensor<f64>
    }""").transform("inline")
    assert "func.call" not in module.op_counts()
    assert module.run(np.float64(1)) == pytest.approx(np.sin(np.sin(1)))


def test_a_constant_in_a_resource_stays_as_it_is():
    module = tracer.Module.parse("""
    func.func @main() -> tensor<2x2xf32> {
      %0 = stablehlo.constant dense_resource<w> : tensor<2x2xf32>
      %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
      return %1 : tensor<2x2xf32>
    }
    {-# dialect_resources: { builtin: { w: "0x040000000000803F000000400000404000008040" } } #-}""")
    assert module.transform("cancel-transposes").op_counts() == module.op_counts()


@pytest.mark.parametrize(
    "pipeline",
    [
        "inline{policy=always}, symbol-dce",
        {"inline": {"policy": "always"}, "symbol-dce": None},
        [tracer.Inline(budget=10_000), "symbol-dce"],
    ],
)
def test_transform_takes_any_form_of_pipeline_and_leaves_the_original(pipeline):
    x = sample(40)
    module = tracer.code_hlo(many_calls, x, optimize=False)
    text = str(module)
    assert module.transform(pipeline).function_names() == ["main"] and str(module) == text
    assert_same(module.transform(pipeline).run(x), many_calls(x))


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [("inlin", "did you mean 'inline'"), ("inline{polcy=never}", "did you mean 'policy'"), ("inline{", "cannot read")],
)
def test_a_bad_pipeline_fails_at_once(pipeline, message):
    with pytest.raises(ValueError, match=message):
        tracer.jit(np.sin, pipeline=pipeline)


@pytest.mark.parametrize("pipeline", [5, b"cse", tracer.CSE, {1: None}, {"inline": {1: 2}}])
def test_what_is_no_pipeline(pipeline):
    with pytest.raises((TypeError, ValueError), match=r"a pipeline is text|is not a known"):
        tracer.parse_pipeline(pipeline)


def test_the_pass_that_breaks_a_module_is_named():
    @dataclasses.dataclass(frozen=True)
    class DropFirstFunction(tracer.ModulePass):
        name = "drop-first-function"

        def run(self, module):
            module.body.operations[0].erase()

    with pytest.raises(tracer.ModuleError, match="drop-first-function broke the module"):
        tracer.code_hlo(inner, 1.0, pipeline=[DropFirstFunction()])
