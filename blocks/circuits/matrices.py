"""The matrices of rotations, and of controlled gates.

Each takes one angle or a vector of them. In a trace it is an outlined function, named by its gate and its dtypes.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.values import Array

_LONGEST_CACHED = 6  # letters, for 64 KiB

PAULI_MATRICES = {
    "I": np.eye(2),
    "X": np.array([[0.0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1.0, -1]),
}


def gate_matrix(function: Callable[..., Array]) -> Callable[..., Array]:
    """Outline `function(dtype, *angles, *constants)` for traced angles. With plain ones, NumPy works it out at once.

    The result takes the angles as one tuple.
    """

    def in_precision(dtype: Any, angles: Sequence[Array], *constants: Array) -> Array:
        return function(dtype, *(angle.astype(np.finfo(dtype).dtype, copy=False) for angle in angles), *constants)

    def name(dtype: Any, angles: Sequence[Array], *constants: Array) -> str:
        return f"{function.__name__}_{np.result_type(*(angle.dtype for angle in angles))}_{dtype}"

    outlined = tracer.outline(in_precision, name=name)

    @functools.wraps(function)
    def matrix(dtype: Any, angles: Sequence[Array], *constants: Array) -> Array:
        # A Python float and a NumPy one would be two signatures.
        angles = tuple(a.astype(a.dtype, copy=False) if tracer.is_traced(a) else np.asarray(a)[()] for a in angles)
        return (outlined if any(map(tracer.is_traced, angles)) else in_precision)(np.dtype(dtype), angles, *constants)

    return matrix


def stacked(rows: Any) -> Array:
    """An array, or nested lists that may hold traced numbers, as an array."""
    return np.stack([stacked(row) for row in rows]) if isinstance(rows, list | tuple) else rows


def _times(numbers: Array, matrix: Array, dtype: Any) -> Array:
    if matrix.ndim > 2:  # one matrix for each number
        return numbers[:, None, None] * matrix
    return np.multiply.outer(numbers, matrix.astype(dtype, copy=False))


def _cosine_and_sine(angle: Array) -> tuple[Array, Array]:
    return np.cos(angle), np.sin(angle)


# As a call, or XLA would take them again for each element of each matrix.
_cosines_and_sines = tracer.outline(_cosine_and_sine, inline="never")


def _rotation(angle: Array, dtype: Any, minus_i_generator: Array) -> Array:
    cosine, sine = (_cosines_and_sines if tracer.is_traced(angle) and angle.ndim else _cosine_and_sine)(angle / 2)
    identity = np.eye(minus_i_generator.shape[-1])
    return _times(cosine, identity, dtype) + _times(sine, minus_i_generator, dtype)


@gate_matrix
def rx(dtype: Any, angle: Array) -> Array:
    return _rotation(angle, dtype, -1j * PAULI_MATRICES["X"])


@gate_matrix
def ry(dtype: Any, angle: Array) -> Array:
    return _rotation(angle, dtype, -1j * PAULI_MATRICES["Y"])


@gate_matrix
def rz(dtype: Any, angle: Array) -> Array:
    return _rotation(angle, dtype, -1j * PAULI_MATRICES["Z"])


@gate_matrix
def rot(dtype: Any, angle: Array, generator: Array) -> Array:
    return _rotation(angle, dtype, -1j * generator)


@gate_matrix
def shift(dtype: Any, angle: Array) -> Array:
    return _times(np.exp(1j * angle), np.diag([0, 1]), dtype) + np.diag([1, 0]).astype(dtype)


@gate_matrix
def phase(dtype: Any, angle: Array) -> Array:
    return _times(np.exp(1j * angle), np.eye(2), dtype)


@gate_matrix
def evolution(dtype: Any, angle: Array, spectrum: Array) -> Array:
    """exp(−iθG/2). `spectrum` is G's eigenvectors as columns, above a row of its eigenvalues."""
    vectors, values = spectrum[..., :-1, :], spectrum[..., -1:, :].real
    phases = np.exp(-0.5j * (np.reshape(angle, (*np.shape(angle), 1, 1)) * values))
    return np.sum((vectors * phases)[..., :, None, :] * np.conj(vectors)[..., None, :, :], -1).astype(dtype, copy=False)


def word_matrix(word: str) -> Array:
    """The matrix of a Pauli word, whose first letter is on the low qubit."""
    return (_word_matrix if len(word) <= _LONGEST_CACHED else _word_matrix.__wrapped__)(word)


@functools.lru_cache(256)
def _word_matrix(word: str) -> Array:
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
