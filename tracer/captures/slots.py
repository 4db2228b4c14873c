"""Reading and replacing the objects in the places that a function can reach."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tracer.captures.objects import MISSING
from tracer.captures.reach import Reach, cell_contents
from tracer.tracing.array import is_traced

_NUMERIC = (np.ndarray, np.number, int, float, complex)


class Slot(NamedTuple):
    """A place that holds one object."""

    identity: Any
    get: Callable[[], Any]
    put: Callable[[Any], None]


def variables(reach: Reach) -> Iterator[Slot]:
    """The global and closure variables."""
    for (_, name), namespace in reach.globals.items():
        yield _item_slot(namespace, name)
    for cell in reach.cells:
        yield _attribute_slot(cell, "cell_contents")._replace(get=functools.partial(cell_contents, cell))


def watching_numbers(reach: Reach) -> Callable[[], Iterator[tuple[Slot, Any]]]:
    """A way to find the places that hold a plain number or array now and a traced one then, with what they held."""
    entries = (_item_slot(mapping, key) for (_, key), mapping in reach.entries.items() if isinstance(mapping, dict))
    slots = [(slot, slot.get()) for slot in (*variables(reach), *entries)]
    # There may be thousands of these, so they get a slot only if they need one.
    attributes = [(owner, name, getattr(owner, name, None)) for (_, name), owner in reach.attributes.items()]
    containers = [(item, _contents(item)) for item in reach.containers if isinstance(item, dict | list)]

    def now_traced() -> Iterator[tuple[Slot, Any]]:
        yield from ((slot, old) for slot, old in slots if is_traced(slot.get()))
        for owner, name, old in attributes:
            if is_traced(getattr(owner, name, None)):
                yield _attribute_slot(owner, name), old
        for container, before in containers:
            for key, item in _contents(container).items():
                if item is not before.get(key) and is_traced(item):
                    yield _item_slot(container, key), before.get(key)

    return lambda: ((slot, old) for slot, old in now_traced() if issubclass(type(old), _NUMERIC))


def _contents(container: Any) -> dict[Any, Any]:
    return dict(dict.items(container) if isinstance(container, dict) else enumerate(container))


def member(owner: Any, name: str) -> Slot:
    """An attribute of a module or a class."""
    return Slot((id(owner), name), functools.partial(getattr, owner, name), functools.partial(setattr, owner, name))


def _item_slot(container: Any, key: Any) -> Slot:
    def get() -> Any:
        return container[key] if isinstance(container, list) else dict.get(container, key, MISSING)

    def put(item: Any) -> None:
        if item is MISSING:
            container.pop(key, None)
        else:
            container[key] = item

    return Slot((id(container), key), get, put)


def _attribute_slot(owner: Any, name: str) -> Slot:
    put = functools.partial(object.__setattr__, owner, name)
    return Slot((id(owner), name), functools.partial(getattr, owner, name, None), put)
