"""Telling whether anything that a function reads from outside has changed since it was traced."""

import functools
import marshal
from collections.abc import Callable, Mapping
from operator import is_
from typing import Any, TypeVar

import numpy as np

from tracer.arrays.float_errors import raised_kinds
from tracer.captures import objects, randomness
from tracer.captures.objects import MISSING
from tracer.captures.reach import Reach, cell_contents
from tracer.captures.stand_ins import original_of
from tracer.tracing.array import TracedArray, is_traced
from tracer.tracing.concrete import ConcreteArray

R = TypeVar("R")

# Unlike `==`, marshal tells 1 from 1.0 and 0.0 from -0.0. Its later versions also depend on reference counts.
_MARSHAL_VERSION = 2
# A read-only array of more bytes than this is only sampled, for as long as it stays read-only.
_LARGEST_DISTRUSTED = 32 * 1024
_SAMPLES = 64
_VALUES = (int, float, complex, str)


def _is_equivalent(new: Any, old: Any) -> bool:
    if new is old or original_of(new) is old:
        return True
    return type(new) is type(old) and type(old) in _VALUES and repr(new) == repr(old)


def is_copy(new: Any, old: Any) -> bool:
    """Some objects keep a record of their latest use, which one use after another replaces with a copy."""
    return _is_equivalent(new, old) or (objects.native_state(new) or 0) == objects.native_state(old)


class Snapshot:
    """What is within a reach, as it is now."""

    def __init__(self, reach: Reach) -> None:
        # Where an iterator stands cannot be seen, so it may always have moved.
        self.is_volatile = reach.only_read and bool(reach.iterators)
        # Some trace, perhaps another thread's, may have stand-ins in place now or at a later check.
        self._entries = [(item, key, original_of(item.get(key, MISSING))) for (_, key), item in reach.entries.items()]
        self._attributes = [(item, name, getattr(item, name, MISSING)) for (_, name), item in reach.attributes.items()]
        cells = {id(cell): cell for cell in (*reach.cells, *reach.other_cells)}.values()
        self._cells = [(cell, original_of(cell_contents(cell))) for cell in cells]
        self._namespaces = [(item, len(item), _names_in(item)) for item in reach.namespaces.values()]
        self._contents = {id(item): [(view, [*view]) for view in objects.views_of(item)] for item in reach.containers}
        self._views = [pair for pairs in self._contents.values() for pair in pairs]
        self._tables, self._table_bytes = list(reach.tables), marshal.dumps(reach.tables, _MARSHAL_VERSION)
        self._arrays = [(array, _fingerprint(array)) for array in reach.arrays]
        readings: list[Callable[[], Any]] = [
            *reach.readings,
            *(functools.partial(randomness.state_of, generator) for generator in reach.generators),
            *(functools.partial(_still_holds, function, objects.memoised(function)) for function in reach.memoised),
            *([raised_kinds] if raised_kinds() else []),  # checks that are compiled in must go when their setting does
        ]
        self._readings = [(read, read()) for read in readings]

    def has_changed(self, ignoring_traced: bool = False, same: Callable[[Any, Any], bool] = _is_equivalent) -> bool:
        """`ignoring_traced` passes over arrays that have become traced, since writes to those are followed.

        `same` tells whether an object that has taken another's place is as good as that one.
        """
        if self.is_volatile:
            return True
        # This runs on every call of a compiled function, hence the plain loops.
        for mapping, key, old in self._entries:
            if (new := mapping.get(key, MISSING)) is not old and not same(new, old):
                return True
        for owner, name, old in self._attributes:
            if (new := getattr(owner, name, MISSING)) is not old and not same(new, old):
                return True
        for cell, old in self._cells:
            try:
                new = cell.cell_contents
            except ValueError:  # not assigned yet
                new = MISSING
            if new is not old and not same(new, old):
                return True
        for array, old in self._arrays:
            if _fingerprint(array) != old and not (ignoring_traced and is_traced(array)):
                return True
        for view, old in self._views:
            if len(view) != len(old) or not (all(map(is_, view, old)) or all(map(same, view, old))):
                return True
        for namespace, size, names in self._namespaces:
            if len(namespace) != size and _names_in(namespace) != names:
                return True
        try:
            if self._tables and marshal.dumps(self._tables, _MARSHAL_VERSION) != self._table_bytes:
                return True
        except ValueError:  # some other object has taken a number's place
            return True
        return bool(self._readings) and any(read() != old for read, old in self._readings)

    def changed_containers(self) -> set[int]:
        """The ids of the containers that hold something else now."""
        return {
            identity
            for identity, views in self._contents.items()
            if any(len(view) != len(old) or not all(map(is_copy, view, old)) for view, old in views)
        }

    def accept_cached_properties(self, owners: list[Any]) -> None:
        """Count what the owners' cached properties have stored since as having been there."""
        for owner in owners:
            attributes = objects.instance_dict(owner)
            if id(attributes) in self._contents:
                (_, names), (_, values) = self._contents[id(attributes)]
                cached = [name for name in [*attributes][len(names) :] if name in objects.cached_properties(owner)]
                names += cached
                values += map(attributes.get, cached)


def watched(roots: list[Any], trace: Callable[[Reach], R]) -> tuple[R, Snapshot]:
    """What `trace` gives for the reach of `roots`, and the outside values for which that holds."""
    reach = Reach(roots, only_read=True)
    # Taken before the trace: a function that advances what it reads must be traced again at its next call.
    snapshot = Snapshot(reach)
    with randomness.noting_draws() as draws:
        result = trace(reach)
    snapshot.accept_cached_properties(reach.lazy)
    is_changed = snapshot.has_changed()
    if draws or (is_changed and snapshot.has_changed(same=is_copy)):
        snapshot.is_volatile = True
    elif is_changed or reach.may_grow:  # what the trace has imported or put in a cache was read too
        snapshot = Snapshot(Reach(roots, only_read=True))
    return result, snapshot


def _names_in(namespace: Mapping[str, Any]) -> set[str]:
    """Without stand-ins, and without the names that Python itself adds, such as `__slotnames__`."""
    members = dict(namespace).items()
    return {name for name, item in members if original_of(item) is not MISSING and (callable(item) or name[:2] != "__")}


def _still_holds(function: Any, held: list[Any]) -> bool:
    """Whether a memoised function has forgotten nothing. What it has learnt since does not matter."""
    return set(map(id, objects.memoised(function))).issuperset(map(id, held))


def _fingerprint(array: Any) -> Any:
    if type(array) is not np.ndarray:
        if isinstance(array, ConcreteArray):
            return array.version
        if isinstance(array, TracedArray):
            if array.buffer.known is None:
                return None  # it is read afresh at each call
            array = array.known()
        array = np.asarray(array)
    if array.nbytes > _LARGEST_DISTRUSTED and not array.flags.writeable and array.flags.owndata:
        # An older view may still write to it. The step is odd, so that it does not keep to one column.
        return array.shape, array.dtype, array.ravel("K")[:: array.size // _SAMPLES | 1].tobytes()
    # Long strings lie outside the array's own bytes.
    return array.shape, array.dtype, array.tolist() if array.dtype.kind == "T" else array.tobytes("A")
