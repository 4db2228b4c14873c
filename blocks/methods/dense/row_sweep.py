"""Applying rows of gates in one loop, and undoing them for the gradient.

The array has an axis for the sequences of rows, one for the basis states, and one for columns, which all turn alike.
So the same loop takes a small state through a circuit, or identity matrices to the matrices of many steps.
"""

from typing import Any

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.methods.dense.rows import RowTables


def after_rows(array: Array, tables: RowTables) -> Array:
    real = np.finfo(array.dtype).dtype

    def by_turn(angles: Array) -> Any:
        return tables.masks, tables.factors, np.cos(angles).astype(real), np.sin(angles).astype(real) + tables.biases

    def forward(array: Array, angles: Array) -> Any:
        turns = by_turn(angles)
        final = tracer.scan(
            lambda array, turn: (_turned(array, turn, False)[0], None), array, turns, count=tables.used
        )[0]
        return final, (final, turns)

    def undo(both: Array, turn: Any) -> Any:
        """The state and its cotangent go back side by side, as the two halves of the columns."""
        earlier, generated = _turned(both, turn, True)
        change, image = both[..., array.shape[-1] :], generated[..., : array.shape[-1]]
        return earlier, -np.sum((change.real * image.real + change.imag * image.imag).reshape(len(both), -1), 1)

    def backward(saved: Any, change: Array) -> Any:
        final, turns = saved
        both, slopes = tracer.scan(undo, np.concatenate([final, change], -1), turns, count=tables.used, reverse=True)
        return both[..., array.shape[-1] :], slopes.astype(float)

    sweep = tracer.custom_vjp(lambda array, angles: forward(array, angles)[0])
    sweep.defvjp(forward, backward)
    return sweep(array, tables.angles.reshape(tables.rates.shape) * tables.rates)


def _turned(array: Array, turn: Any, is_undone: bool) -> Any:
    """The array after one row of each sequence or its inverse, and the part from the partners without its sine."""
    (_, size, columns), (masks, factors, cosine, sine) = array.shape, turn
    own, other, partners = _coefficients(masks, factors, cosine, size, is_undone)
    paired = other[..., None] * np.take(array.reshape(-1, columns), partners, 0, mode="clip")
    scaled = paired.real * sine[:, None, None] + 1j * (paired.imag * sine[:, None, None])
    return own[..., None] * array + scaled, paired


@tracer.outline(inline="never")  # or XLA would work them out again for each column
def _coefficients(masks: Array, factors: Array, cosine: Array, size: int, is_undone: bool) -> Any:
    """For each sequence and basis state: its own factor, its partner's, and that partner's place in the array."""
    flips, signs, controls, values = (masks[:, place, None] for place in range(4))
    index = np.arange(size, dtype=np.uint32)
    is_odd, is_acted_on = np.bitwise_count(index & signs) & 1 == 1, index & controls == values
    own, other = (np.where(is_odd, factors[:, k + 1, None], factors[:, k, None]) for k in (0, 4 if is_undone else 2))
    own = (np.conj(own) if is_undone else own) * cosine[:, None]
    starts = size * np.arange(len(masks), dtype=np.uint32)[:, None]
    return np.where(is_acted_on, own, 1), np.where(is_acted_on, other, 0), starts + (index ^ flips)
