"""Refusing a function that advances outside state, which its compiled form would never advance again."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tracer.captures.randomness import RANDOM_NUMBERS, RESEEDING, noting_draws, state_of
from tracer.captures.reach import Reach
from tracer.captures.slots import all_slots
from tracer.captures.snapshot import Snapshot
from tracer.errors import TraceError
from tracer.tracing.array import is_traced

_NUMERIC = (np.ndarray, np.number, int, float, complex)


@contextlib.contextmanager
def keeping_state(reach: Reach) -> Iterator[None]:
    """Raise if the trace draws from an outside or unseeded generator, or stores a traced value over a plain one."""
    states = list(map(state_of, reach.generators))
    numeric = [(slot, old) for slot in all_slots(reach) if issubclass(type(old := slot.get()), _NUMERIC)]
    try:
        with noting_draws() as draws:
            yield
    finally:
        overwritten = [(slot, old) for slot, old in numeric if is_traced(slot.get())]
        for slot, old in overwritten:
            slot.put(old)
    if overwritten:
        raise TraceError(
            "the function stores a traced value in a global, a closure or an object that is not an argument, "
            "so later calls would not update it. Pass the object as an argument, or return the value"
        )
    lines = [draw.line for draw in draws if draw.line and RESEEDING.isdisjoint(reach.names)]
    if lines or states != list(map(state_of, reach.generators)):
        raise TraceError(RANDOM_NUMBERS, *lines[:1])


@contextlib.contextmanager
def without_side_effects(function: Callable[..., Any], args: Any, role: str) -> Iterator[None]:
    """Raise if a body that runs a number of times unknown to Python changes anything that is not a traced array."""
    snapshot = Snapshot(Reach([function, args], into_libraries=False))
    with noting_draws() as draws:
        yield
    if draws or snapshot.has_changed(ignoring_traced=True):
        raise TraceError(
            f"{role} changes a Python variable, container, plain array or random generator from outside, which "
            "would happen once, while tracing. Return the new value, or write it into a traced array"
        )
