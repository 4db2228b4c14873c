"""Finding everything that a function can reach through its globals and closure."""

import array
import collections
import contextlib
import functools
import importlib.util
import inspect
import random
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tracer.captures.paths import Path, imports_used, paths_used
from tracer.errors import is_built_on_tracer, is_library_file
from tracer.tracing import trees
from tracer.tracing.array import TracedArray
from tracer.tracing.concrete import ConcreteArray

MISSING = object()

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, np.float64, np.int64})
_TABLE_ENTRIES = frozenset({type(None), bool, int, float, complex, str})  # what `marshal` writes with its type
_COLLECTIONS = (list, tuple, dict, set, frozenset, collections.deque)
# A function that only adds to a collection, as a log does, does not depend on what is in it.
_ADDING_METHODS = frozenset({"append", "appendleft", "extend", "add"})
_LARGE_TABLE = 16
_HEAP_TYPE = 1 << 9


class Reach:
    """The places that hold what `roots` can read. The code of installed libraries is taken to be constant.

    With `only_read`, it leaves out what a function updates and never reads.
    """

    def __init__(self, roots: Iterable[Any], only_read: bool = False) -> None:
        self.only_read = only_read
        self._left_out: list[tuple[types.FunctionType, Path]] = []
        self.entries: dict[tuple[int, Any], Mapping[Any, Any]] = {}  # by (id of the mapping, key)
        self.globals: dict[tuple[int, Any], dict[str, Any]] = {}  # the entries that are global variables
        self.cells: list[types.CellType] = []
        self.containers: list[Any] = []
        self.tables: list[Any] = []  # large nests of lists and plain numbers
        self.arrays: list[Any] = []
        self.generators: list[Any] = []  # of random numbers
        self.iterators: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._pending = list(roots)
        # A user's own package may be installed too.
        self._own_packages = {_package(_innermost(root)) for root in self._pending[:1]} - {"numpy", "scipy", "jax"}
        self._walk()

    def add_updated(self) -> None:
        """Go on to what `only_read` left out."""
        self.only_read = False
        while self._left_out:
            self._visit_path(*self._left_out.pop())
        self._walk()

    def _walk(self) -> None:
        while self._pending:
            item = self._pending.pop()
            if type(item) not in _ATOMS and id(item) not in self._seen:
                self._seen[id(item)] = item
                self._visit(item)

    def _visit(self, item: Any) -> None:
        if isinstance(item, np.ndarray | TracedArray | ConcreteArray | array.array | bytearray):
            self.arrays.append(item)
        elif isinstance(item, types.FunctionType):
            self._visit_function(item)
        elif isinstance(item, types.MethodType):
            self._pending += [item.__func__, item.__self__]
        elif isinstance(item, functools.partial):
            self._pending += [item.func, item.args, item.keywords]
        elif isinstance(item, property):
            self._pending.append(item.fget)
        elif isinstance(item, staticmethod | classmethod | functools.cached_property):
            self._pending.append(getattr(item, "__func__", None) or item.func)  # type: ignore[union-attr]
        elif isinstance(item, np.random.Generator | np.random.RandomState | random.Random):
            self.generators.append(item)
        elif isinstance(item, Iterator) and type(item).__module__ in ("builtins", "itertools"):
            self.iterators.append(item)
        elif isinstance(item, _COLLECTIONS):
            self._visit_collection(item)
        elif isinstance(item, type | types.ModuleType):
            self._visit_namespace(item)
        elif hasattr(type(item), "__tracer_reads__") and not self._is_users(type(item)):
            self._pending += item.__tracer_reads__()
        elif not isinstance(item, trees.Static) and item is not MISSING:
            self._visit_object(item)

    def _visit_function(self, function: types.FunctionType) -> None:
        if not self._is_users(function):  # but it may wrap a user's function
            self._pending += [item for item in map(cell_contents, function.__closure__ or ()) if callable(item)]
            self._pending.append(getattr(function, "__wrapped__", None))
            return
        self._pending += [function.__defaults__, function.__kwdefaults__]
        for path in paths_used(function.__code__):
            self._visit_path(function, path)
        for module, name in imports_used(function.__code__):
            with contextlib.suppress(ImportError):  # a relative import outside a package, which the call will report
                self._visit_import(importlib.util.resolve_name(module, function.__globals__.get("__package__")), name)

    def _visit_import(self, module: str, name: str) -> None:
        if module not in sys.modules:
            if self.only_read:  # it is to be looked at once the trace has imported it, which is no side effect
                self._entry(sys.modules, module)
        elif self._holds_attribute(sys.modules[module], name):
            self._pending.append(self._entry(vars(sys.modules[module]), name))

    def _visit_path(self, function: types.FunctionType, path: Path) -> None:
        if self.only_read and not path.is_read:
            self._left_out.append((function, path))
        elif path.is_global:
            self.globals[id(function.__globals__), path.name] = function.__globals__
            self._follow(self._entry(function.__globals__, path.name), path.steps)
        else:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(path.name)]
            self.cells.append(cell)
            self._follow(cell_contents(cell), path.steps)

    def _follow(self, item: Any, steps: Iterable[tuple[str, Any]]) -> None:
        for kind, key in steps:
            if kind == "item" and type(item) is dict:
                item = self._entry(item, key)
            elif kind == "attribute" and isinstance(item, _COLLECTIONS) and key in _ADDING_METHODS:
                return
            elif kind == "attribute" and self._holds_attribute(item, key):
                item = self._entry(vars(item), key)
            else:
                break
        self._pending.append(item)

    def _holds_attribute(self, item: Any, name: str) -> bool:
        if isinstance(item, types.ModuleType):
            return self._is_users(item) and name in vars(item)
        is_instance = not isinstance(item, type) and not hasattr(type(item), name)
        return is_instance and name in _instance_dict(item)

    def _entry(self, mapping: Mapping[Any, Any], key: Any) -> Any:
        self.entries[id(mapping), key] = mapping
        return mapping.get(key, MISSING)

    def _visit_collection(self, item: Any) -> None:
        if type(item) is list and _count_of_atoms(item) > _LARGE_TABLE:
            self.tables.append(item)
            return
        if not isinstance(item, tuple | frozenset):
            self.containers.append(item)
        self._pending += [*children(item), type(item)]

    def _visit_namespace(self, namespace: type | types.ModuleType) -> None:
        if self._is_users(namespace):
            members = vars(namespace).copy()  # another thread's trace may add a stand-in to it
            names = [name for name, item in members.items() if callable(item) or not name.startswith("__")]
            self._pending += [self._entry(vars(namespace), name) for name in names]
            self._pending += getattr(namespace, "__bases__", ())

    def _visit_object(self, item: Any) -> None:
        attributes = _instance_dict(item)
        if self._is_users(type(item)) or type(item).__module__ in ("types", "argparse", "collections"):
            if trees.contents(item) is not None:
                self.containers.append(item)
            self._pending += [*children(item), type(item)]
        else:  # of a library's object, only what it wraps: the rest may be caches and counters
            for name, value in list(attributes.items()):
                if name == "__wrapped__" or type(value) is np.ndarray:
                    self._pending.append(self._entry(attributes, name))

    def _is_users(self, item: Any) -> bool:
        file: str | None
        if isinstance(item, types.FunctionType):
            file = item.__code__.co_filename
        else:
            module = item if isinstance(item, types.ModuleType) else sys.modules.get(item.__module__)
            is_from_exec = isinstance(item, type) and item.__module__ == "builtins" and item.__flags__ & _HEAP_TYPE
            if module is None or is_from_exec or _package(item) == "__main__":
                return True
            file = vars(module).get("__file__")
        if file is None or is_built_on_tracer(file):
            return False
        return not is_library_file(file) or _package(item) in self._own_packages


def children(container: Any) -> tuple[Any, ...]:
    """Everything that a container holds, keys included."""
    if isinstance(container, dict):
        return (*container, *container.values())
    if isinstance(container, _COLLECTIONS):
        return tuple(container)
    return tuple(trees.attributes(container).values())


def cell_contents(cell: types.CellType) -> Any:
    try:  # at every call, where `contextlib.suppress` would be felt
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return MISSING


def _instance_dict(item: Any) -> dict[str, Any]:
    return object.__getattribute__(item, "__dict__") if type(item).__dictoffset__ else {}


def _innermost(function: Any) -> Any:
    return inspect.unwrap(function) if callable(function) else function


def _package(item: Any) -> str:
    name = item.__name__ if isinstance(item, types.ModuleType) else getattr(item, "__module__", None)
    return str(name).partition(".")[0]


def _count_of_atoms(item: Any, depth: int = 4) -> float:
    """In a shallow nest of lists and tuples. Negative if it holds anything else."""
    if type(item) not in (list, tuple) or not depth:
        return -np.inf
    count = 0.0
    for child in item:
        count += 1 if type(child) in _TABLE_ENTRIES else _count_of_atoms(child, depth - 1)
    return count
