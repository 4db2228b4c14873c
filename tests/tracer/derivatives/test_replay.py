"""Ops that only modules from elsewhere have give the same when they are replayed, as `vmap` does."""

import functools

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same
from tracer.ir.tensors import ELEMENT_TYPES

FLOATS = np.array([[-0.0, 1, np.nan, -np.nan, -2], [0.0, np.nan, 1, -np.inf, -1]])
INTEGERS = np.array([[7, -7, 2, -(2**31), 5, -1], [2, 2, 0, -1, 40, -3]], np.int32)
BINARY = ["power", "divide", "remainder", "shift_left", "shift_right_logical", "shift_right_arithmetic"]


@pytest.mark.parametrize(
    ("op", "operands", "result"),
    [
        ("compare LT, %x, %y, TOTALORDER", FLOATS, "i1"),
        ("compare EQ, %x, %y, TOTALORDER", FLOATS, "i1"),
        *((f"{name} %x, %y", INTEGERS, "i32") for name in BINARY),
    ],
)
def test_batching_keeps_the_meaning(op, operands, result):
    given, result = f"tensor<{ELEMENT_TYPES[operands.dtype]}>", f"tensor<{result}>"
    text = f"""func.func @main(%x: {given}, %y: {given}) -> {result} {{
        %r = stablehlo.{op} : ({given}, {given}) -> {result}
        return %r : {result}
    }}"""
    module = tracer.Module.parse(text)
    expected = np.stack([module.run(*pair) for pair in operands.T])
    assert_same(tracer.vmap(lambda x, y: tracer.hlo_call(text, x, y))(*operands), expected)


def test_a_sum_of_booleans_is_their_disjunction():
    text = """func.func @main(%x: tensor<2xi1>) -> tensor<i1> {
        %no = stablehlo.constant dense<false> : tensor<i1>
        %r = stablehlo.reduce(%x init: %no) applies stablehlo.add across dimensions = [0]
            : (tensor<2xi1>, tensor<i1>) -> tensor<i1>
        return %r : tensor<i1>
    }"""
    flags = np.array([[True, True], [False, True], [False, False]])
    assert_same(tracer.vmap(lambda x: tracer.hlo_call(text, x))(flags), flags.any(1))


def test_an_effect_is_refused_and_not_dropped():
    text = """func.func @main(%x: tensor<f64>) -> tensor<f64> {
        stablehlo.custom_call @log(%x) {has_side_effect = true} : (tensor<f64>) -> ()
        return %x : tensor<f64>
    }"""
    with pytest.raises(tracer.TraceError, match="custom_call cannot be differentiated"):
        tracer.grad(lambda x: tracer.hlo_call(text, x))(1.0)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_a_constant_in_a_resource_is_refused_as_xla_cannot_read_it(dtype):
    x = np.ones(1, dtype)
    tensor = f"tensor<1x{ELEMENT_TYPES[x.dtype]}>"
    text = f"""func.func @main(%x: {tensor}) -> {tensor} {{
        %w = stablehlo.constant dense_resource<w> : {tensor}
        return %w : {tensor}
    }}
    {{-# dialect_resources: {{ builtin: {{ w: "0x08000000{x.tobytes().hex()}" }} }} #-}}"""
    called = functools.partial(tracer.hlo_call, text)
    for run in (tracer.Module.parse(text).run, called, lambda x: tracer.vmap(called)(x[None])):
        with pytest.raises(tracer.ModuleError, match="dense_resource"):
            run(x)
