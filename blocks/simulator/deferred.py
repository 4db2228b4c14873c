"""Amplitudes that are worked out only when they are read, so that a method is chosen for a whole circuit at once."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods.method import Amplitudes, Job
from blocks.methods.target import active_target
from blocks.simulator import evolution, waiting


class _Source(NamedTuple):
    earlier: Deferred | Amplitudes
    leaves: Sequence[Placed]


class Deferred:
    """What leaves make of earlier amplitudes, which may be deferred too. The result is kept once it is known.

    One that is made outside any trace is plain. It is always worked out on plain numbers, and then lets go of its
    source. One that is made in a trace keeps its source, since a result from a loop's body is of no use outside it.

    Threads need no lock. A result is stored before the source is dropped, and the source is read before the result.
    """

    __slots__ = ("_is_passed", "_is_plain", "_load", "_result", "_source", "_space")

    def __init__(
        self, earlier: Deferred | Amplitudes, leaves: Sequence[Placed], nqubits: int, dtype: Any, is_mixed: bool
    ) -> None:
        self._source: _Source | None = _Source(earlier, leaves)
        self._result: Amplitudes | None = None
        self._space = nqubits, dtype, is_mixed
        self._is_plain = not tracer.is_tracing()
        self._is_passed = False  # whether a job for a later state has run these leaves without keeping their result
        self._load = 0  # how much waits here and before here, in gates
        if self._is_plain:
            self._wait_or_run(earlier, leaves)

    def amplitudes(self) -> Amplitudes:
        with tracer.outside_any_trace() if self._is_plain else contextlib.nullcontext():
            return self._keep(evolution.evolve(self._job()))

    def expectation(self, terms: Sequence[Term]) -> Array:
        """The expectation of a sum of Pauli words, by a method that is chosen for the leaves and the words together."""
        value, final = evolution.expectation(self._job(), terms)
        if final is not None:
            self._keep(final)
        return value

    def _wait_or_run(self, earlier: Deferred | Amplitudes, leaves: Sequence[Placed]) -> None:
        """Run at once what cannot wait, and keep a long loop of plain calls from piling up its gates."""
        if isinstance(earlier, Deferred) and earlier._is_plain and earlier._result is None:
            if earlier._load < active_target().most_waiting_gates:
                self._load = earlier._load
            else:
                earlier.amplitudes()
        load = waiting.load_of(leaves)
        if load is None or (isinstance(earlier, Deferred) and not earlier._is_plain):
            self.amplitudes()
            return
        if not self._load:  # what follows a state that waits is checked when it is read
            evolution.require_room(Job(self._unknown_steps()[0], leaves, *self._space))
        self._load += load

    def _keep(self, result: Amplitudes) -> Amplitudes:
        if self._result is None or not self._is_plain:
            self._result = result
        if self._is_plain:
            self._source = None
        return result

    def _job(self) -> Job:
        """The latest amplitudes that are known, and all the leaves since."""
        start, steps = self._unknown_steps()
        if tracer.is_tracing() and (plain := next((step for step, _ in steps if step._is_plain), None)):
            plain.amplitudes()  # once, and not at each call of the compiled function
            start, steps = self._unknown_steps()
        # A state that several others follow from is worked out for itself, or each would run its leaves again.
        while steps and steps[-1][0]._is_passed:
            step, leaves = steps.pop()
            start = step._keep(evolution.evolve(Job(start, leaves, *self._space)))
        for step, _ in steps[1:]:
            step._is_passed = step._is_plain
        return Job(start, [leaf for _, leaves in reversed(steps) for leaf in leaves], *self._space)

    def _unknown_steps(self) -> tuple[Amplitudes, list[tuple[Deferred, Sequence[Placed]]]]:
        """The latest amplitudes that are known, and each step from this one back to them."""
        step: Deferred | Amplitudes = self
        steps: list[tuple[Deferred, Sequence[Placed]]] = []
        while isinstance(step, Deferred):
            source, result = step._source, step._result
            if result is not None and tracer.is_in_scope(result.values):
                return result, steps
            assert source is not None
            steps.append((step, source.leaves))
            step = source.earlier
        return step, steps
