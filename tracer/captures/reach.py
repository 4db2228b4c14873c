"""Finding everything that a function can reach through its globals, its closure and its imports."""

import contextlib
import functools
import importlib.util
import inspect
import io
import os
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from tracer.captures import objects
from tracer.captures.objects import MISSING
from tracer.captures.origins import Origin, is_users, origin_of, package_of
from tracer.captures.paths import Path, imports_used, names_read, paths_used
from tracer.captures.places import Inside, Places, Route, only_adds
from tracer.errors import TraceError

_ARGUMENT = "an argument"
_IMPORTERS = ("import_module", "__import__", "modules")


class Reach(Places):
    """The places that hold what `roots` can read. The code of well-known libraries is taken to be constant.

    With `only_read`, it leaves out what a function updates and never reads. Without `into_libraries`, it leaves out
    the workings of libraries' objects and of other installed packages, where a read may fill a cache.
    """

    def __init__(self, roots: Iterable[Any], only_read: bool = False, into_libraries: bool = True) -> None:
        super().__init__(into_libraries)
        self.only_read = only_read
        self.globals: dict[tuple[int, Any], dict[str, Any]] = {}  # the variables that may be given stand-ins
        self.cells: list[types.CellType] = []  # likewise
        self.other_cells: list[types.CellType] = []
        self.namespaces: dict[int, Mapping[str, Any]] = {}  # those in which a new name matters
        self._left_out: list[tuple[types.FunctionType, Path]] = []
        self.names = {_ARGUMENT}  # all that the user's code may look up
        self._strings: set[str] = set()  # those that the user's variables hold, which may name modules
        self._searched: dict[int, dict[str, Any]] = {}  # namespaces in which only those names matter
        roots = list(roots)
        self._own_packages = {package_of(_innermost(root)) for root in roots[:1]}
        self._add(roots, _ARGUMENT)
        self._walk()

    def add_updated(self) -> None:
        """Go on to what `only_read` left out."""
        self.only_read = False
        while self._left_out:
            self._visit_path(*self._left_out.pop())
        self._walk()

    def require_readable(self) -> None:
        """Raise if the user's code names an object in which a change could not be noticed."""
        for item, routes in self._unreadable.values():
            for name in sorted(name for name in self.names if name in routes):
                raise TraceError(
                    f"the function reads {name if name == _ARGUMENT else repr(name)}, which is or holds an object of "
                    f"type {type(item).__module__}.{type(item).__name__}. A change in that cannot be noticed, so a "
                    "later call could give an old result. Read what you need from it outside the function, and "
                    "pass that in"
                )

    @property
    def may_grow(self) -> bool:
        """Whether a trace may bring more within reach, though it changes none of the places."""
        return bool(self.lazy or self.memoised) or not self.names.isdisjoint(_IMPORTERS)

    def _add(self, items: Iterable[Any], route: Route) -> None:
        items = list(items)
        if isinstance(route, str):
            self._strings.update(item for item in items if type(item) is str)
        super()._add(items, route)

    def _walk(self) -> None:
        while self._pending:
            super()._walk()
            if not self.names.isdisjoint(_IMPORTERS):
                for name in sys.modules.keys() & (self.names | self._strings):
                    self._visit_import(name, ())
            takes_any_name = not self.names.isdisjoint(("getattr", "hasattr", "vars", "__dict__"))
            for namespace in self._searched.values():
                if takes_any_name:
                    self.namespaces[id(namespace)] = namespace
                for name in list(namespace):
                    is_read = name in self.names or (takes_any_name and not name.startswith("__"))
                    if is_read and (id(namespace), name) not in self.entries:
                        self._add([self._entry(namespace, name)], name)

    def _visit(self, item: Any, route: Route) -> None:
        if type(item) is types.FunctionType:
            self._visit_function(item, route)
        elif issubclass(type(item), type | types.ModuleType):
            self._visit_class_or_module(item)
        elif item is not sys.modules:  # the modules that a function names are among its imports
            super()._visit(item, route)

    def _is_own(self, item: Any) -> bool:
        """Whether code is surely the user's."""
        origin = origin_of(item)
        return origin is Origin.USER or (origin is Origin.INSTALLED and package_of(item) in self._own_packages)

    def _is_followed(self, item: Any) -> bool:
        return is_users(item) if self.into_libraries else self._is_own(item)

    def _visit_function(self, function: types.FunctionType, route: Route) -> None:
        if not self._is_followed(function):
            self._visit_wrapper(function, route)
            return
        code, is_own = function.__code__, self._is_own(function)
        self._attribute(function, "__code__")
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):  # or else every call has passed all its arguments
                self._add([self._attribute(function, name)], _ARGUMENT if is_own else Inside.PACKAGE)
        self._searched[id(vars(function))] = vars(function)
        self.names |= names_read(code)
        for path in paths_used(code):
            self._visit_path(function, path)
        for module in imports_used(code):
            with contextlib.suppress(ImportError):  # a relative import outside a package, which the call will report
                name = importlib.util.resolve_name(module, function.__globals__.get("__package__"))
                self._visit_import(name, names_read(code))

    def _visit_wrapper(self, function: types.FunctionType, route: Route) -> None:
        """A library's function may wrap the user's functions and data."""
        held = [*map(cell_contents, function.__closure__ or ()), getattr(function, "__wrapped__", None)]
        if origin_of(function) is Origin.TRACER:
            held = [item for item in held if callable(item) or hasattr(type(item), "__tracer_reads__")]
            if route == _ARGUMENT:  # as an ansatz is, which the solver's own function calls
                self._own_packages.update(package_of(_innermost(item)) for item in held)
            self._add(held, route)
        else:
            self._add([*held, os.environ if function is os.getenv else None], Inside.LIBRARY)

    def _visit_import(self, name: str, attributes: Iterable[str]) -> None:
        # One that is missing is looked at once the trace has imported it, which is no side effect.
        module = self._entry(sys.modules, name) if self.only_read else sys.modules.get(name)
        if isinstance(module, types.ModuleType):
            if self._is_followed(module):
                self._searched[id(vars(module))] = vars(module)
            else:
                for attribute in attributes:
                    self._follow(module, [("attribute", attribute)], attribute)
        if "." in name:
            self._visit_import(name.rpartition(".")[0], attributes)

    def _visit_path(self, function: Any, path: Path) -> None:
        if self.only_read and not path.is_read:
            self._left_out.append((function, path))
            return
        is_own, namespace = self._is_own(function), function.__globals__
        route = path.name if is_own else Inside.PACKAGE
        if not path.is_global:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(path.name)]
            (self.cells if is_own else self.other_cells).append(cell)
            self._follow(cell_contents(cell), path.steps, route)
            return
        if is_own:
            self.globals[id(namespace), path.name] = namespace
        if (item := self._entry(namespace, path.name)) is MISSING:
            item = function.__builtins__.get(path.name)
            if path.name in ("globals", "eval", "exec") and is_own:
                self._visit_namespace(namespace, is_own)
            if _is_library_code(item):
                return
            self._entry(function.__builtins__, path.name)
        if is_own and item is sys and path.steps == (("attribute", "modules"),):  # as in `sys.modules[__name__]`
            self._visit_namespace(namespace, is_own)
        self._follow(item, path.steps, route)

    def _follow(self, item: Any, steps: Iterable[tuple[str, Any]], route: Route) -> None:
        """Take the lookups that are known to give the same at every call, and visit what they lead to."""
        for kind, key in steps:
            if kind == "item":
                if type(item) is not dict:
                    break
                item = self._entry(item, key)
            elif only_adds(item, key):
                return
            elif issubclass(type(item), io.IOBase) and key.startswith(("read", "get")):
                self._visit_native(item, route)  # a file is otherwise taken for a log
                return
            elif issubclass(type(item), type | types.ModuleType) and not self._is_followed(item):
                owners = item.__mro__ if isinstance(item, type) else [item]
                holder: Mapping[str, Any] = next((vars(owner) for owner in owners if key in vars(owner)), {})
                if isinstance(item := holder.get(key), types.ModuleType):
                    continue
                if key not in holder or _is_library_code(item):
                    return
                item, route = self._entry(holder, key), Inside.LIBRARY
            elif issubclass(type(item), types.ModuleType) and key in vars(item):
                item, route = self._entry(vars(item), key), key if self._is_own(item) else Inside.PACKAGE
            elif objects.holds_attribute(item, key):
                item, route = self._attribute(item, key), route if isinstance(route, Inside) else key
            else:
                break
        self._add([item], route)

    def _visit_class_or_module(self, item: type | types.ModuleType) -> None:
        if self._is_followed(item):
            self._visit_namespace(vars(item), self._is_own(item))
            is_derived = isinstance(item, type) and item.__bases__ != (object,)
            self._add([type(item), self._attribute(item, "__bases__") if is_derived else None], Inside.PACKAGE)

    def _visit_namespace(self, namespace: Mapping[str, Any], is_own: bool) -> None:
        self.namespaces[id(namespace)] = namespace
        for name, item in dict(namespace).items():  # a copy, since another thread's trace may add a stand-in
            if callable(item) or not name.startswith("__"):
                self._add([self._entry(namespace, name)], name if is_own else Inside.PACKAGE)


def _is_library_code(item: Any) -> bool:
    is_code = callable(item) or inspect.ismethoddescriptor(item)
    return is_code and not is_users(item) and item is not os.getenv  # which stands for `os.environ`


def cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return MISSING


def _innermost(function: Any) -> Any:
    """The function or callable object under any wrappers, partials and bindings."""
    while isinstance(function, functools.partial | types.MethodType):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    return inspect.unwrap(function) if callable(function) else function
