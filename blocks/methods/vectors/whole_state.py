"""What the methods that hold every amplitude have in common."""

import abc
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from blocks.circuits.block import Placed
from blocks.circuits.channels import Channel
from blocks.circuits.composites import chain_of
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import When
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import sizes
from blocks.methods.method import Amplitudes, Answer, Estimate, Job
from blocks.methods.target import active_target
from blocks.methods.vectors import pauli_passes, pauli_sums


class WholeState(abc.ABC):
    """A `Method` that needs only a way to apply leaves to a vector. A density matrix is a vector on 2n qubits."""

    @abc.abstractmethod
    def apply(self, leaves: Sequence[Placed], vector: Array, basis_state: int | None = None) -> Array:
        """The vector after linear leaves. `basis_state` is the one that it holds, if that is known."""

    def estimate(self, job: Job, terms: Sequence[Term] | None) -> Estimate:
        """A bound that takes no look at the gates: one pass over the state for each leaf and each word."""
        passes = (len(job.leaves) << job.is_mixed) + len(terms or ())
        return Estimate(passes * active_target().costs.of_step(job.nqubits << job.is_mixed, 4))

    def evolve(self, job: Job, findings: None) -> Amplitudes:
        leaves = list(doubled(job.leaves, job.nqubits)) if job.is_mixed else job.leaves
        sizes.require_room(sizes.kind_of_state(job.is_mixed), job.nqubits, job.dtype, plain_copies=3)
        return Amplitudes(self.apply(leaves, job.vector_of(job.start), job.start.basis_state))

    def expectation(self, job: Job, findings: None, terms: Sequence[Term]) -> Answer:
        final = self.evolve(job, findings) if job.leaves else job.start
        vector = job.vector_of(final)
        if job.is_mixed:
            return Answer(np.sum(pauli_sums.weights_of(terms, job.dtype) * pauli_passes.traces(terms, vector)), final)
        return Answer(pauli_sums.expectation(terms, vector), final)


def doubled(leaves: Iterable[Placed], nqubits: int) -> Iterator[Placed]:
    """What the leaves do to a density matrix, as leaves on the 2n bits of its flat index."""
    for leaf in leaves:
        block, qubits, controls = leaf
        if isinstance(block, When):
            inner = chain_of(2 * nqubits, doubled(placed_leaves(block.block, qubits, controls), nqubits))
            yield Placed(When(block.condition, inner), tuple(range(2 * nqubits)))
        elif block.is_linear:
            yield from placed_leaves(block.conjugate(), qubits, controls)
            yield leaf.shifted(nqubits)
        elif not isinstance(block, Channel):
            raise TypeError(f"{block.label()} is not a linear map of density matrices")
        elif controls:
            raise ValueError(f"noise cannot be under a quantum control, as {block.label()} is")
        else:
            yield from placed_leaves(block.superoperator, qubits + leaf.shifted(nqubits).qubits)
