"""Applying the steps to the whole state, and undoing them for the gradient.

The state is held as real pairs, since XLA's real matrix product is the faster. Each step gathers its qubits into the
low bits of the index, through its CNOTs, and multiplies. Only matrices that are not unitary need states stored.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Array
from blocks.engine import gathers, indices, products
from blocks.engine.gathers import Gather
from blocks.engine.planner import Plan, is_small_product
from blocks.engine.schedule import Step

# Steps that can be undone get a loop of their own, between others, once storing their states would take this much.
_MOST_STORED_BYTES = 1 << 25
# A CPU is fastest on a batch whose arrays stay in its cache.
_BYTES_OF_A_BATCH = 1 << 21


def run(plan: Plan, vector: Array) -> Array:
    nqubits, last = len(vector).bit_length() - 1, plan.steps[-1]
    if not plan.products:
        return _Sweep([last], nqubits, True)(vector, None)
    weights = _real_form(products.multiply_out(plan.products, vector.dtype))
    if tracer.platform() == "cpu":
        is_small = is_small_product(nqubits, len(plan.steps[0].qubits))
        tracer.limit_batch(1 if is_small else _BYTES_OF_A_BATCH // max(weights.nbytes, 4 * vector.nbytes))
    for part, is_reversible in _stretches(plan.products, vector.nbytes):
        closing = last if part.stop == len(weights) else Step([], (), [])
        vector = _Sweep([*plan.steps[part], closing], nqubits, is_reversible)(vector, weights[part])
    return vector


def _stretches(matrices: Sequence[products.Product], state_bytes: int) -> Iterator[tuple[slice, bool]]:
    """The steps of each loop, and whether it is undone for the gradient."""
    flags = [product.is_unitary for product in matrices]
    if not all(flags):
        runs = [list(run) for _, run in itertools.groupby(flags)]
        flags = [flag and (len(run) - 2) * state_bytes > _MOST_STORED_BYTES for run in runs for flag in run]
    start = 0
    for flag, run in itertools.groupby(flags):
        yield slice(start, start := start + len(list(run))), flag


def _real_form(matrices: Array) -> Array:
    """The real matrices that do the same to rows of interleaved real and imaginary parts."""
    size, units = 2 * matrices.shape[-1], np.array([[[1, -1j]], [[1j, 1]]], matrices.dtype)
    return (matrices.mT[:, :, None, :, None] * units).real.reshape(-1, size, size)


def _pairs(vector: Array) -> Array:
    return np.stack([vector.real, vector.imag], -1)


def _moved(rows: Array, gather: Gather) -> Array:
    return gather(rows.reshape(-1, 2)).reshape(rows.shape)


def _vector_after(rows: Array, gather: Gather) -> Array:
    pairs = Gather(*map(tracer.unfolded, gather))(rows.reshape(-1, 2)).reshape(-1, 2)
    return pairs[:, 0] + pairs[:, 1] * 1j


def _where_met(condition: Array | None, then: Array, otherwise: Array) -> Array:
    if condition is None:
        return then
    return np.where(indices.matching(then.size, condition[0], condition[1]).reshape(then.shape), then, otherwise)


class _Sweep:
    """Steps, of which the last has no matrix, as a function of the vector and the others' real matrices."""

    def __init__(self, steps: Sequence[Step], nqubits: int, is_reversible: bool) -> None:
        self._moves = gathers.moves_of(steps, nqubits)
        self._nqubits, self._width, self._is_reversible = nqubits, len(steps[0].qubits), is_reversible
        self._times = _summed_product if is_small_product(nqubits, self._width) else np.matmul

    def __call__(self, vector: Array, weights: Array | None) -> Array:
        @tracer.custom_vjp
        def sweep(vector: Array, weights: Array | None) -> Array:
            return self._forward(vector, weights, False)[0]

        def keep_states(vector: Array, weights: Array | None) -> Any:
            final, stored = self._forward(vector, weights, not self._is_reversible)
            return final, (final if self._is_reversible else None, stored, weights)

        sweep.defvjp(keep_states, self._backward)
        return sweep(vector, weights)

    def _conditions(self, places: Array) -> Array | None:
        return places.astype(indices.index_dtype(2 << self._nqubits)) if places.any() else None

    def _forward(self, vector: Array, weights: Array | None, keeps_states: bool) -> tuple[Array, Array | None]:
        def apply_step(rows: Array, step: Any) -> Any:
            matrix, gather, condition = step
            rows = _moved(rows, gather)
            return _where_met(condition, self._times(rows, matrix), rows), rows if keeps_states else None

        rows, stored, gather = _pairs(vector), None, gathers.gather_of(self._moves.forward)
        if weights is not None:
            steps = weights, gather.of(slice(-1)), self._conditions(self._moves.conditions[:-1])
            rows, stored = tracer.scan(apply_step, rows.reshape(-1, weights.shape[-1]), steps)
        return _vector_after(rows, gather.of(-1)), stored

    def _backward(self, saved: Any, change: Array) -> Any:
        """The state goes back transposed. Then no product needs a transposed operand, which is up to 4 times slower."""

        def undo_step(carry: Any, step: Any) -> Any:
            (columns, later), (matrix, gather, condition, undoing, kept) = carry, step
            later = _moved(later, gather)
            if undoing is not None:
                columns = undoing[0](columns.ravel()).reshape(columns.shape)
                columns = _where_met(undoing[1], self._times(matrix, columns), columns)
            gradient = self._times(columns if kept is None else kept.T, _where_met(condition, later, 0))
            return (columns, _where_met(condition, self._times(later, matrix.T), later)), gradient

        final, stored, weights = saved
        rows, gradient, gather = _pairs(change), None, gathers.gather_of(self._moves.backward)
        if weights is not None:
            size, conditions, columns, undoing = weights.shape[-1], self._moves.conditions[:-1], None, None
            if final is not None:
                columns = _pairs(final).reshape(size, -1)
                undoing = (
                    gathers.gather_of(gathers.transposed_columns(self._moves.backward[:0:-1], self._width)[::-1]),
                    self._conditions(gathers.transposed_place(conditions, self._nqubits, self._width)),
                )
            steps = weights, gather.of(slice(1, None)), self._conditions(conditions), undoing, stored
            (_, rows), gradient = tracer.scan(undo_step, (columns, rows.reshape(-1, size)), steps, reverse=True)
        return _vector_after(rows, gather.of(0)), gradient


def _summed_product(a: Array, b: Array) -> Array:
    return np.sum(a[:, :, None] * b, 1)
