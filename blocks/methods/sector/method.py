"""The sector method: a circuit runs on just the basis states that it can reach."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.capacities import padded
from blocks.methods.fuse_gates import active_fusion
from blocks.methods.method import Amplitudes, Answer, Estimate, Job
from blocks.methods.sector import observable, plan, reach, turns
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
        if not findings:
            return job.start
        values = _run(findings, job.dtype, _should_share(findings, 0))
        return Amplitudes(values[: len(findings.basis)], findings.basis)

    def expectation(self, job: Job, findings: reach.Sector | None, terms: Sequence[Term]) -> Answer:
        basis: Array = (findings or job.start).basis
        if not observable.suits(terms, basis):
            final = self.evolve(job, findings)
            return Answer(pauli_sums.expectation(terms, job.vector_of(final)), final)
        # Traced weights make the observable a program of its own, and then the turns gain nothing by being shared.
        is_plain = not any(term.factors for term in terms)
        is_shared = is_plain and _should_share(findings, observable.most_seconds(terms, basis))
        # The observable takes the spare amplitudes too, or the count of states would show in a shared program.
        values = _run(findings, job.dtype, is_shared) if findings else job.start.values
        final = Amplitudes(values[: len(basis)], basis)
        return Answer(observable.expectation(terms, basis, values, is_shared), final)


def _should_share(sector: reach.Sector | None, observable_seconds: float) -> bool:
    """Whether to run on a shared program. A large sector does not, since it would soon have to be planned again."""
    if not (tracer.is_tracing() and active_fusion() and tracer.may_share()):
        return False
    seconds = observable_seconds + (plan.layout_of(sector, True).seconds if sector else 0)
    return tracer.may_share(active_target().fewest_shared_calls * seconds)


def _run(sector: reach.Sector, dtype: Any, is_shared: bool) -> Array:
    """The amplitudes of the sector's basis states. A shared program gives some zeros after them."""
    layout = plan.layout_of(sector, is_shared)
    tables, angles = plan.tabulated(sector, layout, dtype)
    state_indices.limit_batch(4 * tables.start.nbytes)
    if not is_shared:
        return turns.evolved(tables, [np.stack(bases, dtype=scales.dtype) * scales for bases, scales in angles])
    room = len(tables.tracks[0].rows)
    factors = [(tracer.gathered(bases, range(len(bases)), room), padded(scales, room)) for bases, scales in angles]
    return tracer.shared(_after_turns, tables, factors, like=tables.start, seconds=layout.seconds)


def _after_turns(tables: turns.Turns, factors: Sequence[tuple[Array, Array]]) -> Array:
    return turns.evolved(tables, [bases.astype(scales.dtype) * scales for bases, scales in factors])
