"""Refusing a function that advances outside state, which its compiled form would never advance again."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracer.captures.numpy_stand_in import RANDOM_NUMBERS
from tracer.captures.reach import Reach
from tracer.errors import TraceError
from tracer.tracing.array import is_traced

_NUMERIC = (np.ndarray, np.number, int, float, complex)


@contextlib.contextmanager
def keeping_state(reach: Reach) -> Iterator[None]:
    """Raise if the trace draws from a generator within reach, or stores a traced value over a number or an array."""
    states = list(map(_state_of, reach.generators))
    numeric = [(slot, old) for slot in reach.slots() if isinstance(old := slot.get(), _NUMERIC)]
    try:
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
    if states != list(map(_state_of, reach.generators)):
        raise TraceError(RANDOM_NUMBERS)


def _state_of(generator: Any) -> str:
    return repr(
        generator.get_state() if isinstance(generator, np.random.RandomState) else generator.bit_generator.state
    )
