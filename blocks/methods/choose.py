"""Choosing the method for a start, its gates and a question. To add a method, list it in `_COMPACT`."""

from collections.abc import Sequence
from typing import Any

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import sizes
from blocks.methods.dense.method import Dense
from blocks.methods.fuse_gates import active_fusion
from blocks.methods.gate_by_gate.method import GateByGate
from blocks.methods.method import Amplitudes, Answer, Job, Method
from blocks.methods.sector.method import InSector
from blocks.methods.vectors.whole_state import WholeState

# The methods that need not hold every amplitude. Each takes only the jobs that suit it.
_COMPACT: tuple[Method, ...] = (InSector(),)
_IDENTITY = (Term(0, 0),)


def evolve(job: Job) -> Amplitudes:
    """The final state, by the cheapest method."""
    method, findings = _cheapest(job, None)
    return method.evolve(job, findings)


def expectation(job: Job, terms: Sequence[Term]) -> Answer:
    """The expectation of a sum of Pauli words in the final state, by the cheapest method."""
    method, findings = _cheapest(job, terms)
    return method.expectation(job, findings, terms)


def image(leaves: Sequence[Placed], vector: Array) -> Array:
    """What linear leaves make of any vector."""
    return _on_whole_state().apply(leaves, vector)


def takes_whole_state(job: Job, terms: Sequence[Term]) -> bool:
    """Whether the cheapest method for the expectation holds every amplitude."""
    return isinstance(_cheapest(job, terms)[0], WholeState)


def require_room(job: Job, is_compiled: bool) -> None:
    """Raise a `MemoryLimitError` if not even the easiest question about the final state could be answered."""
    try:
        sizes.require_room(
            sizes.kind_of_state(job.is_mixed), job.nqubits, job.dtype, plain_copies=1 if is_compiled else 3
        )
    except tracer.MemoryLimitError:
        if not (is_compiled and any(method.estimate(job, _IDENTITY) for method in _COMPACT)):
            raise


def _cheapest(job: Job, terms: Sequence[Term] | None) -> tuple[Method, Any]:
    """The method with the lowest estimate, and its findings. A method on the whole state never declines."""
    offers = [(method, estimate) for method in _candidates(job) if (estimate := method.estimate(job, terms))]
    method, estimate = min(offers, key=lambda offer: offer[1].cost)
    return method, estimate.findings


def _candidates(job: Job) -> list[Method]:
    """A pipeline that has no `fuse-gates`, or that fixes its width, has said how the gates are to be applied."""
    whole = _on_whole_state()
    return [*_COMPACT, whole] if whole == Dense() or not job.leaves else [whole]


def _on_whole_state() -> WholeState:
    fusion = active_fusion()
    if fusion is None:
        return GateByGate()
    return Dense((fusion.width,)) if fusion.width else Dense()
