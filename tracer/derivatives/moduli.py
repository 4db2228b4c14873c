"""Derivatives of |z|², which is smooth at 0 although |z| is not."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from tracer.derivatives.rules import RULES
from tracer.ir import editing, slopes
from tracer.ir.elementwise import ELEMENTWISE_OPS

# Each takes its elements from its first operand.
_MOVING = {
    f"stablehlo.{name}"
    for name in ("reshape", "transpose", "reverse", "broadcast_in_dim", "slice", "dynamic_slice", "gather")
}


class _Modulus(NamedTuple):
    """The array `scale * abs(point) ** degree`. Those with equal keys have equal points."""

    key: Hashable
    point: Any
    scale: Any
    degree: int = 1


class Moduli:
    """It follows the moduli of complex arrays through one block, until one meets itself in a product."""

    def __init__(self) -> None:
        # By the id of each array, which is held so that no other gets its id.
        self._known: dict[int, tuple[Any, _Modulus]] = {}

    def smoothed(self, op: ir.Operation, operands: Sequence[Any], result: Any) -> Any:
        """The result of an op. A square or a higher power of a modulus takes its derivatives from the parts of z."""
        if op.name == "stablehlo.abs" and operands[0].dtype.kind == "c":
            self._known[id(result)] = result, _Modulus(_key(op.operands[0]), operands[0], jnp.ones_like(result))
        elif op.name in RULES and any(id(operand) in self._known for operand in operands):
            moduli = [self._known.get(id(operand), (None, None))[1] for operand in operands]
            modulus = _passed_on(op, operands, moduli)
            if (model := _smooth_model(op, operands, moduli, modulus)) is not None:
                result = slopes.with_slopes_of(model, result)
            if modulus is not None:
                self._known[id(result)] = result, modulus
        return result

    def mapped(self, function: Callable[[Any], Any], array: Any) -> Any:
        """`function(array)`, for a function that changes only derivatives."""
        result = function(array)
        if id(array) in self._known:
            old = self._known[id(array)][1]
            self._known[id(result)] = result, old._replace(point=function(old.point), scale=function(old.scale))
        return result


def _key(value: ir.Value, depth: int = 4) -> Hashable:
    """It is the same for both factors of `abs(z[0] + 1) * abs(z[0] + 1)`."""
    op = editing.definition(value)
    if op is None or not depth or (op.name not in _MOVING and op.name not in ELEMENTWISE_OPS):
        return (value,)
    return _key_of_op(op, [_key(operand, depth - 1) for operand in op.operands])


def _key_of_op(op: ir.Operation, keys: Sequence[Hashable]) -> Hashable:
    return op.name, op.result.type, *editing.attributes_of(op).values(), *keys


def _squared(point: Any) -> Any:
    return point.real * point.real + point.imag * point.imag


def _raised(point: Any, degree: Any) -> Any:
    """`abs(point) ** degree`, for degrees from 2 up. Unless that is even, the derivatives that exist at 0 are 0."""
    square = _squared(point)
    is_flat = (square == 0) & (degree % 2 != 0)
    half = jnp.broadcast_to(degree / 2, square.shape).astype(square.dtype)
    return jnp.where(is_flat, 0, slopes.power(jnp.where(is_flat, 1, square), half))


def _are_alike(moduli: Sequence[_Modulus | None]) -> bool:
    return len(moduli) == 2 and moduli[0] is not None and moduli[1] is not None and moduli[0].key == moduli[1].key


def _smooth_model(
    op: ir.Operation, operands: Sequence[Any], moduli: Sequence[_Modulus | None], result: _Modulus | None
) -> Any:
    first, last = moduli[0], moduli[-1]
    if first is not None and first.degree == 1 and op.name == "stablehlo.power":
        exponent = operands[1]
        is_high = exponent >= 2
        low = slopes.power(slopes.absolute(jnp.where(is_high, 1, first.point)), exponent)
        high = _raised(first.point, jnp.where(is_high, exponent, 2))
        return slopes.power(first.scale, exponent) * jnp.where(is_high, high, low)
    if first is None or last is None or not _are_alike(moduli):
        return None
    if result is not None:
        return result.scale * _raised(result.point, result.degree)
    if op.name == "stablehlo.dot_general" and _pairs_like_elements(op):
        return RULES[op.name](op, first.scale * _raised(first.point, first.degree + last.degree), last.scale)
    return None


def _pairs_like_elements(dot: ir.Operation) -> bool:
    numbers = stablehlo.DotDimensionNumbers(dot.attributes["dot_dimension_numbers"])
    left = [*numbers.lhs_batching_dimensions, *numbers.lhs_contracting_dimensions]
    right = [*numbers.rhs_batching_dimensions, *numbers.rhs_contracting_dimensions]
    return left == right and len(left) == dot.operands[0].type.rank


def _passed_on(op: ir.Operation, operands: Sequence[Any], moduli: Sequence[_Modulus | None]) -> _Modulus | None:
    """The result of an op, if that is still a multiple of a modulus."""
    first, second, rule = moduli[0], moduli[1] if len(moduli) > 1 else None, RULES[op.name]
    if first is not None and op.name in _MOVING:
        point, scale = (rule(op, array, *operands[1:]) for array in (first.point, first.scale))
        return _Modulus(_key_of_op(op, [first.key, *list(op.operands)[1:]]), point, scale, first.degree)
    if first is not None and second is not None and op.name == "stablehlo.multiply" and _are_alike(moduli):
        return first._replace(scale=first.scale * second.scale, degree=first.degree + second.degree)
    if first is not None and op.name in ("stablehlo.multiply", "stablehlo.divide", "stablehlo.negate"):
        return first._replace(scale=rule(op, first.scale, *operands[1:]))
    if second is not None and op.name == "stablehlo.multiply":
        return second._replace(scale=operands[0] * second.scale)
    if second is not None and op.name == "stablehlo.select":
        chosen, _, other = operands
        point, scale = jnp.where(chosen, second.point, 1), jnp.where(chosen, second.scale, other)
        return _Modulus((second.key, op.operands[0]), point, scale, second.degree)
    return None
