"""Matching and making the ops that the rewrites deal in."""

from collections.abc import Callable, Sequence

from jax.extend.mlir import ir

from tracer.ir import editing, tensors

TRANSPOSE, RESHAPE = "stablehlo.transpose", "stablehlo.reshape"
BROADCAST, CONSTANT = "stablehlo.broadcast_in_dim", "stablehlo.constant"

# Gives the value that is to replace the op's one result, if there is a better one.
Rule = Callable[[ir.Operation], ir.Value | None]


def source(value: ir.Value, name: str) -> ir.Operation | None:
    """The op that defines `value`, if it has this name."""
    op = editing.definition(value)
    return op if op is not None and op.name == name else None


def users(value: ir.Value) -> set[ir.Operation]:
    return {use.owner.operation for use in value.uses}


def permutation(transpose: ir.Operation) -> list[int]:
    return list(transpose.attributes["permutation"])


def inverse(axes: Sequence[int]) -> list[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)


def resized(tensor: ir.Type, shape: Sequence[int]) -> ir.Type:
    return ir.RankedTensorType.get(list(shape), tensor.element_type)


def create(
    before: ir.Operation, name: str, operands: Sequence[ir.Value], result: ir.Type, **attributes: ir.Attribute
) -> ir.Value:
    place = ir.InsertionPoint(before)
    return ir.Operation.create(name, [result], list(operands), attributes, loc=before.location, ip=place).result


def transposed(before: ir.Operation, value: ir.Value, axes: Sequence[int]) -> ir.Value:
    if list(axes) == sorted(axes):
        return value
    result = resized(value.type, [value.type.shape[axis] for axis in axes])
    return create(before, TRANSPOSE, [value], result, permutation=tensors.integers(axes))


def elements_of(value: ir.Value) -> tensors.NDArray | None:
    """Those of a constant, as `read_constant` gives them."""
    op = source(value, CONSTANT)
    return tensors.read_constant(op) if op and tensors.is_readable(op) else None


def constant(before: ir.Operation, elements: tensors.NDArray, shape: Sequence[int]) -> ir.Value:
    result = tensors.tensor_type(tuple(shape), elements.dtype)
    return create(before, CONSTANT, [], result, value=tensors.write_constant(elements, tuple(shape)))
