"""The gates: blocks that are given by a matrix."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import matrices
from blocks.circuits.block import Array, Block, Controls, Placed, Qubits, real_scalar, show
from blocks.circuits.composites import adjoint_name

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
        self._set(name=name, elements=elements, nqubits=_qubits_of(elements), _hash=hash(elements.tobytes()))

    def matrix(self, dtype: Any) -> Array:
        return self.elements.astype(dtype)

    @functools.cached_property
    def is_unitary(self) -> bool:
        return _is_unitary(self.elements)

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
        return ConstantGate(f"{self.name}*", self.elements.conj()) if self.elements.imag.any() else self

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, ConstantGate) and self._hash == other._hash
        return self is other or (is_alike and np.array_equal(self.elements, other.elements))  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return self._hash


class TracedMatrix(Gate):
    """A gate whose matrix is only known at run time."""

    elements: Array

    def __init__(self, name: str, elements: Array) -> None:
        self._set(name=name, elements=elements.copy(), nqubits=_qubits_of(elements))

    @property
    def is_traced(self) -> bool:
        """Not once a compiled function has returned it."""
        return tracer.is_traced(self.elements)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed] | None:
        _qubits_of(self.elements)
        return None if self.is_traced else [Placed(ConstantGate(self.name, self.elements), qubits, controls)]

    def matrix(self, dtype: Any) -> Array:
        return self.elements.astype(dtype)

    def label(self) -> str:
        return f"{self.name}(traced)" if self.is_traced else self.name

    def adjoint(self) -> Block:
        return matblock(self.elements.conj().T)

    def conjugate(self) -> Block:
        return matblock(self.elements.conj())


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Kind(tracer.Static):
    """What the gates of one name share, whatever their angles. Calling it with angles gives a gate."""

    name: str
    nqubits: int
    # From `matrices.gate_matrix`. It also takes vectors of angles, with a stack of constants.
    function: Callable[..., Array]
    constant: Array | None = None
    angle_names: tuple[str, ...] = ("angle",)
    is_unitary: bool = True
    # G, if the gate is exp(−iθG/2): a Pauli word, or else a matrix.
    word: str | None = None
    generator: ConstantGate | None = None
    # The angles at which the gate is its adjoint, if there are such.
    inverse: Callable[..., tuple[Array, ...]] | None = lambda angle: (-angle,)
    definition: Callable[..., Any] | None = None
    # Another kind and its attribute, "adjoint" or "conjugate", if this one is that.
    origin: tuple[Kind, str] | None = None

    def __call__(self, *angles: Array, **named: Array) -> Parametrised:
        if named and set(named) == set(self.angle_names[len(angles) :]):
            angles, named = (*angles, *(named[name] for name in self.angle_names[len(angles) :])), {}
        if named or len(angles) != len(self.angle_names):
            found = " and ".join([str(len(angles)), *named])
            raise TypeError(f"{self.name} takes the angles ({', '.join(self.angle_names)}), and got {found}")
        return Parametrised(self, tuple(real_scalar(angle, f"the angle of {self.name}") for angle in angles))

    def __repr__(self) -> str:
        return self.name

    def __tracer_reads__(self) -> list[Any]:
        return [self.definition]

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def is_additive(self) -> bool:
        """Whether two such gates in a row are one, at the sum of their angles."""
        return bool(self.word or self.generator)

    @property
    def constants(self) -> tuple[Array, ...]:
        """What `function` takes after the angles."""
        if self.function is matrices.rot and self.word:
            return (matrices.word_matrix(self.word),)
        return () if self.constant is None else (self.constant,)

    @functools.cached_property
    def adjoint(self) -> Kind:
        return self._mapped("adjoint", adjoint_name(self.name), lambda matrix: np.conj(matrix).mT)

    @functools.cached_property
    def conjugate(self) -> Kind:
        return self._mapped("conjugate", f"{self.name}*", np.conj)

    def _mapped(self, attribute: str, name: str, change: Callable[[Array], Array]) -> Kind:
        other = dataclasses.replace(
            self, name=name, function=lambda *args: change(self.function(*args)), inverse=None, origin=(self, attribute)
        )
        vars(other)[attribute] = self
        return other


class Parametrised(Gate):
    """A gate of real angles, which may be traced."""

    kind: Kind

    def __init__(self, kind: Kind, angles: tuple[Array, ...]) -> None:
        self._set(kind=kind, angles=angles, nqubits=kind.nqubits)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.kind.name

    @property
    def is_traced(self) -> bool:
        return any(map(tracer.is_traced, self.angles))

    @property
    def is_unitary(self) -> bool:
        return self.kind.is_unitary

    @property
    def bases(self) -> tuple[str, ...]:
        if self.kind.word:
            return tuple(self.kind.word)
        return self.kind.generator.bases if self.kind.generator else super().bases

    def matrix(self, dtype: Any) -> Array:
        return self.kind.function(dtype, self.angles, *(constant.astype(dtype) for constant in self.kind.constants))

    def label(self) -> str:
        return f"{self.name}({', '.join(map(show, self.angles))})"

    def adjoint(self) -> Parametrised:
        if self.kind.inverse is None:
            return Parametrised(self.kind.adjoint, self.angles)
        return Parametrised(self.kind, self.kind.inverse(*self.angles))

    def conjugate(self) -> Block:
        kind = self.kind
        if kind.word:
            return self if kind.word.count("Y") % 2 else self.adjoint()
        if kind.generator and kind.generator.conjugate() is kind.generator:
            return self.adjoint()
        if kind.generator and not kind.generator.elements.real.any():
            return self
        if kind.generator:
            return evolution_kind(kind.generator.conjugate(), kind.name)(-self.angles[0])
        return Parametrised(kind.conjugate, self.angles)


# Gates are equal only if they share their kind. A kind holds large matrices, so it lasts no longer than its gates.
_EVOLUTIONS = weakref.WeakValueDictionary[tuple[ConstantGate, str], Kind]()
_EVOLUTIONS_LOCK = threading.Lock()


def evolution_kind(generator: ConstantGate, name: str) -> Kind:
    """The gates exp(−iθG/2), for a Hermitian matrix G."""
    with _EVOLUTIONS_LOCK:
        return _EVOLUTIONS.get((generator, name)) or _EVOLUTIONS.setdefault(
            (generator, name), _evolution(generator, name)
        )


def _evolution(generator: ConstantGate, name: str) -> Kind:
    matrix = generator.elements
    if is_close(matrix @ matrix, np.eye(len(matrix))):
        return Kind(name, generator.nqubits, matrices.rot, matrix, generator=generator)
    values, vectors = np.linalg.eigh(matrix)
    return Kind(name, generator.nqubits, matrices.evolution, np.vstack([vectors, values]), generator=generator)


def gate(function: Callable[..., Any]) -> Kind:
    """Define a gate by a function from real numbers to its matrix. The gate takes the function's name.

    The function is tried on plain numbers, large and small. Gradients undo the gate only if it is unitary on them all.
    """
    arguments = inspect.signature(function).parameters.values()
    names = tuple(argument.name for argument in arguments if argument.default is argument.empty)
    name = getattr(function, "func", function).__name__  # a partial has none of its own
    if not names:
        raise TypeError(f"{name} takes no angle: for a fixed matrix, use matblock")

    def of_numbers(dtype: Any, *angles: Array) -> Array:
        if np.ndim(angles[0]) == 0:
            matrix = matrices.stacked(function(*angles))
            return np.astype(matrix, dtype)
        if tracer.is_traced(angles[0]):
            return tracer.vmap(functools.partial(of_numbers, dtype))(*angles)
        return np.stack([of_numbers(dtype, *row) for row in zip(*angles)])

    of_numbers.__name__ = name.lower()
    with np.errstate(all="ignore"):
        samples = [within_domain(function, angles) for angles in sample_angles(len(names))]
    found = [sample for sample in samples if sample is not None] or [matrices.stacked(function(*[0.5] * len(names)))]
    if any(map(tracer.is_traced, found)):
        raise TypeError(f"the matrix of {name} depends on a traced value that is not one of its arguments")
    return Kind(
        name,
        _qubits_of(np.asarray(found[0])),
        matrices.gate_matrix(of_numbers),
        angle_names=names,
        is_unitary=all(sample is not None and _is_unitary(sample) for sample in samples),
        inverse=None,
        definition=function,
    )


def sample_angles(count: int) -> list[list[float]]:
    """Rows of angles that are like no special ones, with both signs and many sizes."""
    sizes = np.repeat([0.1, 1, 10, 1000], 4)[:, None]
    return (np.random.default_rng(0).uniform(-1, 1, (len(sizes), count)) * sizes).tolist()  # type: ignore[no-any-return]


def within_domain(function: Callable[..., Any], angles: Sequence[float]) -> Array | None:
    """None outside the function's domain."""
    try:
        return matrices.stacked(function(*angles))
    except (ValueError, OverflowError):
        return None


def _qubits_of(matrix: Array) -> int:
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or len(matrix) < 2 or len(matrix).bit_count() != 1:
        raise ValueError(
            f"a gate's matrix must be square, with a side of 2, 4, 8 and so on, not of shape {matrix.shape}"
        )
    return len(matrix).bit_length() - 1


def is_close(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= TOLERANCE * max(1, np.abs(b).max()))


def _is_unitary(matrix: Array) -> bool:
    return is_close(matrix @ matrix.conj().T, np.eye(len(matrix)))


def matblock(matrix: Any, name: str = "matblock") -> Gate:
    """The gate with this matrix, which may be traced and need not be unitary."""
    if isinstance(matrix, Block):
        raise TypeError("matblock takes a matrix, and this is a block already")
    matrix = matrices.stacked(matrix)
    return (TracedMatrix if tracer.is_traced(matrix) else ConstantGate)(str(name), matrix)
