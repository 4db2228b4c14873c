"""Running a job: the pipeline's circuit passes, and then the method that is chosen for it.

Outside a trace, a large job is one compiled call, in which the method is chosen as it is in any trace.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import tracer
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import choose
from blocks.methods.method import Amplitudes, Answer, Job
from blocks.methods.target import active_target
from blocks.passes.transforming import after_active_passes
from blocks.simulator import compiling

R = TypeVar("R")


def evolve(job: Job) -> Amplitudes:
    """The final state."""
    if not job.leaves:
        return job.start
    return _compiled(evolve, job) if _is_worth_compiling(job) else choose.evolve(_after_passes(job))


def expectation(job: Job, terms: Sequence[Term]) -> Answer:
    """The expectation of a sum of Pauli words in the final state. Without leaves, there is no new state to keep."""
    if _is_worth_compiling(job, terms):
        return _compiled(lambda job: expectation(job, terms), job)
    answer = choose.expectation(_after_passes(job), terms)
    return answer if job.leaves else answer._replace(final=None)


def require_room(job: Job) -> None:
    """Refuse a plain job that no method could find the memory for, without running it."""
    if job.leaves:
        choose.require_room(job, _is_worth_compiling(job))


def _after_passes(job: Job) -> Job:
    return job._replace(leaves=after_active_passes(job.leaves, job.nqubits)) if job.leaves else job


def _is_worth_compiling(job: Job, terms: Sequence[Term] = ()) -> bool:
    def gates() -> int:
        # A density matrix takes each gate on both of its sides, and on 2^n times as many numbers as a pure state.
        of_leaves = compiling.gates_in(job.leaves) << (1 + job.nqubits if job.is_mixed else 0)
        return of_leaves + active_target().gates_in_a_word * len(terms)

    is_large = compiling.is_worth_compiling(gates, job.nqubits)
    return is_large and (bool(job.leaves) or choose.takes_whole_state(job, terms))


def _compiled(function: Callable[[Job], R], job: Job) -> R:
    """A start on a few basis states is a constant, since the methods look at it. A whole state is an argument."""
    if job.start.basis is not None:
        return tracer.jit(lambda: function(job))()  # type: ignore[no-any-return]

    def from_values(values: Array) -> R:
        return function(job._replace(start=Amplitudes(values)))

    return tracer.jit(from_values)(job.start.values)  # type: ignore[no-any-return]
