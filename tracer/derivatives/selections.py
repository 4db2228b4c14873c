"""Keeping the elements that a selection leaves out from spoiling a derivative.

In `np.sum(w * data, where=known)`, an element that is left out has a cotangent of 0. On its way back that meets `data`,
and 0 times NaN is NaN. So the elementwise steps before a selection are replayed once more, from inputs that take a
derivative only where they are selected.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.mlir import ir

from tracer.derivatives.moduli import Moduli
from tracer.derivatives.rules import RULES
from tracer.ir import editing
from tracer.ir.elementwise import ELEMENTWISE_OPS, SELECTION

# Without a limit, each selection in an unrolled loop would replay all the turns before it.
_MOST_STEPS = 64


def shield(
    selection: ir.Operation,
    values: Mapping[ir.Value, Any],
    replay: Callable[[ir.Operation, list[Any]], Sequence[Any]],
    moduli: Moduli,
    ops_called_by: Callable[[ir.Operation], Iterable[ir.Operation]],
) -> list[Any]:
    """The operands for a marked `select` or `gather`. `values` has the arrays that were replayed so far."""
    done: dict[tuple[ir.Value, int], Any] = {}
    masks: list[Any] = []  # held so that their ids stay their own

    def is_step(op: ir.Operation | None) -> bool:
        if op is None or len(op.results) != 1 or SELECTION in op.attributes or len(masks) >= _MOST_STEPS:
            return False
        if op.name == "func.call":
            is_of_one_shape = all(operand.type.shape == op.result.type.shape for operand in op.operands)
            return is_of_one_shape and all(map(_keeps_elements_apart, ops_called_by(op)))
        return op.name in ELEMENTWISE_OPS or op.name in ("stablehlo.reshape", "stablehlo.transpose")

    def shielded(value: ir.Value, kept: Any) -> Any:
        array, op = values[value], editing.definition(value)
        if array.dtype.kind not in "fc" or array.shape != kept.shape or (op and op.name == "stablehlo.constant"):
            return array
        if (value, id(kept)) not in done:
            if op is not None and is_step(op):
                masks.append(before := _moved_back(op, kept))
                done[value, id(kept)] = replay(op, [shielded(operand, before) for operand in op.operands])[0]
            else:
                done[value, id(kept)] = moduli.mapped(lambda x: lax.select(kept, x, lax.stop_gradient(x)), array)
        return done[value, id(kept)]

    operands = [values[operand] for operand in selection.operands]
    place = 1 if selection.name == "stablehlo.select" else 0
    if is_step(editing.definition(selection.operands[place])):
        kept = operands[0] if place else _gathered(selection, *operands)
        operands[place] = shielded(selection.operands[place], kept)
    return operands


def _keeps_elements_apart(op: ir.Operation) -> bool:
    if op.name == "stablehlo.broadcast_in_dim":
        return not op.operands[0].type.shape
    others = ("func.func", "func.call", "func.return", "stablehlo.constant", "stablehlo.bitcast_convert")
    return op.name in ELEMENTWISE_OPS or op.name in others


def _moved_back(op: ir.Operation, kept: Any) -> Any:
    """Which elements of an op's operands make those of its result that are kept."""
    if op.name == "stablehlo.reshape":
        return kept.reshape(op.operands[0].type.shape)
    if op.name == "stablehlo.transpose":
        return kept.transpose(np.argsort(list(op.attributes["permutation"])))
    return kept


def _gathered(gather: ir.Operation, source: Any, indices: Any) -> Any:
    """Which elements of its source a gather reads."""
    indices = lax.optimization_barrier(indices)  # XLA would take long to work this out while it compiles
    picked, pull_back = jax.vjp(lambda array: RULES[gather.name](gather, array, indices), jnp.zeros(source.shape))
    return pull_back(jnp.ones_like(picked))[0] > 0
