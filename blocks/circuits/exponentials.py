"""Exponentials of operators that may be too large for a matrix: time evolution and reflection."""

from collections.abc import Sequence

import numpy as np

import tracer
from blocks.circuits import named, paulis
from blocks.circuits.block import Add, Block, Chain, Controls, Placed, Qubits, Scale, checked
from blocks.circuits.gates import ConstantGate
from blocks.circuits.parametrised import evolution_kind
from blocks.circuits.printing import show
from blocks.circuits.values import Array, scalar

# An operator on at most this many qubits is diagonalised, and its evolution is a gate like any other.
_WIDEST_DIAGONALISED = 3


class TimeEvolution(Block):
    """exp(−iHt)."""

    hamiltonian: Block
    name: str

    def __init__(self, hamiltonian: Block, time: Array, name: str = "time_evolve") -> None:
        self._set(hamiltonian=hamiltonian, angles=(time,), name=name, nqubits=hamiltonian.nqubits)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed] | None:
        (time,), terms = self.angles, paulis.pauli_terms(self.hamiltonian, qubits)
        if terms is None or np.iscomplexobj(time) or not paulis.has_real_weights(terms):
            return None
        if paulis.all_commute(terms):
            return [_rotation(term, time, qubits, controls) for term in terms]
        support = paulis.support(terms)
        if len(support) > _WIDEST_DIAGONALISED or any(term.factors for term in terms):
            return None
        generator = ConstantGate(self.name, 2 * paulis.matrix_on(terms, support))
        return [Placed(evolution_kind(generator, self.name)(time), support, controls)]

    def label(self) -> str:
        return f"{self.name}({show(self.angles[0])})"

    def adjoint(self) -> Block:
        return TimeEvolution(self.hamiltonian.adjoint(), -_conjugate(self.angles[0]), self.name)

    def conjugate(self) -> Block:
        return TimeEvolution(self.hamiltonian.conjugate(), -_conjugate(self.angles[0]), self.name)


def _conjugate(number: Array) -> Array:
    return number.conjugate() if np.iscomplexobj(number) else number


def _rotation(term: paulis.Term, time: Array, qubits: Qubits, controls: Controls) -> Placed:
    word, acting = paulis.word_of(term.x, term.z)
    weight = paulis.weight_of(term._replace(coefficient=term.coefficient.real * (2 if word else -1)))
    return Placed((named.word_rotation(word) if word else named.phase)(weight * time), acting or qubits[:1], controls)


def time_evolve(hamiltonian: Block, time: Array) -> Block:
    """exp(−iHt), which is applied without its matrix. The time and the weights may be traced, and complex."""
    return TimeEvolution(checked(hamiltonian), scalar(time, "the time"))


class Projector(Block):
    """|v⟩⟨v|, for a unit vector."""

    vector: Array

    def __init__(self, vector: Array) -> None:
        self._set(vector=vector, nqubits=len(vector).bit_length() - 1)

    def adjoint(self) -> Block:
        return self

    def conjugate(self) -> "Projector":
        return Projector(np.conj(self.vector))


class Reflection(Block):
    """exp(−iθ|v⟩⟨v|), which at θ = π is I − 2|v⟩⟨v|."""

    projector: Projector

    def __init__(self, projector: Projector, angle: Array) -> None:
        self._set(projector=projector, angles=(angle,), nqubits=projector.nqubits)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed] | None:
        vector = self.projector.vector
        if self.nqubits > _WIDEST_DIAGONALISED or tracer.is_traced(vector):
            return None
        generator = ConstantGate("reflect", 2 * np.outer(vector, vector.conj()))
        return [Placed(evolution_kind(generator, "reflect")(*self.angles), qubits, controls)]

    def as_sum(self) -> Block:
        return Add([Chain([], self.nqubits), Scale(np.exp(-1j * self.angles[0]) - 1, self.projector)])

    def label(self) -> str:
        return f"reflect({show(self.angles[0])})"

    def adjoint(self) -> Block:
        return Reflection(self.projector, -self.angles[0])

    def conjugate(self) -> Block:
        return Reflection(self.projector.conjugate(), -self.angles[0])
