"""The one definition of each parametrised gate's matrix.

Each takes one angle or a vector of them. In a trace it is an outlined function, named by its gate and its dtypes.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Array

PAULI_MATRICES = {
    "I": np.eye(2),
    "X": np.array([[0.0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1.0, -1]),
}


def gate_matrix(function: Callable[..., Array]) -> Callable[..., Array]:
    """Outline `function(angle, dtype, ...)` for traced angles. With plain ones, NumPy works it out at once."""

    def name(angle: Array, dtype: Any, *others: Any) -> str:
        return f"{function.__name__}_{angle.dtype}_{dtype}"

    @functools.wraps(function)
    def in_precision(angle: Array, dtype: Any, *others: Any) -> Array:
        return function(angle.astype(np.finfo(dtype).dtype, copy=False), dtype, *others)

    outlined = tracer.outline(in_precision, name=name)

    @functools.wraps(function)
    def matrix(angle: Array, dtype: Any, *others: Any) -> Array:
        if not tracer.is_traced(angle):
            return in_precision(np.asarray(angle), dtype, *others)
        # A Python float and a NumPy one would be two signatures.
        return outlined(angle.astype(angle.dtype, copy=False), np.dtype(dtype), *others)

    return matrix


def _times(numbers: Array, matrix: Array, dtype: Any) -> Array:
    if matrix.ndim > 2:  # one matrix for each number
        return numbers[:, None, None] * matrix
    return np.multiply.outer(numbers, matrix.astype(dtype, copy=False))


def _rotation(angle: Array, dtype: Any, minus_i_generator: Array) -> Array:
    half = angle / 2
    identity = np.eye(minus_i_generator.shape[-1])
    return _times(np.cos(half), identity, dtype) + _times(np.sin(half), minus_i_generator, dtype)


@gate_matrix
def rx(angle: Array, dtype: Any) -> Array:
    return _rotation(angle, dtype, -1j * PAULI_MATRICES["X"])


@gate_matrix
def ry(angle: Array, dtype: Any) -> Array:
    return _rotation(angle, dtype, -1j * PAULI_MATRICES["Y"])


@gate_matrix
def rz(angle: Array, dtype: Any) -> Array:
    return _rotation(angle, dtype, -1j * PAULI_MATRICES["Z"])


@gate_matrix
def rot(angle: Array, dtype: Any, generator: Array) -> Array:
    return _rotation(angle, dtype, -1j * generator)


@gate_matrix
def shift(angle: Array, dtype: Any) -> Array:
    return _times(np.exp(1j * angle), np.diag([0, 1]), dtype) + np.diag([1, 0]).astype(dtype)


@gate_matrix
def phase(angle: Array, dtype: Any) -> Array:
    return _times(np.exp(1j * angle), np.eye(2), dtype)


@functools.lru_cache(1024)
def word_matrix(word: str) -> Array:
    """The matrix of a Pauli word, whose first letter is on the low qubit."""
    matrix = functools.reduce(np.kron, [PAULI_MATRICES[letter] for letter in reversed(word)]).astype(complex)
    matrix.flags.writeable = False
    return matrix


def controlled(matrices: Array, values: tuple[int, ...]) -> Array:
    """Matrices that act if the controls, which are the qubits above theirs, have these values."""
    if not values:
        return matrices
    size, count = matrices.shape[-1], 1 << len(values)
    chosen = np.arange(count) == sum(value << place for place, value in enumerate(values))
    acting = np.diag(chosen)[:, None, :, None] * matrices[..., None, :, None, :]
    idle = np.diag(np.repeat(~chosen, size))
    return acting.reshape(*matrices.shape[:-2], count * size, count * size) + idle
