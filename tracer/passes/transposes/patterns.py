"""Rewrites of one op and the transposes or reshapes that feed it."""

import functools

from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from tracer.ir import editing, tensors
from tracer.ir.elementwise import ELEMENTWISE_OPS
from tracer.passes.transposes.building import (
    BROADCAST,
    CONSTANT,
    RESHAPE,
    TRANSPOSE,
    Rule,
    constant,
    create,
    elements_of,
    inverse,
    permutation,
    resized,
    source,
    transposed,
    users,
)

_DOT, _IOTA = "stablehlo.dot_general", "stablehlo.iota"
_LARGEST_EXPRESSION = 64


def simplify_reshape(op: ir.Operation) -> ir.Value | None:
    (operand,) = op.operands
    if operand.type == op.result.type:
        return operand
    inner = source(operand, RESHAPE)
    return None if inner is None else create(op, RESHAPE, inner.operands, op.result.type)


def _simplify_transpose(op: ir.Operation) -> ir.Value | None:
    (operand,), axes = op.operands, permutation(op)
    if inner := source(operand, TRANSPOSE):
        return transposed(op, inner.operands[0], [permutation(inner)[axis] for axis in axes])
    if axes == sorted(axes):
        return operand
    moved = [axis for axis, size in zip(axes, op.result.type.shape) if size != 1]
    if moved == sorted(moved) and op.result.type.has_static_shape:
        return create(op, RESHAPE, [operand], op.result.type)
    return _transposed_for_free(op, operand, axes) or _swap_factors(op, operand, axes) or _meet_above(op, operand, axes)


def _is_free_to_transpose(value: ir.Value) -> bool:
    literal = source(value, CONSTANT)
    return bool(source(value, BROADCAST) or source(value, _IOTA) or (literal and tensors.is_readable(literal)))


def _transposed_for_free(before: ir.Operation, value: ir.Value, axes: list[int]) -> ir.Value | None:
    """A constant or a broadcast can be made with its axes in any order."""
    shape = [value.type.shape[axis] for axis in axes]
    if broadcast := source(value, BROADCAST):
        places = tensors.integers(map(axes.index, broadcast.attributes["broadcast_dimensions"]))
        return create(before, BROADCAST, broadcast.operands, resized(value.type, shape), broadcast_dimensions=places)
    if iota := source(value, _IOTA):
        axis = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), axes.index(iota.attributes["iota_dimension"].value))
        return create(before, _IOTA, [], resized(value.type, shape), iota_dimension=axis)
    elements = elements_of(value)
    return (
        None if elements is None else constant(before, elements.transpose(axes) if elements.ndim else elements, shape)
    )


def _swap_factors(op: ir.Operation, value: ir.Value, axes: list[int]) -> ir.Value | None:
    """(A B)ᵀ is Bᵀ Aᵀ, and a product reads its factors in any order."""
    dot = source(value, _DOT)
    if dot is None or users(value) != {op} or "algorithm" in dot.attributes:
        return None
    batch, contracted = _dot_axes(dot)
    start, end = len(batch[0]), len(dot.operands[0].type.shape) - len(contracted[0])
    if axes != [*range(start), *range(end, len(axes)), *range(start, end)]:
        return None
    attributes = editing.attributes_of(dot)
    attributes["dot_dimension_numbers"] = stablehlo.DotDimensionNumbers.get(*batch[::-1], *contracted[::-1])
    if "precision_config" in attributes:
        attributes["precision_config"] = ir.ArrayAttr.get(list(attributes["precision_config"])[::-1])
    return create(op, _DOT, list(dot.operands)[::-1], op.result.type, **attributes)


def _meet_above(op: ir.Operation, value: ir.Value, axes: list[int]) -> ir.Value | None:
    """Cancel against the inverse transposes that an elementwise expression starts from, however often it uses them."""
    inside: dict[ir.Value, ir.Operation] = {}
    pending = [value]
    for item in pending:
        found = editing.definition(item)
        if item in inside or not item.type.shape or _is_free_to_transpose(item):
            continue
        if found and found.name in ELEMENTWISE_OPS and len(inside) < _LARGEST_EXPRESSION:
            inside[item] = found
            pending += found.operands
        elif not (found and found.name == TRANSPOSE and permutation(found) == inverse(axes)):
            return None
    allowed = {op, *inside.values()}
    if not inside or any(users(item) - allowed for item in inside):
        return None

    @functools.cache
    def rebuilt(item: ir.Value) -> ir.Value:
        if item in inside:
            operands, result = list(map(rebuilt, inside[item].operands)), resized(item.type, op.result.type.shape)
            return create(op, inside[item].name, operands, result, **editing.attributes_of(inside[item]))
        if transpose := source(item, TRANSPOSE):
            return transpose.operands[0]
        return _transposed_for_free(op, item, axes) if item.type.shape else item

    return rebuilt(value)


def _sink_transposes(op: ir.Operation) -> ir.Value | None:
    """Move transposes below an elementwise op, if that leaves at least one of them unused."""
    transposes = [found for operand in op.operands if (found := source(operand, TRANSPOSE))]
    if not any(users(transpose.result) == {op} for transpose in transposes):
        return None
    axes = permutation(transposes[0])
    others = [operand for operand in op.operands if operand.type.shape and not source(operand, TRANSPOSE)]
    if any(permutation(transpose) != axes for transpose in transposes) or not all(map(_is_free_to_transpose, others)):
        return None
    operands = []
    for operand in op.operands:
        if transpose := source(operand, TRANSPOSE):
            operands.append(transpose.operands[0])
        else:
            operands.append(_transposed_for_free(op, operand, inverse(axes)) if operand in others else operand)
    result = resized(op.result.type, transposes[0].operands[0].type.shape)
    return transposed(op, create(op, op.name, operands, result, **editing.attributes_of(op)), axes)


def _dot_axes(dot: ir.Operation) -> tuple[list[list[int]], list[list[int]]]:
    """The batch axes and the contracted ones, each for the left and the right."""
    numbers = stablehlo.DotDimensionNumbers(dot.attributes["dot_dimension_numbers"])
    batch = [numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions]
    return batch, [numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions]


def _keeps_order(axes: list[int], dropped: list[int]) -> bool:
    kept = [old for axis, old in enumerate(axes) if axis not in dropped]
    return kept == sorted(kept)


def _fold_into_dot(op: ir.Operation) -> ir.Value | None:
    """A product can read any axes, as long as the ones that it keeps stay in order."""
    (batch, contracted), operands = _dot_axes(op), list(op.operands)
    for side, operand in enumerate(op.operands):
        transpose = source(operand, TRANSPOSE)
        if transpose and _keeps_order(axes := permutation(transpose), batch[side] + contracted[side]):
            operands[side] = transpose.operands[0]
            batch[side], contracted[side] = ([axes[axis] for axis in used[side]] for used in (batch, contracted))
    if operands == list(op.operands):
        return None
    attributes = editing.attributes_of(op)
    attributes["dot_dimension_numbers"] = stablehlo.DotDimensionNumbers.get(*batch, *contracted)
    return create(op, _DOT, operands, op.result.type, **attributes)


def _fold_into_reduce(op: ir.Operation) -> ir.Value | None:
    transpose = source(op.operands[0], TRANSPOSE) if len(op.results) == 1 else None
    if transpose is None:
        return None
    axes, reduced = permutation(transpose), list(op.attributes["dimensions"])
    if not _keeps_order(axes, reduced) and users(transpose.result) != {op}:
        return None
    kept = [old for axis, old in enumerate(axes) if axis not in reduced]
    copy = op.clone(ir.InsertionPoint(op)).operation
    copy.operands[0] = transpose.operands[0]
    copy.attributes["dimensions"] = tensors.integers(sorted(axes[axis] for axis in reduced))
    copy.result.set_type(resized(op.result.type, [copy.operands[0].type.shape[axis] for axis in sorted(kept)]))
    return transposed(op, copy.result, [sorted(kept).index(axis) for axis in kept])


def _fold_into_broadcast(op: ir.Operation) -> ir.Value | None:
    transpose = source(op.operands[0], TRANSPOSE)
    if transpose is None:
        return None
    places = list(op.attributes["broadcast_dimensions"])
    moved = tensors.integers(places[axis] for axis in inverse(permutation(transpose)))
    return create(op, BROADCAST, transpose.operands, op.result.type, broadcast_dimensions=moved)


RULES: dict[str, Rule] = {
    **dict.fromkeys(ELEMENTWISE_OPS, _sink_transposes),
    TRANSPOSE: _simplify_transpose,
    BROADCAST: _fold_into_broadcast,
    _DOT: _fold_into_dot,
    "stablehlo.reduce": _fold_into_reduce,
}
