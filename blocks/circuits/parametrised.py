"""Gates of angles, and their kinds."""

from __future__ import annotations

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

import tracer
from blocks.circuits import matrices
from blocks.circuits.block import Block
from blocks.circuits.composites import adjoint_name
from blocks.circuits.gates import ConstantGate, Gate, is_close
from blocks.circuits.printing import show
from blocks.circuits.values import Array, real_scalar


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
    def is_real(self) -> bool:
        word, generator = self.kind.word, self.kind.generator
        return word.count("Y") % 2 == 1 if word else generator is not None and not generator.elements.real.any()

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
        if self.is_real:
            return self
        if kind.word or (kind.generator and kind.generator.is_real):
            return self.adjoint()
        if kind.generator:
            return evolution_kind(kind.generator.conjugate(), kind.name)(-self.angles[0])
        return Parametrised(kind.conjugate, self.angles)


def rotation_word(block: Block) -> str | None:
    """P, if the block is a gate exp(−iθP/2) for a Pauli word P."""
    return block.kind.word if isinstance(block, Parametrised) else None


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
