"""Reading and replacing the objects in the places that a function can reach."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tracer.captures.objects import MISSING
from tracer.captures.reach import Reach, cell_contents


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


def all_slots(reach: Reach) -> Iterator[Slot]:
    """The variables, and the items and attributes of the containers."""
    yield from variables(reach)
    yield from (_item_slot(mapping, key) for (_, key), mapping in reach.entries.items() if isinstance(mapping, dict))
    for container in reach.containers:
        if isinstance(container, dict | list):
            keys = dict.keys(container) if isinstance(container, dict) else range(len(container))
            yield from (_item_slot(container, key) for key in keys)
    yield from (_attribute_slot(owner, name) for (_, name), owner in reach.attributes.items())


def member(owner: Any, name: str) -> Slot:
    """An attribute of a module or a class."""
    return Slot((id(owner), name), functools.partial(getattr, owner, name), functools.partial(setattr, owner, name))


def _item_slot(container: Any, key: Any) -> Slot:
    def get() -> Any:
        if isinstance(container, list):
            return container[key] if key < len(container) else MISSING
        return dict.get(container, key, MISSING)

    def put(item: Any) -> None:
        if item is MISSING:
            container.pop(key, None)
        else:
            container[key] = item

    return Slot((id(container), key), get, put)


def _attribute_slot(owner: Any, name: str) -> Slot:
    put = functools.partial(object.__setattr__, owner, name)
    return Slot((id(owner), name), functools.partial(getattr, owner, name, None), put)
