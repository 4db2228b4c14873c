"""Each pass on a small module, with the lines that must follow in order, and those that must not, beside it."""

import re

import pytest

import tracer
from tests.oracles import assert_same, sample

TYPES = {"A": "tensor<2x3xf64>", "B": "tensor<3x2xf64>", "S": "tensor<f64>", "I": "tensor<i64>"}
CASES = {
    "transpose, same-shape reshape, transpose after a call": """
        // RUN: cancel-transposes
        // CHECK: call @f
        // CHECK-NOT: transpose|reshape
        func.func private @f(%x: A) -> A { %y = stablehlo.sine %x : A  return %y : A }
        func.func @main(%x: A) -> A {
          %0 = call @f(%x) : (A) -> A
          %1 = stablehlo.transpose %0, dims = [1, 0] : (A) -> B
          %2 = stablehlo.reshape %1 : (B) -> B
          %3 = stablehlo.transpose %2, dims = [1, 0] : (B) -> A
          return %3 : A }""",
    "across a call, both ways": """
        // RUN: cancel-transposes
        // CHECK: @f.%arg0: tensor<2x3xf64>. -> tensor<2x3xf64>
        // CHECK-NOT: transpose
        func.func private @f(%x: B) -> B {
          %0 = stablehlo.transpose %x, dims = [1, 0] : (B) -> A
          %1 = stablehlo.reverse %0, dims = [0] : A
          %2 = stablehlo.transpose %1, dims = [1, 0] : (A) -> B
          return %2 : B }
        func.func @main(%x: A) -> A {
          %0 = stablehlo.transpose %x, dims = [1, 0] : (A) -> B
          %1 = call @f(%0) : (B) -> B
          %2 = stablehlo.transpose %1, dims = [1, 0] : (B) -> A
          return %2 : A }""",
    "across a loop": """
        // RUN: cancel-transposes
        // CHECK: stablehlo.while
        // CHECK-NOT: transpose
        func.func @main(%x: A) -> A {
          %one = stablehlo.constant dense<1> : I
          %four = stablehlo.constant dense<4> : I
          %0 = stablehlo.transpose %x, dims = [1, 0] : (A) -> B
          %1:2 = stablehlo.while(%i = %one, %y = %0) : I, B
          cond { %c = stablehlo.compare LT, %i, %four : (I, I) -> tensor<i1>  stablehlo.return %c : tensor<i1> }
          do {
            %a = stablehlo.transpose %y, dims = [1, 0] : (B) -> A
            %b = stablehlo.reverse %a, dims = [1] : A
            %c = stablehlo.transpose %b, dims = [1, 0] : (A) -> B
            %j = stablehlo.add %i, %one : I
            stablehlo.return %j, %c : I, B }
          %2 = stablehlo.transpose %1#1, dims = [1, 0] : (B) -> A
          return %2 : A }""",
    "into a reduction, a broadcast, a constant and a product": """
        // RUN: cancel-transposes
        // CHECK: reduce.*dimensions = .1.
        // CHECK: broadcast_in_dim %arg0, dims = .2, 1.
        // CHECK: dot_general
        // CHECK-NOT: transpose
        func.func @main(%x: A) -> (tensor<2xf64>, tensor<4x3x2xf64>, tensor<3x3xf64>) {
          %zero = stablehlo.constant dense<0.0> : S
          %t = stablehlo.transpose %x, dims = [1, 0] : (A) -> B
          %0 = stablehlo.reduce(%t init: %zero) applies stablehlo.add across dimensions = [0] : (B, S) -> tensor<2xf64>
          %1 = stablehlo.broadcast_in_dim %t, dims = [1, 2] : (B) -> tensor<4x3x2xf64>
          %c = stablehlo.constant dense<[[1., 2.], [3., 4.], [5., 6.]]> : B
          %d = stablehlo.transpose %c, dims = [1, 0] : (B) -> A
          %2 = stablehlo.dot_general %t, %d, contracting_dims = [1] x [0] : (B, A) -> tensor<3x3xf64>
          %3 = stablehlo.transpose %2, dims = [1, 0] : (tensor<3x3xf64>) -> tensor<3x3xf64>
          return %0, %1, %3 : tensor<2xf64>, tensor<4x3x2xf64>, tensor<3x3xf64> }""",
    "constant indices, which are clamped": """
        // RUN: cancel-transposes
        // CHECK: stablehlo.slice %arg0 .1:2, 1:3.
        // CHECK-NOT: dynamic_slice|add
        func.func @main(%x: A) -> tensor<1x2xf64> {
          %one = stablehlo.constant dense<1> : I
          %two = stablehlo.add %one, %one : I
          %0 = stablehlo.dynamic_slice %x, %one, %two, sizes = [1, 2] : (A, I, I) -> tensor<1x2xf64>
          return %0 : tensor<1x2xf64> }""",
    "inlining follows hints": """
        // RUN: inline{policy=always},symbol-dce
        // CHECK: stablehlo.cosine
        // CHECK: call @kept.*inlineable = "false"
        // CHECK-NOT: @gone
        func.func @main(%x: A) -> A { %0 = call @gone(%x) : (A) -> A  return %0 : A }
        func.func private @gone(%x: A) -> A {
          %0 = stablehlo.cosine %x : A  %1 = call @kept(%0) : (A) -> A  return %1 : A }
        func.func private @kept(%x: A) -> A attributes {tracer.inline = "never"} {
          %0 = stablehlo.sine %x : A  return %0 : A }""",
    "DCE starts from the entry point, wherever it is": """
        // RUN: cse,symbol-dce
        // CHECK: public @start.*tracer.entry_point = true
        // CHECK: stablehlo.add %0, %0
        // CHECK-NOT: @main|cosine
        func.func @main(%x: A) -> A { return %x : A }
        func.func @start(%x: A) -> A attributes {tracer.entry_point = true} {
          %0 = stablehlo.sine %x : A  %1 = stablehlo.sine %x : A  %2 = stablehlo.cosine %1 : A
          %3 = stablehlo.add %0, %1 : A
          return %3 : A }""",
    "outlining interleaved copies that differ in a constant": """
        // RUN: outline{saving=1}
        // CHECK: private @outlined.%arg0: tensor<2x3xf64>, %arg1: tensor<2x3xf64>.
        // CHECK: call @outlined
        // CHECK: call @outlined
        func.func @main(%x: A) -> (A, A) {
          %p = stablehlo.constant dense<2.0> : A  %q = stablehlo.constant dense<3.0> : A
          %a0 = stablehlo.multiply %x, %p : A  %b0 = stablehlo.multiply %x, %q : A
          %a1 = stablehlo.sine %a0 : A  %b1 = stablehlo.sine %b0 : A
          %b2 = stablehlo.cosine %b0 : A  %a2 = stablehlo.cosine %a0 : A
          %a3 = stablehlo.divide %a1, %a2 : A  %b3 = stablehlo.divide %b1, %b2 : A
          return %a3, %b3 : A, A }""",
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    text = re.sub(r"\b[ABSI]\b", lambda match: TYPES[match[0]], CASES[name])
    before = tracer.Module.parse(text)
    after = before.transform(re.search(r"RUN: (.*)", text)[1])
    remaining = str(after)
    for pattern in re.findall(r"CHECK: (.*)", text):
        match = re.search(pattern, remaining)
        assert match, f"no {pattern!r} in order in\n{after}"
        remaining = remaining[match.end() :]
    for pattern in re.findall(r"CHECK-NOT: (.*)", text):
        assert not re.search(pattern, str(after))
    assert_same(after.run(sample((2, 3))), before.run(sample((2, 3))))
