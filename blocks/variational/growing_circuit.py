"""The energy of rotations that are run-time data, so that one program serves a circuit as it grows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.methods import subspace

_SHORTEST_TABLES = 64


class GrowingCircuit:
    """Moves exp(θA) on the vector `start`, under a sparse Hamiltonian. A is anti-Hermitian, with one element a row.

    The tables have spare rows, which the loops do not visit. They double when they are full, which compiles again.
    """

    def __init__(self, hamiltonian: Any, start: Array, device: Any) -> None:
        stored = hamiltonian.tocoo()
        columns, elements = subspace.by_rows(len(start), stored.row, stored.col.astype(np.uint32), stored.data)
        self._start, self._device, self._program = start, device, tracer.jit(_sweep, device=device)
        self._problem = tracer.to_device((start, columns, elements), device)

    def set_moves(self, moves: Sequence[tuple[Array, Array, Array]]) -> None:
        """Each is the rows, columns and values of its A."""
        self._length = max(_SHORTEST_TABLES, 1 << (len(moves) - 1).bit_length())
        shape = self._length, len(self._start)
        partners, elements = np.zeros(shape, np.uint32), np.zeros(shape, self._start.dtype)
        for number, (rows, columns, values) in enumerate(moves):
            partners[number, rows], elements[number, rows] = columns, values
        rates = abs(elements)
        units, top = elements / np.where(rates, rates, 1), rates.max(1, keepdims=True)
        # Most moves turn all their pairs alike, and then need one cosine and not one for each amplitude.
        is_even = np.all((rates == 0) | (rates > top * (1 - 1e-14)))
        self._tables = tracer.to_device((partners, units, top if is_even else rates), self._device)

    def __call__(self, angles: Array) -> tuple[float, Array, Array, Array]:
        """The energy, its gradient, ψ and Hψ."""
        padded = np.concatenate([angles, np.zeros(self._length - len(angles))])
        energy, slopes, *vectors = self._program(padded, np.int64(len(angles)), *self._tables, *self._problem)
        return float(np.asarray(energy)), np.asarray(slopes)[: len(angles)], vectors[0], vectors[1]


def _sweep(
    angles: Array,
    count: Array,
    partners: Array,
    units: Array,
    rates: Array,
    start: Array,
    columns: Array,
    elements: Array,
) -> Any:
    cosines, sines = np.cos(angles[:, None] * rates), np.sin(angles[:, None] * rates)

    def turn(vector: Array, move: Array, sign: int) -> tuple[Array, Array]:
        """The vector after the move or its inverse, and A times it before."""
        partner, unit, rate, cosine, sine = (
            np.take(table, move, 0, mode="clip") for table in (partners, units, rates, cosines, sines)
        )
        paired = unit * np.take(vector, partner, mode="clip")
        return np.where(unit != 0, cosine, 1) * vector + sign * sine * paired, rate * paired

    def undo(step: Array, carry: Any) -> Any:
        move = count - 1 - step
        (state, change), (image, _) = (turn(vector, move, -1) for vector in carry[:2])
        slope = 2 * np.sum(np.conj(carry[1]) * change).real
        return state, image, np.where(np.arange(len(angles)) == move, slope, carry[2])

    state = tracer.fori_loop(0, count, lambda move, vector: turn(vector, move, 1)[0], start)
    image = subspace.times(elements, columns, state)
    slopes = tracer.fori_loop(0, count, undo, (state, image, np.zeros_like(angles)))[2]
    return np.sum(np.conj(state) * image).real, slopes, state, image
