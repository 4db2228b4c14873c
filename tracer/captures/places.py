"""The places in which objects keep their state, and the walk that finds them."""

import array
import collections
import contextvars
import enum
import functools
import gc
import inspect
import io
import itertools
import mmap
import operator
import queue
import random
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tracer.captures import objects, randomness
from tracer.captures.objects import COLLECTIONS, MISSING
from tracer.captures.origins import Origin, is_users, origin_of, package_of
from tracer.tracing import trees
from tracer.tracing.array import TracedArray
from tracer.tracing.concrete import ConcreteArray

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, np.float64, np.int64})
# These are what `marshal` writes with its type.
_TABLE_ENTRIES = frozenset({type(None), bool, int, float, complex, str, list, tuple})
_LARGE_TABLE = 16
_DEEPEST_TABLE = 4
_MEMOISED = type(functools.cache(len))


class Inside(enum.Enum):
    """Where an object was found, if not in a variable or an attribute of the user's."""

    PACKAGE = enum.auto()  # in an installed package that may be the user's
    LIBRARY = enum.auto()  # among the workings of a library's object


# The name of the user's variable or attribute through which an object was found, or else whose it is.
Route = str | Inside


class Places:
    """What has to be looked at again to know that some objects are unchanged. A subclass follows code."""

    def __init__(self, into_libraries: bool) -> None:
        self.into_libraries = into_libraries
        self.entries: dict[tuple[int, Any], Mapping[Any, Any]] = {}  # by (id of the mapping, key)
        self.attributes: dict[tuple[int, str], Any] = {}  # by (id of the owner, name)
        self.containers: list[Any] = []
        self.tables: list[Any] = []  # large nests of lists and plain numbers
        self.arrays: list[Any] = []
        self.readings: list[Callable[[], Any]] = []  # each gives equal values while its object is unchanged
        self.generators: list[Any] = []  # of random numbers
        self.iterators: list[Any] = []
        self.memoised: list[Any] = []  # the user's functions under `functools.lru_cache`
        self.lazy: list[Any] = []  # objects with a `functools.cached_property` that is not filled yet
        self.passed_over: list[Any] = []  # the libraries' objects, without `into_libraries`
        self.caches: set[int] = set()  # the ids of the containers that merely reading an object may fill
        self._unreadable: dict[int, tuple[Any, set[Route]]] = {}
        self._seen: dict[int, Any] = {}
        self._pending: collections.deque[tuple[Any, Route]] = collections.deque()

    def _add(self, items: Iterable[Any], route: Route) -> None:
        """The user's own routes are taken first, so that what a library holds too counts as the user's."""
        if route is Inside.LIBRARY and not self.into_libraries:
            items = [item for item in items if callable(item) or type(item) is np.ndarray]
        found = [(item, route) for item in items if type(item) not in _ATOMS and item is not MISSING]
        if isinstance(route, Inside):
            self._pending.extendleft(found)
        else:
            self._pending.extend(found)

    def _walk(self) -> None:
        while self._pending:
            item, route = self._pending.pop()
            if id(item) not in self._seen:
                self._seen[id(item)] = item
                self._visit(item, route)
            elif id(item) in self._unreadable:
                self._unreadable[id(item)][1].add(route)

    def _entry(self, mapping: Mapping[Any, Any], key: Any) -> Any:
        self.entries[id(mapping), key] = mapping
        return mapping.get(key, MISSING)

    def _attribute(self, owner: Any, name: str) -> Any:
        self.attributes[id(owner), name] = owner
        return getattr(owner, name, MISSING)

    def _visit(self, item: Any, route: Route) -> None:
        cls = type(item)  # which a proxy cannot feign, as it can with `isinstance`
        if issubclass(cls, TracedArray | ConcreteArray):
            self.arrays.append(item)
        elif cls in COLLECTIONS or cls is np.ndarray or cls in objects.HOLDERS:
            self._visit_contents(item, route)
        elif cls is types.BuiltinFunctionType or cls is types.MethodWrapperType:
            if not (isinstance(item.__self__, types.ModuleType) or only_adds(item.__self__, item.__name__)):
                self._add([item.__self__], route)
        elif cls in weakref.ProxyTypes:
            self._add([item.__repr__.__self__], route)  # a proxy passes the lookup on to its object
        elif issubclass(cls, randomness.GENERATORS):
            self._visit_generator(item, route)
        elif issubclass(cls, Iterator) and cls.__module__ in ("builtins", "itertools"):
            self._visit_iterator(item, route)
        elif cls is contextvars.ContextVar:
            self._watch(functools.partial(item.get, None), route)
        elif cls is memoryview or (cls is mmap.mmap and route is not Inside.LIBRARY):
            self.arrays.append(item)
        elif objects.is_handle(cls):
            self._unreadable[id(item)] = item, {route}
        elif not objects.is_inert(cls):
            self._visit_object(item, route)

    def _visit_contents(self, item: Any, route: Route) -> None:
        """What an instance of a built-in class holds, apart from any attributes."""
        if isinstance(item, np.ndarray | array.array | bytearray):
            self.arrays.append(item)
            if isinstance(item, np.ndarray) and item.dtype.hasobject and item.dtype.kind != "T":
                held = np.asarray(item).ravel().tolist()
                self._seen[id(held)] = held  # the array's bytes are addresses, which must not be used again
                self._add(held, route)
        elif type(item) is list and _is_large_table(item):
            self.tables.append(item)
        elif isinstance(item, COLLECTIONS):
            if not isinstance(item, tuple | frozenset):
                self.containers.append(item)
            for view in objects.views_of(item):
                self._add(_without_tuples(view), route)
            if isinstance(item, collections.defaultdict):
                self._add([self._attribute(item, "default_factory")], route)
        elif isinstance(item, objects.HOLDERS):
            self._add(gc.get_referents(item), route)
        elif isinstance(item, weakref.ref):
            self._watch(item, route)

    def _watch(self, get: Callable[[], Any], route: Route) -> None:
        held = [get()]
        self.readings.append(lambda: get() is held[0])
        self._add(held, route)

    def _visit_generator(self, generator: Any, route: Route) -> None:
        if randomness.is_global(generator) and (route is Inside.LIBRARY or isinstance(generator, random.Random)):
            return  # a draw from it is noticed wherever it happens
        if route is Inside.LIBRARY:
            self.readings.append(functools.partial(randomness.state_of, generator))
        else:
            self.generators.append(generator)

    def _visit_iterator(self, iterator: Any, route: Route) -> None:
        if isinstance(route, str) or (route is Inside.PACKAGE and inspect.isgenerator(iterator)):
            self.iterators.append(iterator)
        else:  # packages keep counters that most calls never advance
            self.readings.append(lambda: (repr(iterator), operator.length_hint(iterator)))

    def _visit_object(self, item: Any, route: Route) -> None:
        cls, origin, attributes = type(item), origin_of(item), objects.instance_dict(item)
        if objects.cached_properties(item) - attributes.keys():
            self.lazy.append(item)
        if origin is Origin.TRACER:
            self._visit_tracers_object(item, route)
        elif origin is Origin.LIBRARY and (_is_code(item) or package_of(item) in ("jax", "jaxlib")):
            self._visit_contents(item, route)
            self._add(filter(callable, [*attributes.values(), *gc.get_referents(item)]), Inside.LIBRARY)
            if cls is _MEMOISED and is_users(item.__wrapped__) and self.into_libraries:
                self.memoised.append(item)
                self._add(objects.memoised(item), Inside.LIBRARY)
        elif origin is Origin.USER or cls.__module__ in ("types", "argparse", "collections", "builtins", "_thread"):
            self._visit_state(item, route, route)
        elif origin is Origin.INSTALLED:  # one that is indexed may stand for data that is kept elsewhere
            self._visit_state(item, route, route if hasattr(cls, "__getitem__") else Inside.PACKAGE)
        elif self.into_libraries:
            self._visit_state(item, route, Inside.LIBRARY)
        else:
            self.passed_over.append(item)
            self._visit_contents(item, route)
            self._add(attributes.values(), Inside.LIBRARY)

    def _visit_tracers_object(self, item: Any, route: Route) -> None:
        if hasattr(type(item), "__tracer_reads__"):
            self._add(item.__tracer_reads__(), route)
        elif not isinstance(item, trees.Static):
            self._visit_contents(item, route)
            for name, value in list((attributes := objects.instance_dict(item)).items()):
                if not name.startswith("_") or type(value) is np.ndarray:
                    self._add([self._entry(attributes, name)], route)
                elif callable(value):
                    self._add([value], route)

    def _visit_state(self, item: Any, route: Route, inner: Route) -> None:
        """Everything that the object holds. `inner` is the route to its attributes."""
        cls, attributes = type(item), objects.instance_dict(item)
        self._visit_contents(item, route)
        if origin_of(cls) is not Origin.LIBRARY:
            self._add([self._attribute(item, "__class__")], route)
        has_dict = attributes is objects.instance_dict(item)  # or else each call gives a new, empty one
        if has_dict and id(attributes) not in self._seen:
            self._seen[id(attributes)] = attributes
            self._attribute(item, "__dict__")
            self.containers.append(attributes)
            self.caches.add(id(attributes))
        slots = {name: self._attribute(item, name) for name in objects.slot_names(cls)}
        for name, value in {**attributes, **slots}.items():
            if "cache" in str(name):
                self.caches.add(id(value))
            self._add([value], inner if isinstance(inner, Inside) else str(name))
        if objects.has_native_state(cls) and not isinstance(item, io.IOBase):
            self._visit_native(item, route)

    def _visit_native(self, item: Any, route: Route) -> None:
        if not self.into_libraries:
            return
        code: list[Any] = []
        if objects.native_state(item, code) is not None:
            self.readings.append(functools.partial(objects.native_state, item))
            self._add(code, Inside.LIBRARY)
        elif not objects.is_compiled_code(item):
            self._unreadable.setdefault(id(item), (item, set()))[1].add(route)


def only_adds(owner: Any, method: str) -> bool:
    """A function that only adds to a collection, as to a log, does not depend on what is in it."""
    is_collection = issubclass(type(owner), (*COLLECTIONS, queue.Queue, queue.SimpleQueue))
    return is_collection and method in ("append", "appendleft", "extend", "add", "put", "put_nowait")


def _is_code(item: Any) -> bool:
    """Whether a library's object is a function or a descriptor, which matters only for the functions that it wraps."""
    return isinstance(item, np.ufunc) or inspect.ismethoddescriptor(item) or inspect.isdatadescriptor(item)


def _without_tuples(items: Iterable[Any]) -> Iterator[Any]:
    """The items, with their contents in place of shallow tuples. That is far quicker than a visit to each row."""
    for _ in range(_DEEPEST_TABLE):
        items = list(items)
        yield from [item for item in items if type(item) is not tuple]
        if not (rows := {id(item): item for item in items if type(item) is tuple}):
            return
        items = itertools.chain.from_iterable(rows.values())
    yield from items


def _is_large_table(level: list[Any]) -> bool:
    """Whether a list is a shallow nest of lists and tuples, with many plain values and nothing else."""
    count = 0
    for _ in range(_DEEPEST_TABLE):
        if not _TABLE_ENTRIES.issuperset(map(type, level)):
            return False
        rows = [item for item in level if type(item) is tuple or type(item) is list]
        count += len(level) - len(rows)
        if not rows:
            return count > _LARGE_TABLE
        level = [*itertools.chain.from_iterable(rows)]
    return False
