"""Cancelling transposes and reshapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from tracer.ir import editing, tensors
from tracer.ir.elementwise import ELEMENTWISE_OPS
from tracer.passes.base import ModulePass, register_pass

_TRANSPOSE, _RESHAPE = "stablehlo.transpose", "stablehlo.reshape"


@register_pass
@dataclass(frozen=True)
class CancelTransposes(ModulePass):
    """Composes and drops transposes and reshapes, and folds transposes into products and constants.

    Transposes move down through elementwise ops to meet each other, where that does not add one.
    """

    name: ClassVar[str] = "cancel-transposes"

    def run(self, module: ir.Module) -> bool:
        names = {op.name for op in editing.walk(module.operation)}
        if _TRANSPOSE not in names and _RESHAPE not in names:
            return False
        editing.run_builtin_pass(module, "cse")  # or each copy of a transpose would move its own way
        rules = _RULES if _TRANSPOSE in names else {_RESHAPE: _simplify_reshape}
        # A rewrite only changes its op and what is above it, so one sweep downwards is nearly always enough.
        while sum(_rewrite(op, rules[op.name]) for op in editing.walk(module.operation) if op.name in rules):
            pass
        return True


def _rewrite(op: ir.Operation, rule: Callable[[ir.Operation], ir.Value | None]) -> bool:
    result = rule(op)
    if result is None:
        return False
    sources = {source for source in map(editing.definition, op.operands) if source is not None}
    editing.replace(op, [result])
    for source in sources:
        if source.name in (_TRANSPOSE, _RESHAPE) and not editing.is_used(source):
            editing.erase(source)
    return True


def _source(value: ir.Value, name: str) -> ir.Operation | None:
    op = editing.definition(value)
    return op if op is not None and op.name == name else None


def _permutation(transpose: ir.Operation) -> list[int]:
    return list(transpose.attributes["permutation"])


def _create(
    before: ir.Operation,
    name: str,
    operands: Sequence[ir.Value],
    shape: Sequence[int],
    attributes: dict[str, ir.Attribute],
) -> ir.Value:
    """A new op whose result has the element type of `before`'s."""
    result = ir.RankedTensorType.get(list(shape), before.result.type.element_type)
    place = ir.InsertionPoint(before)
    return ir.Operation.create(name, [result], list(operands), attributes, loc=before.location, ip=place).result


def _transposed(before: ir.Operation, value: ir.Value, permutation: list[int]) -> ir.Value:
    if permutation == sorted(permutation):
        return value
    shape = [value.type.shape[axis] for axis in permutation]
    return _create(before, _TRANSPOSE, [value], shape, {"permutation": tensors.integers(permutation)})


def _simplify_transpose(op: ir.Operation) -> ir.Value | None:
    (operand,), permutation, shape = op.operands, _permutation(op), op.result.type.shape
    if inner := _source(operand, _TRANSPOSE):
        return _transposed(op, inner.operands[0], [_permutation(inner)[axis] for axis in permutation])
    if permutation == sorted(permutation):
        return operand
    moved = [axis for axis, size in zip(permutation, shape) if size != 1]
    if moved == sorted(moved):
        return _create(op, _RESHAPE, [operand], shape, {})
    if _is_uniform(operand):
        return _resized(op, operand, shape)
    if (constant := _source(operand, "stablehlo.constant")) and tensors.has_dtype(operand.type):
        elements = tensors.read_constant(constant).transpose(permutation)
        return _create(op, constant.name, [], shape, {"value": tensors.write_constant(elements, tuple(shape))})
    return None


def _simplify_reshape(op: ir.Operation) -> ir.Value | None:
    (operand,) = op.operands
    if operand.type == op.result.type:
        return operand
    inner = _source(operand, _RESHAPE)
    return None if inner is None else _create(op, _RESHAPE, inner.operands, op.result.type.shape, {})


def _is_uniform(value: ir.Value) -> bool:
    """Whether all the elements are alike, so that their order does not matter."""
    if constant := _source(value, "stablehlo.constant"):
        return tensors.has_dtype(value.type) and not tensors.read_constant(constant).shape
    broadcast = _source(value, "stablehlo.broadcast_in_dim")
    return broadcast is not None and not broadcast.operands[0].type.shape


def _resized(before: ir.Operation, uniform: ir.Value, shape: Sequence[int]) -> ir.Value:
    source = uniform.owner.operation
    result = ir.RankedTensorType.get(list(shape), uniform.type.element_type)
    if source.name == "stablehlo.constant":
        attributes = {"value": tensors.write_constant(tensors.read_constant(source), tuple(shape))}
    else:
        attributes = editing.attributes_of(source)
    return ir.Operation.create(
        source.name, [result], list(source.operands), attributes, ip=ir.InsertionPoint(before)
    ).result


def _sink_transposes(op: ir.Operation) -> ir.Value | None:
    transposes = [source for operand in op.operands if (source := _source(operand, _TRANSPOSE))]
    if not transposes or any(_permutation(other) != _permutation(transposes[0]) for other in transposes):
        return None
    if not any(all(use.owner.operation == op for use in source.result.uses) for source in transposes):
        return None
    shape, operands = transposes[0].operands[0].type.shape, []
    if not all(_source(item, _TRANSPOSE) or not item.type.shape or _is_uniform(item) for item in op.operands):
        return None
    for operand in op.operands:
        if source := _source(operand, _TRANSPOSE):
            operands.append(source.operands[0])
        else:
            operands.append(_resized(op, operand, shape) if operand.type.shape else operand)
    return _transposed(
        op, _create(op, op.name, operands, shape, editing.attributes_of(op)), _permutation(transposes[0])
    )


def _fold_into_dot(op: ir.Operation) -> ir.Value | None:
    """A product can read any axes, as long as the ones that it keeps stay in order."""
    numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
    batch = [numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions]
    contracted = [numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions]
    operands = list(op.operands)
    for side, operand in enumerate(op.operands):
        if transpose := _source(operand, _TRANSPOSE):
            permutation = _permutation(transpose)
            kept = [old for axis, old in enumerate(permutation) if axis not in (*batch[side], *contracted[side])]
            if kept == sorted(kept):
                operands[side] = transpose.operands[0]
                batch[side], contracted[side] = (
                    [permutation[axis] for axis in axes[side]] for axes in (batch, contracted)
                )
    if operands == list(op.operands):
        return None
    attributes = editing.attributes_of(op)
    attributes["dot_dimension_numbers"] = stablehlo.DotDimensionNumbers.get(*batch, *contracted)
    return _create(op, op.name, operands, op.result.type.shape, attributes)


_RULES: dict[str, Callable[[ir.Operation], ir.Value | None]] = {
    **dict.fromkeys(ELEMENTWISE_OPS, _sink_transposes),
    _TRANSPOSE: _simplify_transpose,
    _RESHAPE: _simplify_reshape,
    "stablehlo.dot_general": _fold_into_dot,
}
