"""Applying the steps to the whole state, and undoing them for the gradient.

The state is held as real pairs, since XLA's real matrix product is the faster. Each step gathers its qubits into the
low bits of the index, through its CNOTs, and multiplies. Only matrices that are not unitary need states stored.
A state that is split over devices has a first axis for them.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Array
from blocks.engine import gathers, indices, products
from blocks.engine.gathers import Gather, Moves
from blocks.engine.planner import Plan, is_small_product

# Steps that can be undone get a loop of their own, between others, once storing their states would take this much.
_MOST_STORED_BYTES = 1 << 25


def run(plan: Plan, vector: Array) -> Array:
    nqubits, width = len(vector).bit_length() - 1, len(plan.steps[0].qubits)
    moves = gathers.moves_of(plan.steps, nqubits, plan.far)
    if not plan.products:
        return _Sweep(moves, plan.far, width, True)(vector, None)
    weights = _real_form(products.multiply_out(plan.products, vector.dtype))
    indices.limit_batch(max(weights.nbytes, 4 * vector.nbytes), is_small_product(nqubits, width))
    for part, is_reversible in _stretches(plan.products, vector.nbytes):
        vector = _Sweep(moves.of(part), plan.far, width, is_reversible)(vector, weights[part])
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


def _where_met(condition: Array | None, then: Array, otherwise: Array) -> Array:
    if condition is None:
        return then
    return np.where(indices.matching(then.size, condition[0], condition[1]).reshape(then.shape), then, otherwise)


def _summed_product(a: Array, b: Array) -> Array:
    return np.sum(a[..., None] * b[..., None, :, :], -2)


class _Sweep:
    """Steps, of which the last has no matrix, as a function of the vector and the others' real matrices."""

    def __init__(self, moves: Moves, far: int, width: int, is_reversible: bool) -> None:
        self._moves, self._width, self._is_reversible = moves, width, is_reversible
        self._devices, self._local = (1 << far,) if far else (), moves.forward.shape[1]
        self._index_dtype = indices.index_dtype(2 << self._local + far)
        self._times = _summed_product if is_small_product(self._local + far, width) else np.matmul

    def __call__(self, vector: Array, weights: Array | None) -> Array:
        @tracer.custom_vjp
        def sweep(vector: Array, weights: Array | None) -> Array:
            return self._forward(vector, weights, False)[0]

        def keep_states(vector: Array, weights: Array | None) -> Any:
            final, stored = self._forward(vector, weights, not self._is_reversible)
            return final, (final if self._is_reversible else None, stored, weights)

        sweep.defvjp(keep_states, self._backward)
        return sweep(vector, weights)

    def _forward(self, vector: Array, weights: Array | None, keeps_states: bool) -> tuple[Array, Array | None]:
        def apply_step(rows: Array, step: Any) -> Any:
            matrix, gather, is_exchange, condition = step
            rows = self._either(is_exchange, lambda exchanged: self._moved(exchanged(rows), gather))
            return _where_met(condition, self._times(rows, matrix), rows), rows if keeps_states else None

        moves, stored = self._moves, None
        rows, gather = self._pairs(vector, (-1, 2 << self._width)), gathers.gather_of(moves.forward)
        if weights is not None:
            steps = (
                weights,
                gather.of(slice(-1)),
                _if_any(moves.exchanges[:-1]),
                self._conditions(moves.conditions[:-1]),
            )
            rows, stored = tracer.scan(apply_step, rows, steps)
        rows = self._exchanged(rows) if moves.exchanges[-1] else rows
        return _vector(self._moved(rows, _unfolded(gather.of(-1)))), stored

    def _backward(self, saved: Any, change: Array) -> Any:
        """The state goes back transposed. Then no product needs a transposed operand, which is up to 4 times slower."""

        def undo_step(carry: Any, step: Any) -> Any:
            (columns, later), (matrix, gather, is_exchange, condition, undoing, kept) = carry, step
            later = self._either(is_exchange, lambda exchanged: exchanged(self._moved(later, gather)))
            if undoing is not None:
                columns = self._either(
                    is_exchange, lambda exchanged: exchanged(self._moved(columns, undoing[0], ()), 2 << self._width)
                )
                columns = _where_met(undoing[1], self._times(matrix, columns), columns)
            gradient = self._times(columns if kept is None else kept.mT, _where_met(condition, later, 0))
            return (columns, _where_met(condition, self._times(later, matrix.T), later)), gradient

        (final, stored, weights), moves, size, gradient = saved, self._moves, 2 << self._width, None
        rows, gather = self._pairs(change, (-1, size)), gathers.gather_of(moves.backward)
        if weights is not None:
            conditions, columns, undoing = moves.conditions[:-1], None, None
            if final is not None:
                columns = self._pairs(final, (size, -1))
                undoing = (
                    gathers.gather_of(gathers.transposed_columns(moves.backward[:0:-1], self._width)[::-1]),
                    self._conditions(gathers.transposed_place(conditions, self._local, self._width)),
                )
            steps = weights, gather.of(slice(1, None)), _if_any(moves.exchanges[1:]), self._conditions(conditions)
            (_, rows), gradient = tracer.scan(undo_step, (columns, rows), (*steps, undoing, stored), reverse=True)
            gradient = gradient.sum(1) if self._devices else gradient
        rows = self._moved(rows, _unfolded(gather.of(0)))
        return _vector(self._exchanged(rows) if moves.exchanges[0] else rows), gradient

    def _conditions(self, places: Array) -> Array | None:
        return _if_any(places.astype(self._index_dtype))

    def _pairs(self, vector: Array, shape: tuple[int, int]) -> Array:
        pairs = np.stack([vector.real, vector.imag], -1).reshape(*self._devices, *shape)
        return tracer.split(pairs) if self._devices else pairs

    def _moved(self, array: Array, gather: Gather, unit: tuple[int, ...] = (2,)) -> Array:
        return gather(array.reshape(*self._devices, -1, *unit), len(self._devices)).reshape(array.shape)

    def _exchanged(self, array: Array, rows_before: int = 1) -> Array:
        """With the far qubits in the place of the highest local ones."""
        return tracer.exchange(array.reshape(*self._devices, rows_before, *self._devices, -1), 2).reshape(array.shape)

    def _either(self, is_exchange: Array | None, function: Callable[[Any], Array]) -> Array:
        """`function` of `_exchanged`, or of a function that does nothing."""
        without = functools.partial(function, lambda array, *_: array)
        return (
            without() if is_exchange is None else tracer.cond(is_exchange, lambda: function(self._exchanged), without)
        )


def _if_any(table: Array) -> Array | None:
    return table if table.any() else None


def _unfolded(gather: Gather) -> Gather:
    return Gather(*map(tracer.unfolded, gather))


def _vector(pairs: Array) -> Array:
    pairs = pairs.reshape(-1, 2)
    return pairs[:, 0] + pairs[:, 1] * 1j
