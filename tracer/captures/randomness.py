"""Noticing that a trace draws random numbers, which its compiled form would repeat for ever.

A generator that exists already shows a draw in its state. One that is made without a seed takes entropy from the
system, however it is spelt, so the few functions that give entropy have stand-ins during a trace.
"""

import contextlib
import contextvars
import dis
import functools
import itertools
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import numpy as np

from tracer.errors import is_library_file

RANDOM_NUMBERS = (
    "the function draws random numbers that differ from call to call, and compiling would freeze them. "
    "Pass the numbers in as an argument, or seed a generator inside the function"
)
GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence, random.Random)

_NUMPYS_GLOBAL = np.random.rand.__self__  # type: ignore[attr-defined]
_PYTHONS_GLOBAL = random.random.__self__  # type: ignore[attr-defined]
# Code with one of these names may replace the state of an unseeded generator before it draws.
RESEEDING = frozenset({"seed", "set_state", "setstate", "jumped"})
# Entropy is of no account in a copy, whose state is set next, in an import, or in the start of an iterative solver.
_HARMLESS = ("copy.", "numpy.random._pickle.", "importlib.", "scipy.sparse.linalg.")


def is_global(generator: Any) -> bool:
    return generator is _NUMPYS_GLOBAL or generator is _PYTHONS_GLOBAL


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.SystemRandom):
        return None  # it has none, and takes entropy for each draw
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    if isinstance(generator, np.random.SeedSequence):
        return generator.n_children_spawned
    bits = getattr(generator, "bit_generator", generator)
    return pickle.dumps(bits.state), getattr(bits.seed_seq, "n_children_spawned", None)


@dataclass
class Draw:
    """One use of the system's entropy, or of a global generator."""

    line: tuple[str, int] | None = None  # the user's own line, if that asked for unseeded numbers
    is_discarded: bool = False
    generator: random.Random | None = None  # the one of Python's that it seeded
    state: Any = None  # and its state before any draw


_draws: contextvars.ContextVar[list[Draw] | None] = contextvars.ContextVar("draws", default=None)


@contextlib.contextmanager
def noting_draws() -> Iterator[list[Draw]]:
    """A list that, once the context has ended, has the draws that were made in it."""
    before = _global_state()
    with noting_entropy() as found:
        yield found
    found += [Draw()] * (before != _global_state())


@contextlib.contextmanager
def noting_entropy() -> Iterator[list[Draw]]:
    """As `noting_draws`, but without the global generators, whose states take time to read."""
    outer, found = _draws.get(), list[Draw]()
    token = _draws.set(found)
    try:
        yield found
    finally:
        _draws.reset(token)
        found[:] = [draw for draw in found if not draw.is_discarded]
        if outer is not None:
            outer += found


def _global_state() -> Any:
    return state_of(_NUMPYS_GLOBAL), state_of(_PYTHONS_GLOBAL)


def _note(frame: FrameType, only_users: bool = False) -> Draw:
    """Record that `frame` takes entropy. With `only_users`, a library is taken to want no more than a unique name."""
    draw, draws = Draw(), _draws.get()
    if draws is None:
        return draw
    while frame.f_back and _module_of(frame) in ("random", "secrets"):
        frame = frame.f_back
    if not is_library_file(frame.f_code.co_filename):
        if "state" not in frame.f_code.co_names:  # or it may go on to assign to that
            draw.line = frame.f_code.co_filename, frame.f_lineno
    else:
        callers = []  # back to the user's code, or to the start of the trace
        while (
            frame.f_back and is_library_file(frame.f_code.co_filename) and _module_of(frame) != "tracer.tracing.calls"
        ):
            callers.append(_module_of(frame))
            frame = frame.f_back
        is_harmless = any(f"{caller}.".startswith(_HARMLESS) for caller in callers)
        draw.is_discarded = is_harmless or (only_users and callers != ["uuid"])
    draws.append(draw)
    return draw


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


class _Entropy(int):
    """`RandomState(0)` too takes entropy, but drops it before the call returns. Of real uses, only `seed()` does so."""

    draw: Draw
    taken_at: tuple[int, int]

    def __del__(self) -> None:
        if (frame := sys._getframe().f_back) and (id(frame), frame.f_lasti) == self.taken_at:
            self.draw.is_discarded |= not _is_calling_seed(frame.f_code, frame.f_lasti)


@functools.lru_cache(256)
def _is_calling_seed(code: CodeType, offset: int) -> bool:
    """Whether the call at `offset` is of a method named `seed`. The two then start at one place in the source."""
    earlier = [item for item in dis.get_instructions(code) if item.offset <= offset]
    starts = [item.positions and (item.positions.lineno, item.positions.col_offset) for item in earlier]
    loads = (item.opname in ("LOAD_ATTR", "LOAD_METHOD") and item.argval == "seed" for item in earlier)
    return starts[-1] in itertools.compress(starts, loads)


def _randbits(count: int) -> int:
    bits = int.from_bytes(_system_bytes(-(-count // 8))) >> (-count % 8)
    if _draws.get() is None:
        return bits
    entropy, frame = _Entropy(bits), sys._getframe(1)
    entropy.draw, entropy.taken_at = _note(frame), (id(frame), frame.f_lasti)
    return entropy


def _urandom(size: int, /) -> bytes:
    _note(sys._getframe(1), only_users=True)
    return _system_bytes(size)


def _seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    for draw in _draws.get() or ():
        draw.is_discarded |= draw.generator is self and draw.state == self.getstate()
    _pythons_seed(self, a, version)
    if a is None:
        draw = _note(sys._getframe(1))
        draw.generator, draw.state = self, self.getstate()


_system_bytes, _pythons_seed = os.urandom, random.Random.seed
# Each source of entropy, as an owner and a name, with its stand-in.
ENTROPY_SOURCES: list[tuple[Any, str, Callable[..., Any]]] = [
    (np.random.bit_generator, "randbits", _randbits),
    (random, "_urandom", _urandom),
    (os, "urandom", _urandom),
    (random.Random, "seed", _seed),
]
