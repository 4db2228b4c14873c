"""Applying the steps to the whole state, and undoing them for the gradient.

A complex state is held as real pairs, since XLA's real matrix product is the faster. Each step gathers its qubits into
the low bits of the index, through its CNOTs, and multiplies. Only matrices that are not unitary need states stored.
A state that is split over devices has a first axis for them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.dense import phases, tiles
from blocks.methods.dense.costs import is_small_product
from blocks.methods.dense.gathers import Gather
from blocks.methods.dense.sweep_tables import SweepTables


class Weights(NamedTuple):
    """What the steps multiply by, or one step does."""

    matrix: Array
    form: Array  # None if no step has phases


def _where_met(condition: Array | None, then: Array, otherwise: Array) -> Array:
    if condition is None:
        return then
    return np.where(state_indices.matching(then.size, condition[0], condition[1]).reshape(then.shape), then, otherwise)


def _summed_product(a: Array, b: Array) -> Array:
    return np.sum(a[..., None] * b[..., None, :, :], -2)


def real_form(matrices: Array) -> Array:
    """The real matrices that do the same to rows of interleaved real and imaginary parts."""
    if matrices.dtype.kind != "c":
        return matrices.mT
    real, imaginary, size = matrices.mT.real, matrices.mT.imag, 2 * matrices.shape[-1]
    return np.stack([np.stack([real, imaginary], -1), np.stack([-imaginary, real], -1)], 2).reshape(-1, size, size)


class Sweep:
    """Some steps, as a function of the vector and of their weights. The tables may be traced."""

    def __init__(self, tables: SweepTables) -> None:
        self._tables, self._layout = tables, (layout := tables.layout)
        self._devices, self._parts, self._row = (1 << layout.far,) if layout.far else (), layout.parts, layout.row
        self._times = _summed_product if is_small_product(layout.local + layout.far, layout.width) else np.matmul

    def __call__(self, vector: Array, weights: Weights | None) -> Array:
        """Without weights there are no steps, and only the last gather is made."""
        is_reversible = self._layout.is_reversible

        @tracer.custom_vjp
        def sweep(vector: Array, weights: Weights | None) -> Array:
            return self._forward(vector, weights, False)[0]

        def keep_states(vector: Array, weights: Weights | None) -> Any:
            final, stored = self._forward(vector, weights, not is_reversible)
            return final, (final if is_reversible else None, stored, weights)

        sweep.defvjp(keep_states, self._backward)
        return sweep(vector, weights)

    def _forward(self, vector: Array, weights: Weights | None, keeps_states: bool) -> tuple[Array, Array | None]:
        def apply_step(rows: Array, step: Any) -> Any:
            (matrix, form), (gather, is_exchange, condition, has_phases) = step
            rows = self._either(is_exchange, lambda exchanged: self._moved(exchanged(rows), gather))
            after = _choose(
                has_phases,
                lambda: phases.turned(rows, phases.factors_of(form)),
                lambda: _where_met(condition, self._times(rows, matrix), rows),
            )
            return after, rows if keeps_states else None

        tables, stored = self._tables, None
        rows = self._elements(vector, (-1, self._row))
        if weights is not None:
            rows, stored = tracer.scan(apply_step, rows, (weights, tables.forward), count=tables.used)
        rows = self._exchanged(rows) if self._layout.exchanges_at_ends[1] else rows
        return self._vector(self._moved(rows, _unfolded(tables.last))), stored

    def _backward(self, saved: Any, change: Array) -> Any:
        """The state goes back transposed. Then no product needs a transposed operand, which is up to 4 times slower."""
        (final, stored, weights), tables, gradient = saved, self._tables, None
        rows = self._elements(change, (-1, self._row))
        if weights is not None:
            columns = None if final is None else self._elements(final, (*self._layout.tiles, self._row, -1))
            steps = weights, tables.backward, tables.undoing, stored
            (_, rows), gradient = tracer.scan(self._undo_step, (columns, rows), steps, reverse=True, count=tables.used)
            gradient = gradient._replace(matrix=gradient.matrix.sum(1)) if self._devices else gradient
        rows = self._moved(rows, _unfolded(tables.first))
        return self._vector(self._exchanged(rows) if self._layout.exchanges_at_ends[0] else rows), gradient

    def _undo_step(self, carry: Any, step: Any) -> Any:
        (columns, later), ((matrix, form), (gather, is_exchange, condition, has_phases), undoing, kept) = carry, step
        later = self._either(is_exchange, lambda exchanged: exchanged(self._moved(later, gather)))
        if undoing is not None:
            columns = self._either(
                is_exchange, lambda exchanged: exchanged(self._moved(columns, undoing[0], False), self._row)
            )

        def undo_matrix() -> Any:
            is_tiled = self._layout.tiles and kept is None
            undo, contract = (tiles.matrix_times, tiles.times_rows) if is_tiled else (self._times, self._times)
            before: Array = None if undoing is None else _where_met(undoing[1], undo(matrix, columns), columns)
            gradient = contract(before if kept is None else kept.mT, _where_met(condition, later, 0))
            earlier = _where_met(condition, self._times(later, matrix.T), later)
            return (before, earlier), Weights(gradient, None if form is None else np.zeros_like(form))

        def undo_phases() -> Any:
            factors = phases.factors_of(-form)
            before, earlier = phases.turned(columns, factors) if kept is None else kept, phases.turned(later, factors)
            gradient = Weights(np.zeros_like(matrix), phases.gradient(len(form) - 1, before, earlier))
            return (before if kept is None else None, earlier), gradient

        return _choose(has_phases, undo_phases, undo_matrix)

    def _elements(self, vector: Array, shape: tuple[int, ...]) -> Array:
        elements = np.stack([vector.real, vector.imag], -1) if self._parts == 2 else vector
        elements = elements.reshape(*self._devices, *shape)
        return tracer.split(elements) if self._devices else elements

    def _vector(self, elements: Array) -> Array:
        parts = elements.reshape(-1, self._parts)
        return parts[:, 0] + parts[:, 1] * 1j if self._parts == 2 else elements.ravel()

    def _moved(self, array: Array, gather: Gather, by_amplitude: bool = True) -> Array:
        unit = (2,) if by_amplitude and self._parts == 2 else ()
        return gather(array.reshape(*self._devices, -1, *unit), len(self._devices)).reshape(array.shape)

    def _exchanged(self, array: Array, rows_before: int = 1) -> Array:
        """With the far qubits in the place of the highest local ones."""
        return tracer.exchange(array.reshape(*self._devices, rows_before, *self._devices, -1), 2).reshape(array.shape)

    def _either(self, is_exchange: Array | None, function: Callable[[Any], Array]) -> Array:
        """`function` of `_exchanged`, or of a function that does nothing."""
        return _choose(is_exchange, lambda: function(self._exchanged), lambda: function(lambda array, *_: array))


def _choose(flag: Array | None, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """A flag that is set for no step is None, and costs nothing."""
    return otherwise() if flag is None else tracer.cond(flag, then, otherwise)


def _unfolded(gather: Gather) -> Gather:
    return Gather(*map(tracer.unfolded, gather))
