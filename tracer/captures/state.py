"""Refusing a function that advances outside state, which its compiled form would never advance again."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from tracer.captures.randomness import RANDOM_NUMBERS, RESEEDING, noting_draws, noting_entropy, state_of
from tracer.captures.reach import Reach
from tracer.captures.slots import watching_numbers
from tracer.captures.snapshot import Snapshot, is_copy
from tracer.errors import TraceError
from tracer.tracing.frames import Frame, Retrace, current_frame

# The frames whose latest body is being traced again, because it changed a library's object.
_trying_again: weakref.WeakSet[Frame] = weakref.WeakSet()


@contextlib.contextmanager
def keeping_state(reach: Reach) -> Iterator[None]:
    """Raise if the trace draws from an outside or unseeded generator, or stores a traced value over a plain one."""
    states = list(map(state_of, reach.generators))
    find_overwritten = watching_numbers(reach)
    try:
        with noting_entropy() as draws:
            yield
    finally:
        overwritten = list(find_overwritten())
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
    reach = Reach([function, args], into_libraries=False)
    snapshot, changes_libraries = Snapshot(reach), _watching_libraries(reach.passed_over)
    with noting_draws() as draws:
        yield
    if draws or snapshot.has_changed(ignoring_traced=True) or changes_libraries():
        raise TraceError(
            f"{role} changes a Python variable, container, object, plain array or random generator from outside, "
            "which would happen once, while tracing. Return the new value, or write it into a traced array"
        )


def _watching_libraries(items: list[Any]) -> Callable[[], bool]:
    """A test of whether the current body has changed these objects by more than filling their caches.

    If that is in doubt the body is traced again, since a cache is filled only once.
    """
    _, caller, *_ = current_frame().lineage()
    is_second_try = caller in _trying_again
    _trying_again.discard(caller)
    if not items:
        return lambda: False
    reach = Reach(items)
    snapshot = Snapshot(reach)

    def is_changed() -> bool:
        if not snapshot.has_changed(ignoring_traced=True, same=is_copy):
            return False
        if is_second_try or snapshot.changed_containers() - reach.caches:
            return True
        _trying_again.add(caller)
        raise Retrace(caller)

    return is_changed
