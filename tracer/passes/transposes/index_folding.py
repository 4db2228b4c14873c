"""Folding arithmetic on constant indices, which inlining often leaves."""

from typing import Any

import numpy as np
from jax.extend.mlir import ir

from tracer.ir import tensors
from tracer.ir.elementwise import COMPARISONS, direction_of
from tracer.passes.transposes.building import CONSTANT, Rule, constant, create, elements_of, source

CONSUMERS = frozenset({"stablehlo.dynamic_slice", "stablehlo.dynamic_update_slice"})

_ARITHMETIC: dict[str, Any] = {
    "stablehlo.add": np.add,
    "stablehlo.subtract": np.subtract,
    "stablehlo.multiply": np.multiply,
    "stablehlo.negate": np.negative,
    "stablehlo.maximum": np.maximum,
    "stablehlo.minimum": np.minimum,
    "stablehlo.and": np.bitwise_and,
    "stablehlo.or": np.bitwise_or,
    "stablehlo.select": np.where,
    "stablehlo.convert": np.asarray,
}


def _integers(values: Any) -> list[Any] | None:
    """The values' numbers, if they are all constant integers or booleans with no axes."""
    if not all(source(value, CONSTANT) and not value.type.shape for value in values):
        return None
    numbers = [elements_of(value) for value in values]
    return numbers if all(number is not None and number.dtype.kind in "biu" for number in numbers) else None


def _fold_arithmetic(op: ir.Operation) -> ir.Value | None:
    numbers = _integers(op.operands)
    if numbers is None or not tensors.has_dtype(op.result.type):
        return None
    function = _ARITHMETIC.get(op.name) or COMPARISONS[direction_of(op)][0]
    with np.errstate(over="ignore"):
        return constant(op, np.asarray(function(*numbers)).astype(tensors.dtype_of(op.result.type)), ())


def _fold_into_slice(op: ir.Operation) -> ir.Value | None:
    operand, *corner = op.operands
    numbers, sizes = _integers(corner), op.result.type.shape
    if numbers is None or not operand.type.has_static_shape:
        return None
    starts = [min(max(int(start), 0), full - size) for start, full, size in zip(numbers, operand.type.shape, sizes)]
    bounds = {"start_indices": starts, "limit_indices": np.add(starts, sizes).tolist(), "strides": [1] * len(sizes)}
    return create(
        op, "stablehlo.slice", [operand], op.result.type, **{k: tensors.integers(v) for k, v in bounds.items()}
    )


RULES: dict[str, Rule] = {
    **dict.fromkeys([*_ARITHMETIC, "stablehlo.compare"], _fold_arithmetic),
    "stablehlo.dynamic_slice": _fold_into_slice,
}
