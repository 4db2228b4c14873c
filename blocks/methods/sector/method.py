"""The sector method: a circuit runs on just the basis states that it can reach."""

from collections.abc import Sequence

import tracer
from blocks.circuits.paulis import Term
from blocks.methods.method import Amplitudes, Answer, Estimate, Job
from blocks.methods.sector import observable, reach, turns
from blocks.methods.target import active_target
from blocks.methods.vectors import linear_maps, pauli_sums


class InSector:
    """A `Method` for a pure start on a few basis states. Its findings are the sector, or None if there are no gates."""

    def estimate(self, job: Job, terms: Sequence[Term] | None) -> Estimate | None:
        values, basis = job.start
        if job.is_mixed or basis is None:
            return None
        turn, words = active_target().costs.whole_turn, len(terms or ())
        if not job.leaves:
            return Estimate(words * turn.of(len(basis))) if terms and observable.suits(terms, basis) else None
        if tracer.is_traced(values):
            return None
        sector = reach.find(list(linear_maps.with_weights_as_gates(job.leaves)), job.nqubits, basis, values)
        return sector and Estimate((len(sector.moves) + words) * turn.of(len(sector.basis)), sector)

    def evolve(self, job: Job, findings: reach.Sector | None) -> Amplitudes:
        return Amplitudes(turns.run(findings, job.dtype), findings.basis) if findings else job.start

    def expectation(self, job: Job, findings: reach.Sector | None, terms: Sequence[Term]) -> Answer:
        final = self.evolve(job, findings)
        if observable.suits(terms, final.basis):
            return Answer(observable.expectation(terms, final.basis, final.values), final)
        return Answer(pauli_sums.expectation(terms, job.vector_of(final)), final)
