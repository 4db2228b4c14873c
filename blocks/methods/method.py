"""What a simulation method is given, and what it must do."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import sizes, state_indices
from blocks.methods.dense import exchanges


class Amplitudes(NamedTuple):
    """The amplitudes of the sorted basis states in `basis`, with the others zero. Without a basis, all of them.

    For a density matrix, these are its elements and their flat indices.
    """

    values: Array
    basis: Array | None = None

    @property
    def basis_state(self) -> int | None:
        """The index of the basis state that this is, if it is known to be one."""
        is_one = self.basis is not None and not tracer.is_traced(self.values) and np.array_equal(self.values, [1])
        return int(self.basis[0]) if is_one else None  # type: ignore[index]

    def vector(self, nqubits: int, dtype: Any, is_mixed: bool) -> Array:
        """All the amplitudes, with the zeros written out."""
        if self.basis is None:
            return self.values
        sizes.require_room(sizes.kind_of_state(is_mixed), nqubits, dtype)
        if tracer.is_tracing() and tracer.may_share() and (index := self.basis_state) is not None:
            # A shared program takes the index in place of this, so it is made in the way that is quickest to trace.
            return tracer.asarray(state_indices.vector_of(np.uint64(index), 1 << (nqubits << is_mixed), dtype))
        values = self.values if tracer.is_traced(self.values) else tracer.unfolded(self.values)
        vector = np.zeros_like(values, dtype, shape=1 << (nqubits << is_mixed))
        vector[self.basis] = values
        return tracer.split(vector) if exchanges.far_count_of(vector) else vector


class Job(NamedTuple):
    """One state to start from, and the leaves to apply to it, which may be none."""

    start: Amplitudes
    leaves: Sequence[Placed]
    nqubits: int
    dtype: np.dtype[Any]
    is_mixed: bool

    def vector_of(self, amplitudes: Amplitudes) -> Array:
        return amplitudes.vector(self.nqubits, self.dtype, self.is_mixed)


class Estimate(NamedTuple):
    """A rough time in nanoseconds, and whatever the method found out on the way and will need again."""

    cost: float
    findings: Any = None


class Answer(NamedTuple):
    """An expectation, and the final state if the method worked that out, so that a later question can start there."""

    value: Array
    final: Amplitudes | None


class Method(Protocol):
    """A way to simulate. `findings` are those of its own estimate for the same job."""

    def estimate(self, job: Job, terms: Sequence[Term] | None) -> Estimate | None:
        """The cost of the expectation of `terms`, or without them of the final state. None declines the job.

        Every new circuit pays for every estimate, so this must not plan the run.
        """

    def evolve(self, job: Job, findings: Any) -> Amplitudes:
        """The final state."""

    def expectation(self, job: Job, findings: Any, terms: Sequence[Term]) -> Answer:
        """The expectation of a sum of Pauli words in the final state."""
