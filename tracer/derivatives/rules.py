"""The `jax.lax` call that replays each StableHLO op. Each rule takes the op and its operands."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from tracer.errors import TraceError
from tracer.ir import editing, tensors
from tracer.ir.elementwise import COMPARISONS, ELEMENTWISE, direction_of


def _integers(op: ir.Operation, name: str) -> tuple[int, ...]:
    return tuple(op.attributes[name])


def _shape(op: ir.Operation) -> tensors.Shape:
    return tensors.shape_of(op.result.type)


def _dtype(op: ir.Operation) -> tensors.DType:
    return tensors.dtype_of(op.result.type)


def _constant(op: ir.Operation) -> Any:
    elements = tensors.read_constant(op)
    if elements.shape != _shape(op):
        return lax.broadcast(elements, _shape(op))
    # `jax.vmap` hands a NumPy array on unconverted, and JAX's tracing of a custom rule then fails on it.
    return jnp.asarray(elements) if elements.ndim else elements


def _compare(op: ir.Operation, left: Any, right: Any) -> Any:
    if "compare_type" in op.attributes and "TOTALORDER" in str(op.attributes["compare_type"]):
        left, right = _place_in_total_order(left), _place_in_total_order(right)
    return COMPARISONS[direction_of(op)][1](left, right)


def _place_in_total_order(x: Any) -> Any:
    """An integer that tells -0 from 0, and puts NaN beyond the infinity of its sign."""
    bits = lax.bitcast_convert_type(x, jnp.dtype(f"i{x.dtype.itemsize}"))
    return jnp.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _dot(op: ir.Operation, left: Any, right: Any) -> Any:
    numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
    contracted = numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions
    batch = numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions
    return lax.dot_general(left, right, (contracted, batch), preferred_element_type=_dtype(op))


def _combiner(op: ir.Operation, choices: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    """The choice for the one op in the region, or for "return" if the region keeps its second argument."""
    block = editing.body_of(op)
    first, *rest = (item.operation for item in block.operations)
    name = first.name.removeprefix("stablehlo.")
    wanted = set(block.arguments) if rest else {block.arguments[1]}
    if len(op.results) > 1 or len(rest) > 1 or name not in choices or set(first.operands) != wanted:
        raise TraceError(f"this {op.name} cannot be differentiated or batched. Call its source with tracer.jax_call")
    return choices[name]


_REDUCERS = {
    "add": lax.add,
    "multiply": lax.mul,
    "maximum": lax.max,
    "minimum": lax.min,
    "and": lax.bitwise_and,
    "or": lax.bitwise_or,
    "xor": lax.bitwise_xor,
}
_SCATTERS: dict[str, Callable[..., Any]] = {
    "return": lax.scatter,
    "add": lax.scatter_add,
    "multiply": lax.scatter_mul,
    "maximum": lax.scatter_max,
    "minimum": lax.scatter_min,
}


def _reduce(op: ir.Operation, *operands: Any) -> Any:
    combine = _combiner(op, _REDUCERS)
    if operands[0].dtype == bool:
        combine = {lax.add: lax.bitwise_or, lax.mul: lax.bitwise_and}.get(combine, combine)
    return lax.reduce(operands[0], operands[1], combine, _integers(op, "dimensions"))


def _index_vectors(indices: Any, axis: int) -> Any:
    return lax.expand_dims(indices, [axis]) if axis == indices.ndim else jnp.moveaxis(indices, axis, -1)


def _gather(op: ir.Operation, operand: Any, indices: Any) -> Any:
    found = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    fields = "offset_dims collapsed_slice_dims start_index_map operand_batching_dims start_indices_batching_dims"
    numbers = lax.GatherDimensionNumbers(*(tuple(getattr(found, field)) for field in fields.split()))
    indices = _index_vectors(indices, found.index_vector_dim)
    return lax.gather(operand, indices, numbers, _integers(op, "slice_sizes"), mode="clip")


def _scatter(op: ir.Operation, *operands: Any) -> Any:
    scatter = _combiner(op, _SCATTERS)
    operand, indices, updates = operands
    found = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    fields = "update_window_dims inserted_window_dims scattered_dims_to_operand_dims input_batching_dims"
    numbers = lax.ScatterDimensionNumbers(
        *(tuple(getattr(found, field)) for field in (*fields.split(), "scatter_indices_batching_dims"))
    )
    is_unique = "unique_indices" in op.attributes and op.attributes["unique_indices"].value
    indices = _index_vectors(indices, found.index_vector_dim)
    return scatter(operand, indices, updates, numbers, unique_indices=is_unique, mode="drop")


def _pad(op: ir.Operation, operand: Any, filler: Any) -> Any:
    widths = (_integers(op, name) for name in ("edge_padding_low", "edge_padding_high", "interior_padding"))
    return lax.pad(operand, filler, list(zip(*widths)))


def _slice(op: ir.Operation, operand: Any) -> Any:
    return lax.slice(operand, _integers(op, "start_indices"), _integers(op, "limit_indices"), _integers(op, "strides"))


def _ignoring_op(replay: Callable[..., Any]) -> Callable[..., Any]:
    return lambda op, *operands: replay(*operands)


RULES: dict[str, Callable[..., Any]] = {
    **{row.op: _ignoring_op(row.replay) for row in ELEMENTWISE},
    "stablehlo.constant": _constant,
    "stablehlo.compare": _compare,
    "stablehlo.dot_general": _dot,
    "stablehlo.reduce": _reduce,
    "stablehlo.gather": _gather,
    "stablehlo.scatter": _scatter,
    "stablehlo.pad": _pad,
    "stablehlo.slice": _slice,
    "stablehlo.convert": lambda op, x: lax.convert_element_type(x, _dtype(op)),
    "stablehlo.bitcast_convert": lambda op, x: lax.bitcast_convert_type(x, _dtype(op)),
    "stablehlo.reshape": lambda op, x: lax.reshape(x, _shape(op)),
    "stablehlo.transpose": lambda op, x: lax.transpose(x, _integers(op, "permutation")),
    "stablehlo.reverse": lambda op, x: lax.rev(x, _integers(op, "dimensions")),
    "stablehlo.broadcast_in_dim": lambda op, x: lax.broadcast_in_dim(
        x, _shape(op), _integers(op, "broadcast_dimensions")
    ),
    "stablehlo.iota": lambda op: lax.broadcasted_iota(_dtype(op), _shape(op), op.attributes["iota_dimension"].value),
    "stablehlo.concatenate": lambda op, *xs: lax.concatenate(xs, op.attributes["dimension"].value),
    "stablehlo.dynamic_slice": lambda op, x, *starts: lax.dynamic_slice(
        x, starts, _shape(op), allow_negative_indices=False
    ),
    "stablehlo.dynamic_update_slice": lambda op, x, update, *starts: lax.dynamic_update_slice(
        x, update, starts, allow_negative_indices=False
    ),
    "stablehlo.optimization_barrier": lambda op, *xs: lax.optimization_barrier(xs),
}
