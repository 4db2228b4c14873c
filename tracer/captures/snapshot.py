"""Telling whether anything that a function reads from outside has changed since it was traced."""

import marshal
import operator
import pickle
import random
from typing import Any

import numpy as np

from tracer.captures.reach import MISSING, Reach, cell_contents, children
from tracer.captures.stand_ins import original_of
from tracer.tracing.array import TracedArray, is_traced
from tracer.tracing.concrete import ConcreteArray

# Unlike `==`, marshal tells 1 from 1.0 and 0.0 from -0.0. Its later versions also depend on reference counts.
_MARSHAL_VERSION = 2


class Snapshot:
    """What is within a reach, as it is now."""

    def __init__(self, reach: Reach) -> None:
        self._generators = [(generator, state_of(generator)) for generator in reach.generators]
        # Where an iterator stands cannot be seen, so it may always have moved.
        self.is_volatile = reach.only_read and bool(reach.iterators)
        # Some trace, perhaps another thread's, may have stand-ins in place now or at a later check.
        self._entries = [(item, key, original_of(item.get(key, MISSING))) for (_, key), item in reach.entries.items()]
        self._cells = list({id(cell): (cell, original_of(cell_contents(cell))) for cell in reach.cells}.values())
        self._containers = [(container, children(container)) for container in reach.containers]
        self._tables, self._table_bytes = list(reach.tables), marshal.dumps(reach.tables, _MARSHAL_VERSION)
        self._arrays = [(array, _fingerprint(array)) for array in reach.arrays if not _is_frozen(array)]

    def has_changed(self, ignoring_traced: bool = False) -> bool:
        """`ignoring_traced` passes over arrays that have become traced, since writes to those are followed."""
        if self.is_volatile:
            return True
        # This runs on every call of a compiled function, hence the plain loops.
        for mapping, key, old in self._entries:
            if (new := mapping.get(key, MISSING)) is not old and not _is_equivalent(new, old):
                return True
        for cell, old in self._cells:
            if (new := cell_contents(cell)) is not old and not _is_equivalent(new, old):
                return True
        for container, old in self._containers:
            if len(new := children(container)) != len(old) or not all(map(operator.is_, new, old)):
                return True
        try:
            if self._tables and marshal.dumps(self._tables, _MARSHAL_VERSION) != self._table_bytes:
                return True
        except ValueError:  # some other object has taken a number's place
            return True
        for array, old in self._arrays:
            if _fingerprint(array) != old and not (ignoring_traced and is_traced(array)):
                return True
        return bool(self._generators) and any(state_of(generator) != old for generator, old in self._generators)


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    return pickle.dumps(generator.get_state() if hasattr(generator, "get_state") else generator.bit_generator.state)


def _is_equivalent(new: Any, old: Any) -> bool:
    if original_of(new) is old:
        return True
    return type(new) is type(old) and type(old) in (int, float, complex, str) and repr(new) == repr(old)


def _is_frozen(array: Any) -> bool:
    return type(array) is np.ndarray and array.flags.owndata and not array.flags.writeable


def _fingerprint(array: Any) -> Any:
    if isinstance(array, ConcreteArray):
        return array.version
    if isinstance(array, TracedArray):
        if array.buffer.known is None:
            return None  # it is read afresh at each call
        array = array.known()
    array = np.asarray(array)
    return array.shape, array.dtype, array.tobytes("A")
