"""The gates: blocks that are given by a matrix."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tracer
from blocks.circuits import matrices
from blocks.circuits.block import Array, Block, scalar, show

# Loose enough for matrices that were written with twelve digits.
TOLERANCE = 1e-11


class Gate(Block):
    def matrix(self, dtype: Any) -> Array:
        raise NotImplementedError

    @property
    def is_traced(self) -> bool:
        return False

    @property
    def is_unitary(self) -> bool:
        """Whether it is known to be, so that a gradient may undo it."""
        return True


class ConstantGate(Gate, tracer.Static):
    """A gate with a fixed matrix."""

    name: str
    elements: Array

    def __init__(self, name: str, elements: Any) -> None:
        elements = np.array(elements, complex)
        elements.flags.writeable = False
        self._set(name=name, elements=elements, nqubits=_qubits_of(elements))

    def matrix(self, dtype: Any) -> Array:
        return self.elements.astype(dtype)

    @functools.cached_property
    def is_unitary(self) -> bool:
        return is_close(self.elements @ self.elements.conj().T, np.eye(len(self.elements)))

    def label(self) -> str:
        return self.name

    def adjoint(self) -> Block:
        if np.array_equal(self.elements, self.elements.conj().T):
            return self
        return ConstantGate(self.name[:-1] if self.name.endswith("†") else self.name + "†", self.elements.conj().T)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstantGate) and np.array_equal(self.elements, other.elements)

    def __hash__(self) -> int:
        return hash((self.elements + 0).tobytes())


class TracedMatrix(Gate):
    """A gate whose matrix is only known at run time."""

    elements: Array
    is_traced = True
    is_unitary = False

    def __init__(self, elements: Array) -> None:
        self._set(elements=elements.copy(), nqubits=_qubits_of(elements))

    def matrix(self, dtype: Any) -> Array:
        return self.elements.astype(dtype)

    def label(self) -> str:
        return "matblock(traced)"

    def adjoint(self) -> Block:
        return matblock(self.elements.conj().T)


class Parametrised(Gate):
    """A gate of one real angle, which its adjoint negates."""

    name: str
    function: Callable[..., Array]
    angle: Array
    # The Pauli word P, if the gate is exp(−iθP/2).
    word: str | None
    # Of a rotation about anything else.
    generator: ConstantGate | None

    def __init__(
        self,
        name: str,
        function: Callable[..., Array],
        angle: Array,
        word: str | None = None,
        generator: ConstantGate | None = None,
    ) -> None:
        angle = scalar(angle, f"the angle of {name}")
        if np.iscomplexobj(angle):
            raise TypeError(f"the angle of {name} must be real")
        nqubits = generator.nqubits if generator else len(word or "Z")
        self._set(name=name, function=function, angle=angle, word=word, generator=generator, nqubits=nqubits)

    @property
    def is_traced(self) -> bool:
        return tracer.is_traced(self.angle)

    def generator_matrix(self) -> Array | None:
        """What `function` takes after the angle and the dtype, if anything."""
        if self.function is not matrices.rot:
            return None
        return self.generator.elements if self.generator else matrices.word_matrix(self.word)

    def matrix(self, dtype: Any) -> Array:
        generator = self.generator_matrix()
        return self.function(self.angle, dtype, *([] if generator is None else [generator.astype(dtype)]))

    def label(self) -> str:
        return f"{self.name}({show(self.angle)})"

    def adjoint(self) -> Block:
        return Parametrised(self.name, self.function, -self.angle, self.word, self.generator)


def _qubits_of(matrix: Array) -> int:
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or len(matrix) < 2 or len(matrix).bit_count() != 1:
        raise ValueError(
            f"a gate's matrix must be square, with a side of 2, 4, 8 and so on, not of shape {matrix.shape}"
        )
    return len(matrix).bit_length() - 1


def is_close(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= TOLERANCE * max(1, np.abs(b).max()))


def matblock(matrix: Any) -> Gate:
    """The gate with this matrix, which may be traced and need not be unitary."""
    if isinstance(matrix, Block):
        raise TypeError("matblock takes a matrix, and this is a block already")
    if isinstance(matrix, list | tuple):
        matrix = np.stack([np.stack(row) if isinstance(row, list | tuple) else row for row in matrix])
    return TracedMatrix(matrix) if tracer.is_traced(matrix) else ConstantGate("matblock", matrix)


def Rx(angle: Array) -> Gate:
    """exp(−iθX/2)."""
    return Parametrised("Rx", matrices.rx, angle, "X")


def Ry(angle: Array) -> Gate:
    """exp(−iθY/2)."""
    return Parametrised("Ry", matrices.ry, angle, "Y")


def Rz(angle: Array) -> Gate:
    """exp(−iθZ/2)."""
    return Parametrised("Rz", matrices.rz, angle, "Z")


def shift(angle: Array) -> Gate:
    """diag(1, exp(iθ))."""
    return Parametrised("shift", matrices.shift, angle)


def phase(angle: Array) -> Gate:
    """exp(iθ) times the identity, on one qubit."""
    return Parametrised("phase", matrices.phase, angle)


def pauli_rotation(word: str, angle: Array) -> Gate:
    """exp(−iθP/2), for a word of X, Y and Z."""
    if len(word) == 1:
        return {"X": Rx, "Y": Ry, "Z": Rz}[word](angle)
    return Parametrised(f"R{word.lower()}", matrices.rot, angle, word)


I2 = ConstantGate("I2", matrices.PAULI_MATRICES["I"])
X = ConstantGate("X", matrices.PAULI_MATRICES["X"])
Y = ConstantGate("Y", matrices.PAULI_MATRICES["Y"])
Z = ConstantGate("Z", matrices.PAULI_MATRICES["Z"])
H = ConstantGate("H", np.array([[1, 1], [1, -1]]) / np.sqrt(2))
S = ConstantGate("S", np.diag([1, 1j]))
T = ConstantGate("T", np.diag([1, np.exp(0.25j * np.pi)]))
SWAP = ConstantGate("SWAP", np.eye(4)[[0, 2, 1, 3]])
CNOT = ConstantGate("CNOT", np.eye(4)[[0, 3, 2, 1]])
CZ = ConstantGate("CZ", np.diag([1, 1, 1, -1]))
Toffoli = ConstantGate("Toffoli", np.eye(8)[[0, 1, 2, 7, 4, 5, 6, 3]])
