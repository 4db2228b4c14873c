"""Rewriting the ops that XLA runs slowly or wrongly on a GPU.

This happens as a module is handed to XLA, so that a dump or a bundle from a CPU also runs well on a GPU.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from tracer.ir import editing, tensors


def adapt(functions: Iterable[ir.Operation]) -> None:
    for op in (op for function in functions for op in editing.walk(function)):
        if op.name == "stablehlo.scatter" and _is_serial(op) and _acts_on_each_part(op):
            with ir.InsertionPoint(op), op.location:
                parts = _scatter_of_part(op, stablehlo.real), _scatter_of_part(op, stablehlo.imag)
                editing.replace(op, [stablehlo.complex(*parts)])
        elif op.name == "stablehlo.fft" and _is_real_inverse_of_several_axes(op):
            with ir.InsertionPoint(op), op.location:
                editing.replace(op, [_real_inverse_by_axes(op)])


def _is_serial(scatter: ir.Operation) -> bool:
    """A GPU has no atomic write of 128 bits, so XLA makes such updates one by one, in a loop."""
    if len(scatter.results) > 1 or not tensors.has_dtype(scatter.result.type):
        return False
    vector_axis = stablehlo.ScatterDimensionNumbers(scatter.attributes["scatter_dimension_numbers"]).index_vector_dim
    count = math.prod(size for axis, size in enumerate(scatter.operands[1].type.shape) if axis != vector_axis)
    return tensors.dtype_of(scatter.result.type) == np.complex128 and count > 1


def _acts_on_each_part(scatter: ir.Operation) -> bool:
    """Whether it adds, or overwrites distinct places. Of two writes to one place, each might win one of the parts."""
    block = editing.body_of(scatter)
    (old, new), (result,) = block.arguments, editing.terminator(block).operands
    if result == new:
        return "unique_indices" in scatter.attributes and bool(scatter.attributes["unique_indices"].value)
    source = editing.definition(result)
    return source is not None and source.name == "stablehlo.add" and set(source.operands) == {old, new}


def _scatter_of_part(scatter: ir.Operation, part_of: Callable[[ir.Value], ir.Value]) -> ir.Value:
    target, indices, updates = scatter.operands
    operands = [part_of(target), indices, part_of(updates)]
    op = ir.Operation.create(scatter.name, [operands[0].type], operands, editing.attributes_of(scatter), regions=1)
    block = op.regions[0].blocks.append(*[tensors.tensor_type((), np.dtype(np.float64))] * 2)
    adds = editing.definition(editing.terminator(editing.body_of(scatter)).operands[0]) is not None
    with ir.InsertionPoint(block):
        stablehlo.return_([stablehlo.add(*block.arguments) if adds else block.arguments[1]])
    return op.result


def _is_real_inverse_of_several_axes(fft: ir.Operation) -> bool:
    """cuFFT takes the input of such a transform to be symmetric along every axis, where NumPy and a CPU do not."""
    return stablehlo.FftTypeAttr(fft.attributes["fft_type"]).value == "IRFFT" and len(fft.attributes["fft_length"]) > 1


def _real_inverse_by_axes(fft: ir.Operation) -> ir.Value:
    """A complex transform of the outer axes, which have to come last for it, and then a real one of the last axis."""
    *outer, last = fft.attributes["fft_length"]
    *axes, last_axis = range(fft.result.type.rank)
    order = [*axes[: -len(outer)], last_axis, *axes[-len(outer) :]]
    moved = stablehlo.transpose(fft.operands[0], order)
    halfway = stablehlo.fft(moved, stablehlo.FftTypeAttr.get("IFFT"), outer)
    return stablehlo.fft(stablehlo.transpose(halfway, np.argsort(order).tolist()), fft.attributes["fft_type"], [last])
