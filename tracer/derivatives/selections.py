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

_MOST_STEPS = 64
# Each selection in an unrolled loop would replay the turns before it again, and take a multiple of the time to compile.
# So a block may replay only so many steps that an earlier selection has replayed, and a few more for each selection.
_REPEATS_OF_A_BLOCK, _REPEATS_OF_A_SELECTION = 64, 4


class Selections:
    """The selections of one block. `values` has the arrays that were replayed so far."""

    def __init__(
        self,
        values: Mapping[ir.Value, Any],
        replay: Callable[[ir.Operation, list[Any]], Sequence[Any]],
        moduli: Moduli,
        ops_called_by: Callable[[ir.Operation], Iterable[ir.Operation]],
    ) -> None:
        self._values, self._replay, self._moduli, self._ops_called_by = values, replay, moduli, ops_called_by
        self._replayed: set[ir.Operation] = set()
        self._repeats_left = _REPEATS_OF_A_BLOCK

    def shield(self, selection: ir.Operation) -> list[Any]:
        """The operands for a marked `select` or `gather`."""
        self._repeats_left += _REPEATS_OF_A_SELECTION
        done: dict[tuple[ir.Value, int], Any] = {}
        masks: list[Any] = []  # held so that their ids stay their own

        def shielded(value: ir.Value, kept: Any) -> Any:
            array, op = self._values[value], editing.definition(value)
            if array.dtype.kind not in "fc" or array.shape != kept.shape or (op and op.name == "stablehlo.constant"):
                return array
            if (value, id(kept)) not in done:
                if op is not None and len(masks) < _MOST_STEPS and self._is_step(op):
                    self._repeats_left -= op in self._replayed
                    self._replayed.add(op)
                    masks.append(before := _moved_back(op, kept))
                    result = self._replay(op, [shielded(operand, before) for operand in op.operands])[0]
                else:
                    result = self._moduli.mapped(lambda x: lax.select(kept, x, lax.stop_gradient(x)), array)
                done[value, id(kept)] = result
            return done[value, id(kept)]

        operands = [self._values[operand] for operand in selection.operands]
        place = 1 if selection.name == "stablehlo.select" else 0
        source = editing.definition(selection.operands[place])
        if source is not None and self._is_step(source):
            kept = operands[0] if place else _gathered(selection, *operands)
            operands[place] = shielded(selection.operands[place], kept)
        return operands

    def _is_step(self, op: ir.Operation) -> bool:
        if len(op.results) != 1 or SELECTION in op.attributes or (op in self._replayed and not self._repeats_left):
            return False
        if op.name == "func.call":
            is_of_one_shape = all(operand.type.shape == op.result.type.shape for operand in op.operands)
            return is_of_one_shape and all(map(_keeps_elements_apart, self._ops_called_by(op)))
        return op.name in ELEMENTWISE_OPS or op.name in ("stablehlo.reshape", "stablehlo.transpose")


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
