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
from blocks.methods.dense import gathers, phases, tiles
from blocks.methods.dense.costs import is_small_product
from blocks.methods.dense.gathers import Gather, Routing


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


class Sweep:
    """Steps, of which the last has no matrix, as a function of the vector and the others' weights."""

    def __init__(self, routing: Routing, far: int, width: int, dtype: Any, is_reversible: bool) -> None:
        self._routing, self._width, self._is_reversible = routing, width, is_reversible
        self._devices, self._local = (1 << far,) if far else (), routing.forward.shape[1]
        self._parts = 2 if dtype.kind == "c" else 1
        self._row = self._parts << width
        self._tiles = () if far else tiles.leading_shape(self._local, width, dtype)
        self._index_dtype = state_indices.index_dtype(2 << self._local + far)
        self._times = _summed_product if is_small_product(self._local + far, width) else np.matmul

    def __call__(self, vector: Array, weights: Weights | None) -> Array:
        @tracer.custom_vjp
        def sweep(vector: Array, weights: Weights | None) -> Array:
            return self._forward(vector, weights, False)[0]

        def keep_states(vector: Array, weights: Weights | None) -> Any:
            final, stored = self._forward(vector, weights, not self._is_reversible)
            return final, (final if self._is_reversible else None, stored, weights)

        sweep.defvjp(keep_states, self._backward)
        return sweep(vector, weights)

    def _forward(self, vector: Array, weights: Weights | None, keeps_states: bool) -> tuple[Array, Array | None]:
        def apply_step(rows: Array, step: Any) -> Any:
            (matrix, form), gather, is_exchange, condition, has_phases = step
            rows = self._either(is_exchange, lambda exchanged: self._moved(exchanged(rows), gather))
            after = _choose(
                has_phases,
                lambda: phases.turned(rows, phases.factors_of(form)),
                lambda: _where_met(condition, self._times(rows, matrix), rows),
            )
            return after, rows if keeps_states else None

        routing, stored = self._routing, None
        rows, gather = self._elements(vector, (-1, self._row)), gathers.gather_of(routing.forward)
        if weights is not None:
            tables = routing.exchanges, self._conditions(), routing.has_phases
            steps = weights, gather.of(slice(-1)), *(_if_any(table[:-1]) for table in tables)
            rows, stored = tracer.scan(apply_step, rows, steps)
        rows = self._exchanged(rows) if routing.exchanges[-1] else rows
        return self._vector(self._moved(rows, _unfolded(gather.of(-1)))), stored

    def _backward(self, saved: Any, change: Array) -> Any:
        """The state goes back transposed. Then no product needs a transposed operand, which is up to 4 times slower."""
        (final, stored, weights), routing, gradient = saved, self._routing, None
        rows, gather = self._elements(change, (-1, self._row)), gathers.gather_of(routing.backward)
        if weights is not None:
            conditions, columns, undoing = self._conditions()[:-1], None, None
            if final is not None:
                columns = self._elements(final, (*self._tiles, self._row, -1))
                bits = [size.bit_length() - 1 for size in (self._row * columns.shape[-1], self._row)]
                places = gathers.transposed_place(conditions, *bits)
                undoing = gathers.gather_of(gathers.undoing_columns(routing, self._parts, *bits)), _if_any(places)
            tables = map(_if_any, (routing.exchanges[1:], conditions, routing.has_phases[:-1]))
            steps = weights, gather.of(slice(1, None)), *tables, undoing, stored
            (_, rows), gradient = tracer.scan(self._undo_step, (columns, rows), steps, reverse=True)
            gradient = gradient._replace(matrix=gradient.matrix.sum(1)) if self._devices else gradient
        rows = self._moved(rows, _unfolded(gather.of(0)))
        return self._vector(self._exchanged(rows) if routing.exchanges[0] else rows), gradient

    def _undo_step(self, carry: Any, step: Any) -> Any:
        (columns, later), ((matrix, form), gather, is_exchange, condition, has_phases, undoing, kept) = carry, step
        later = self._either(is_exchange, lambda exchanged: exchanged(self._moved(later, gather)))
        if undoing is not None:
            columns = self._either(
                is_exchange, lambda exchanged: exchanged(self._moved(columns, undoing[0], False), self._row)
            )

        def undo_matrix() -> Any:
            is_tiled = self._tiles and kept is None
            undo, contract = (tiles.matrix_times, tiles.times_rows) if is_tiled else (self._times, self._times)
            before: Array = None if undoing is None else _where_met(undoing[1], undo(matrix, columns), columns)
            gradient = contract(before if kept is None else kept.mT, _where_met(condition, later, 0))
            earlier = _where_met(condition, self._times(later, matrix.T), later)
            return (before, earlier), Weights(gradient, None if form is None else np.zeros_like(form))

        def undo_phases() -> Any:
            factors = phases.factors_of(-form)
            before, earlier = phases.turned(columns, factors) if kept is None else kept, phases.turned(later, factors)
            gradient = Weights(np.zeros_like(matrix), phases.gradient(form, before, earlier))
            return (before if kept is None else None, earlier), gradient

        return _choose(has_phases, undo_phases, undo_matrix)

    def _conditions(self) -> Array:
        return (self._parts * self._routing.conditions).astype(self._index_dtype)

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


def _if_any(table: Array) -> Array | None:
    return table if table.any() else None


def _unfolded(gather: Gather) -> Gather:
    return Gather(*map(tracer.unfolded, gather))
