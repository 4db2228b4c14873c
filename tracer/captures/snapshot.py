"""Telling whether anything that a function reads from outside has changed since it was traced."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from tracer.captures.numpy_stand_in import is_from_numpy
from tracer.captures.reach import MISSING, Reach, cell_contents, children
from tracer.tracing.array import TracedArray
from tracer.tracing.concrete import ConcreteArray


class Snapshot:
    def __init__(self, roots: Iterable[Any]) -> None:
        reach = Reach(roots)
        entries = [(mapping, key, mapping.get(key, MISSING)) for (_, key), mapping in reach.entries.items()]
        cells = {id(cell): (cell, cell_contents(cell)) for cell in reach.cells}
        # Another thread's trace may swap NumPy for its stand-in and back.
        self._entries = [entry for entry in entries if not is_from_numpy(entry[2])]
        self._cells = [entry for entry in cells.values() if not is_from_numpy(entry[1])]
        self._containers = [(container, children(container)) for container in reach.containers]
        self._tables, self._table_copies = reach.tables, _copy_lists(reach.tables)
        self._arrays = [(array, _fingerprint(array)) for array in reach.arrays if not _is_frozen(array)]

    def has_changed(self) -> bool:
        # This runs on every call of a compiled function, hence the plain loops.
        for mapping, key, old in self._entries:
            if (new := mapping.get(key, MISSING)) is not old and not _is_equal_number(new, old):
                return True
        for cell, old in self._cells:
            if (new := cell_contents(cell)) is not old and not _is_equal_number(new, old):
                return True
        for container, old in self._containers:
            if len(new := children(container)) != len(old) or not all(map(operator.is_, new, old)):
                return True
        try:
            if self._tables != self._table_copies:
                return True
        except ValueError:  # an array has taken a number's place
            return True
        return bool(self._arrays) and any(_fingerprint(array) != old for array, old in self._arrays)


def _is_equal_number(new: Any, old: Any) -> bool:
    return type(new) is type(old) and isinstance(old, int | float | complex | str) and repr(new) == repr(old)


def _copy_lists(item: Any) -> Any:
    return type(item)(map(_copy_lists, item)) if type(item) in (list, tuple) else item


def _is_frozen(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.flags.owndata and not array.flags.writeable


def _fingerprint(array: Any) -> Any:
    if isinstance(array, ConcreteArray):
        return array.version
    if isinstance(array, TracedArray):
        if array.buffer.known is None:
            return None  # it is read afresh at each call
        array = array.known()
    return array.shape, array.dtype, array.tobytes("A")
