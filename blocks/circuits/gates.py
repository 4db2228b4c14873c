"""Gates, which are blocks that have a matrix, and those that are made from one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import matrices
from blocks.circuits.block import Block, Controls, Placed, Qubits
from blocks.circuits.composites import adjoint_name
from blocks.circuits.values import Array

# Loose enough for matrices that were written with twelve digits.
TOLERANCE = 1e-11


class Gate(Block):
    name: str

    def matrix(self, dtype: Any) -> Array:
        raise NotImplementedError

    @property
    def is_traced(self) -> bool:
        return False

    @property
    def is_unitary(self) -> bool:
        """Whether it is known to be, so that a gradient may undo it."""
        return False

    @property
    def is_real(self) -> bool:
        """Whether its matrix is known to be, at any angles."""
        return False

    @property
    def bases(self) -> tuple[str, ...]:
        """For each qubit, a Pauli matrix that the gate is known to commute with there, or "" for none."""
        return ("",) * self.nqubits


class ConstantGate(Gate, tracer.Static):
    """A gate with a fixed matrix. Two with equal matrices are equal."""

    elements: Array
    _hash: int

    def __init__(self, name: str, elements: Any) -> None:
        elements = np.array(elements, complex) + 0  # no negative zeros
        elements.flags.writeable = False
        self._set(name=name, elements=elements, nqubits=qubits_of(elements), _hash=hash(elements.tobytes()))

    def matrix(self, dtype: Any) -> Array:
        return self.elements.astype(dtype)

    @functools.cached_property
    def is_unitary(self) -> bool:
        return is_unitary_matrix(self.elements)

    @property
    def is_real(self) -> bool:
        return not self.elements.imag.any()

    @functools.cached_property
    def bases(self) -> tuple[str, ...]:
        def commutes(letter: str, qubit: int) -> bool:
            other = matrices.word_matrix("I" * qubit + letter + "I" * (self.nqubits - qubit - 1))
            return np.array_equal(other @ self.elements, self.elements @ other)

        letters = "ZXY" if self.nqubits <= 6 else ""
        return tuple(next((letter for letter in letters if commutes(letter, q)), "") for q in range(self.nqubits))

    def label(self) -> str:
        return self.name

    def adjoint(self) -> ConstantGate:
        return self._adjoint

    @functools.cached_property
    def _adjoint(self) -> ConstantGate:
        other = ConstantGate(adjoint_name(self.name), self.elements.conj().T)
        return self if other == self else other

    def conjugate(self) -> ConstantGate:
        return self if self.is_real else ConstantGate(f"{self.name}*", self.elements.conj())

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, ConstantGate) and self._hash == other._hash
        return self is other or (is_alike and np.array_equal(self.elements, other.elements))  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return self._hash


class TracedMatrix(Gate):
    """A gate whose matrix is only known at run time."""

    elements: Array

    def __init__(self, name: str, elements: Array) -> None:
        self._set(name=name, elements=elements.copy(), nqubits=qubits_of(elements))

    @property
    def is_traced(self) -> bool:
        """Not once a compiled function has returned it."""
        return tracer.is_traced(self.elements)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed] | None:
        qubits_of(self.elements)
        return None if self.is_traced else [Placed(ConstantGate(self.name, self.elements), qubits, controls)]

    def matrix(self, dtype: Any) -> Array:
        return self.elements.astype(dtype)

    def label(self) -> str:
        return f"{self.name}(traced)" if self.is_traced else self.name

    def adjoint(self) -> Block:
        return matblock(self.elements.conj().T)

    def conjugate(self) -> Block:
        return matblock(self.elements.conj())


def qubits_of(matrix: Array) -> int:
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or len(matrix) < 2 or len(matrix).bit_count() != 1:
        raise ValueError(
            f"a gate's matrix must be square, with a side of 2, 4, 8 and so on, not of shape {matrix.shape}"
        )
    return len(matrix).bit_length() - 1


def is_close(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= TOLERANCE * max(1, np.abs(b).max()))


def is_unitary_matrix(matrix: Array) -> bool:
    return is_close(matrix @ matrix.conj().T, np.eye(len(matrix)))


def matblock(matrix: Any, name: str = "matblock") -> Gate:
    """The gate with this matrix, which may be traced and need not be unitary."""
    if isinstance(matrix, Block):
        raise TypeError("matblock takes a matrix, and this is a block already")
    matrix = matrices.stacked(matrix)
    return (TracedMatrix if tracer.is_traced(matrix) else ConstantGate)(str(name), matrix)
