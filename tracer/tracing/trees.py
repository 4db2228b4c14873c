"""Taking nested containers and objects apart into arrays and a hashable structure, and putting them together."""

import collections
import copyreg
import dataclasses
import enum
import functools
import operator
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import jax
import numpy as np

from tracer.errors import TraceError
from tracer.tracing.array import TracedArray
from tracer.tracing.concrete import ConcreteArray

# ("leaf",), ("static", type, value), ("again", number) or ("container", type, keys, children)
Node: TypeAlias = tuple[Any, ...]
LEAF: Node = ("leaf",)

_LEAVES = (np.ndarray, TracedArray, float, complex, np.number, np.bool_, ConcreteArray, jax.Array)
_OPAQUE = (
    *(type(None), int, str, bytes, enum.Enum, type, np.dtype, np.ufunc, range, frozenset, functools.partial),
    *(types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.ModuleType),
)


class Static:
    """Base class of immutable, hashable objects that are passed whole: their numbers are not traced."""

    __slots__ = ()


@dataclasses.dataclass(frozen=True)
class _Attribute:
    """The key of an attribute that an instance of a subclass of tuple, list or dict has beside its items."""

    name: str


class Flattener:
    """Collects the leaves and mutable containers of trees. With `trace_ints`, Python ints are leaves as well."""

    def __init__(self, trace_ints: bool = False) -> None:
        self.leaves: list[Any] = []
        self.containers: list[Any] = []
        self.statics: list[Any] = []
        self._leaf_types = (*_LEAVES, int) if trace_ints else _LEAVES
        self._seen: dict[int, Node] = {}

    def visit(self, item: Any) -> Node:
        if type(item) is np.ndarray or (isinstance(item, self._leaf_types) and not isinstance(item, enum.Enum)):
            self.leaves.append(item)
            return LEAF
        if id(item) in self._seen:
            return self._seen[id(item)]
        parts = None if isinstance(item, (*_OPAQUE, Static)) else contents(item)
        if parts is None:
            return self._static(item)
        if not isinstance(item, tuple | slice):
            self._seen[id(item)] = ("again", len(self.containers))
            self.containers.append(item)
        factory = item.default_factory if isinstance(item, collections.defaultdict) else None
        leaf_types = self._leaf_types
        if hasattr(type(item), "__tracer_state__"):  # its ints are structure, such as a qubit count
            self._leaf_types = _LEAVES
        children = tuple(map(self.visit, parts[1]))
        self._leaf_types = leaf_types
        return "container", (type(item), factory), parts[0], children

    def _static(self, item: Any) -> Node:
        if type(item).__hash__ is None:
            raise TraceError(f"cannot trace through a {type(item).__name__}: use a tuple, list, dict or plain object")
        self.statics.append(item)
        return "static", type(item), item


def contents(item: Any) -> tuple[tuple[Any, ...] | None, Sequence[Any]] | None:
    """A container's keys, if it has any, and children. None for an object whose state Python does not show."""
    if isinstance(item, tuple | list | dict):
        keys, children = (tuple(item), tuple(item.values())) if isinstance(item, dict) else (None, item)
        if type(item) in (tuple, list, dict) or getattr(item, "__dict__", None) is item or not attributes(item):
            return keys, children
        extra = attributes(item)
        return (*(keys or range(len(item))), *map(_Attribute, extra)), (*children, *extra.values())
    if isinstance(item, slice):
        return None, (item.start, item.stop, item.step)
    if not _is_plain(type(item)):
        return None
    state = item.__tracer_state__() if hasattr(type(item), "__tracer_state__") else attributes(item)
    return tuple(state), tuple(state.values())


def _is_plain(cls: type) -> bool:
    """Whether an instance is no more than its attributes."""
    return cls is not object and _built_in_bases(cls) in ([object], [types.SimpleNamespace, object])


def _built_in_bases(cls: type) -> list[Any]:
    return [base for base in cls.__mro__ if isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)]


def attributes(item: Any) -> dict[str, Any]:
    slots = copyreg._slotnames(type(item))  # type: ignore[attr-defined]
    return {**getattr(item, "__dict__", {}), **{name: getattr(item, name) for name in slots if hasattr(item, name)}}


def fill(container: Any, keys: tuple[Any, ...] | None, children: Iterable[Any]) -> None:
    """Replace what a mutable container holds."""
    if keys is None:
        container[:] = children
        return
    state = dict(zip(keys, children))
    if isinstance(container, tuple | list | dict):
        items = {key: child for key, child in state.items() if type(key) is not _Attribute}
        if isinstance(container, dict):
            container.clear()
            for key, child in items.items():
                container[key] = child
        elif isinstance(container, list):
            container[:] = items.values()
        if len(items) == len(state):
            return
        state = {key.name: child for key, child in state.items() if key not in items}
    for name in attributes(container).keys() - state.keys():
        object.__delattr__(container, name)
    for name, child in state.items():
        object.__setattr__(container, name, child)


class Builder:
    """The reverse of a `Flattener`. It refills the containers in `reuse`, by their numbers, in place of new ones."""

    def __init__(self, leaves: Sequence[Any], reuse: dict[int, Any] | None = None) -> None:
        self.containers: list[Any] = []
        self._next_leaves: Iterator[Any] = iter(leaves)
        self._reuse = reuse or {}

    def build(self, node: Node) -> Any:
        if node is LEAF:
            return next(self._next_leaves)
        if node[0] != "container":
            return node[2] if node[0] == "static" else self.containers[node[1]]
        _, (cls, factory), keys, children = node
        if issubclass(cls, tuple):
            parts = list(map(self.build, children))
            result = tuple.__new__(cls, [part for key, part in zip(keys, parts) if type(key) is int] if keys else parts)
            if keys:
                fill(result, keys, parts)
            return result
        if cls is slice:
            return slice(*map(self.build, children))
        container = self._reuse[len(self.containers)] if len(self.containers) in self._reuse else _empty(cls, factory)
        self.containers.append(container)
        fill(container, keys, [self.build(child) for child in children])
        return container


def _empty(cls: type, factory: Any) -> Any:
    container = _built_in_bases(cls)[0].__new__(cls)
    if factory is not None:
        container.default_factory = factory
    return container


def same_contents(container: Any) -> Callable[[], bool]:
    """A test of whether the container still holds the very objects that it holds now."""
    keys, children = contents(container) or (None, ())
    children = tuple(children)

    def check() -> bool:
        new_keys, new = contents(container) or (None, ())
        return new_keys == keys and len(new) == len(children) and all(map(operator.is_, new, children))

    return check


def reused(containers: Sequence[Any], copies: Sequence[Any]) -> dict[int, int]:
    """For each of `containers` that is among `copies`, its number there."""
    numbers = {id(copy): number for number, copy in enumerate(copies)}
    return {place: numbers[id(item)] for place, item in enumerate(containers) if id(item) in numbers}


def flatten(tree: Any, trace_ints: bool = False) -> tuple[list[Any], Node]:
    flattener = Flattener(trace_ints=trace_ints)
    node = flattener.visit(tree)
    return flattener.leaves, node


def unflatten(node: Node, leaves: Sequence[Any]) -> Any:
    if node is LEAF:
        return leaves[0]
    is_flat_tuple = node[1] == (tuple, None) and node[3].count(LEAF) == len(node[3])  # as most results are
    return tuple(leaves[: len(node[3])]) if is_flat_tuple else Builder(leaves).build(node)


def map_leaves(function: Any, tree: Any) -> Any:
    leaves, node = flatten(tree)
    return unflatten(node, [function(leaf) for leaf in leaves])
