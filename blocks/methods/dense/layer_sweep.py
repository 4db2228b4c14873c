"""Applying layers of Ry and phases in one loop, and undoing them for the gradient.

The qubits are taken in groups, from the highest down. Each product with a group's real matrix moves that group from the
top of the index to the bottom. So after the last group the qubits are in order again, and the bit that tells real from
imaginary has risen from the bottom to the top. The phases put it back.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.dense import phases
from blocks.methods.target import Target, targeting


class LayerTables(NamedTuple):
    """The numbers of all the layers are `fixed`, with `rates * angles` added at `places`.

    Those of one layer are its quadratic form, and then the angle of each qubit's Ry.
    """

    used: Array | None  # the count of layers, if `fixed` has room for more
    fixed: Array
    places: Array
    rates: Array
    angles: Array | None


def after_layers(target: Target, start: Array, nqubits: int, dtype: Any, tables: LayerTables) -> Array:
    """`start` is a vector, or the index of a basis state."""
    numbers, size = tracer.unfolded(tables.fixed), nqubits + 1
    if tables.angles is not None:
        numbers = tracer.added_at(numbers, tables.places, tables.rates * tables.angles)
    numbers = numbers.reshape(-1, size * size + nqubits)
    forms = numbers[:, : size * size].reshape(-1, size, size)
    with targeting(target):
        vector = state_indices.vector_of(start, 1 << nqubits, dtype)
        sweep = _Sweep(nqubits, target.layer_width, np.finfo(dtype).dtype, tables.used)
        pairs = sweep(np.stack([vector.real, vector.imag], -1), (forms + forms.mT) / 2, numbers[:, size * size :])
    return pairs[:, 0] + 1j * pairs[:, 1]


class _Sweep:
    def __init__(self, nqubits: int, width: int, real: Any, used: Array | None) -> None:
        groups = np.array_split(np.arange(nqubits), math.ceil(nqubits / width))[::-1]
        self._nqubits, self._real, self._used = nqubits, real, used
        self._widths = [len(group) for group in groups]
        # Each group's qubits, filled up with one more that stands for an angle of 0.
        self._qubits = np.array([[*group, *[nqubits] * (max(self._widths) - len(group))] for group in groups])

    def __call__(self, pairs: Array, forms: Array, angles: Array) -> Array:
        sweep = tracer.custom_vjp(lambda *args: self._forward(*args)[0])
        sweep.defvjp(self._forward, self._backward)
        return sweep(pairs, forms, angles)

    def _forward(self, pairs: Array, forms: Array, angles: Array) -> Any:
        def apply_layer(pairs: Array, layer: Any) -> Any:
            form, turns = layer
            matrices, tables = _matrices(turns).astype(self._real), phases.tables_of(form).astype(self._complex)
            for matrix in self._cut(matrices):
                pairs = pairs.reshape(len(matrix), -1).T @ matrix
            cosines, sines = _cosines_and_sines(tables, self._nqubits)
            real, imaginary = pairs.reshape(2, -1)
            return _turned(real, imaginary, cosines, sines, 1), (matrices, tables)

        halves = np.take(np.pad(angles, [(0, 0), (0, 1)]), self._qubits, 1) / 2
        turns = np.stack([np.cos(halves), np.sin(halves)], 1)
        final, kept = tracer.scan(apply_layer, pairs, (forms, turns), count=self._used)
        return final, (final, kept)

    def _backward(self, saved: Any, change: Array) -> Any:
        def undo_layer(both: Any, kept: Any) -> Any:
            form = phases.gradient(self._nqubits, *both).astype(float)
            cosines, sines = _cosines_and_sines(kept[1], self._nqubits)
            state, change = (_turned(pairs[:, 0], pairs[:, 1], cosines, -sines, 0) for pairs in both)
            slopes = []
            for matrix in self._cut(kept[0])[::-1]:
                state, later = matrix @ state.reshape(-1, len(matrix)).T, change.reshape(-1, len(matrix))
                change = matrix @ later.T
                slopes.append(_generators(len(matrix)).astype(self._real) @ (matrix.T @ (state @ later)).ravel())
            return (state.reshape(-1, 2), change.reshape(-1, 2)), (form, np.concatenate(slopes).astype(float))

        final, kept = saved
        (_, change), gradients = tracer.scan(undo_layer, (final, change), kept, reverse=True, count=self._used)
        return change, *gradients

    @property
    def _complex(self) -> Any:
        return np.result_type(self._real, 1j)

    def _cut(self, matrices: Array) -> list[Array]:
        """Each group's matrix, without the qubits that only fill it up."""
        return [matrix[: 1 << width, : 1 << width] for matrix, width in zip(matrices, self._widths)]


@tracer.outline(inline="never")
def _cosines_and_sines(tables: Array, nqubits: int) -> tuple[Array, Array]:
    first, second, third = phases.factors_in(tables, nqubits)
    product = first * second * third
    return product.real.flatten(), product.imag.flatten()


def _turned(real: Array, imaginary: Array, cosines: Array, sines: Array, axis: int) -> Array:
    """The amplitudes times their phases, with the two parts along `axis`. XLA would not vectorise `np.stack`."""
    parts = real * cosines - imaginary * sines, real * sines + imaginary * cosines
    return np.where(np.expand_dims([True, False], 1 - axis), *(np.expand_dims(part, axis) for part in parts))


@tracer.outline(inline="never")
def _matrices(turns: Array) -> Array:
    """The transposed Kronecker product of each group's Ry, from the cosines and sines by group and qubit."""
    index, (cosines, sines) = np.arange(1 << turns.shape[-1]), turns[..., None, None]
    factors = []
    for place in range(turns.shape[-1]):
        change = (index >> place & 1) - (index[:, None] >> place & 1)  # of the qubit's bit, from row to column
        factors.append(cosines[:, place] * (change == 0).astype(float) + sines[:, place] * change.astype(float))
    return math.prod(factors)


@functools.cache
def _generators(size: int) -> Array:
    """For each qubit of a group, the flat matrix that a transposed Ry there is multiplied by for its derivative."""
    index = np.arange(size)
    bits = 1 << np.arange(size.bit_length() - 1)[:, None, None]
    return np.where(index[:, None] ^ index == bits, np.where(index & bits, 0.5, -0.5), 0).reshape(len(bits), -1)
