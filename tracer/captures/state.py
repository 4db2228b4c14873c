"""Refusing a function that advances outside state, which its compiled form would never advance again."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tracer.captures.numpy_stand_in import RANDOM_NUMBERS
from tracer.captures.reach import Reach, cell_contents
from tracer.errors import TraceError
from tracer.tracing import trees
from tracer.tracing.array import is_traced


@contextlib.contextmanager
def keeping_state(reach: Reach) -> Iterator[None]:
    """Raise if the trace draws from a generator within reach, or stores a traced value over a number or an array."""
    states = list(map(_state_of, reach.generators))
    places = [
        (get, put, old)
        for get, put in _places(reach)
        if isinstance(old := get(), np.ndarray | np.number | float | complex)
    ]
    try:
        yield
    finally:
        overwritten = [(put, old) for get, put, old in places if is_traced(get())]
        for put, old in overwritten:
            put(old)
    if overwritten:
        raise TraceError(
            "the function stores a traced value in a global, a closure or an object that is not an argument, "
            "so later calls would not update it. Pass the object as an argument, or return the value"
        )
    if states != list(map(_state_of, reach.generators)):
        raise TraceError(RANDOM_NUMBERS)


def _places(reach: Reach) -> Iterator[tuple[Callable[[], Any], Callable[[Any], None]]]:
    for (_, key), mapping in reach.entries.items():
        if isinstance(mapping, dict):
            yield functools.partial(mapping.get, key), functools.partial(mapping.__setitem__, key)
    for cell in reach.cells:
        yield functools.partial(cell_contents, cell), functools.partial(setattr, cell, "cell_contents")
    for container in reach.containers:
        if isinstance(container, dict):
            yield from (
                (functools.partial(container.get, key), functools.partial(container.__setitem__, key))
                for key in container
            )
        elif isinstance(container, list):
            for i in range(len(container)):
                yield (
                    (lambda c=container, i=i: c[i] if i < len(c) else None),
                    functools.partial(container.__setitem__, i),
                )  # type: ignore[misc]
        else:
            for name in trees.attributes(container):
                yield (
                    functools.partial(getattr, container, name, None),
                    functools.partial(object.__setattr__, container, name),
                )


def _state_of(generator: Any) -> str:
    return repr(
        generator.get_state() if isinstance(generator, np.random.RandomState) else generator.bit_generator.state
    )
