"""Going through a block's tree without recursion, since it may be of any depth."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import tracer

if TYPE_CHECKING:
    from blocks.circuits.block import Block

R = TypeVar("R")

CHILD_FIELDS = {"block", "blocks"}


def walk(block: Block) -> Iterator[Block]:
    """The block and all that it is made of, each before its children."""
    pending = [block]
    while pending:
        block = pending.pop()
        yield block
        pending += reversed(block.children())


def folded(
    block: Block,
    combine: Callable[[Block, list[R]], R],
    children: Callable[[Block], Sequence[Block]] = operator.methodcaller("children"),
) -> R:
    """`combine(block, the results of its children)` from the leaves up, once for a part that is used many times."""
    results: dict[int, R] = {}
    pending: list[tuple[Block, Sequence[Block] | None]] = [(block, None)]
    while pending:
        part, inside = pending.pop()
        if id(part) in results:
            continue
        if inside is None and (inside := children(part)):
            pending += [(part, inside), *((child, None) for child in reversed(inside))]
        else:
            results[id(part)] = combine(part, [results[id(child)] for child in inside])
    return results[id(block)]


class _Layout(tuple[Any, ...], tracer.Static):
    """Each part after its children: None for a leaf, or else its class, its children's numbers and its fields."""


def flat_form(block: Block) -> tuple[Any, ...]:
    """The layout, and then what may be traced: the leaves, and the fields that the layout has as None."""
    entries: list[Any] = []
    values: list[Any] = []

    def number(part: Block, children: list[int]) -> int:
        if not CHILD_FIELDS.isdisjoint(vars(part)):
            own = {name: vars(part)[name] for name in sorted(vars(part).keys() - CHILD_FIELDS)}
            fields = tuple((name, item if type(item) in (int, str, tuple) else None) for name, item in own.items())
            entries.append((type(part), tuple(children), fields))
            values.extend(own[name] for name, item in fields if item is None)
        else:
            entries.append(None)
            values.append(part)
        return len(entries) - 1

    folded(block, number)
    return _Layout(entries), *values


def from_flat_form(layout: _Layout, *values: Any) -> Block:
    parts: list[Block] = []
    rest = iter(values)
    for entry in layout:
        if entry is None:
            parts.append(next(rest))
            continue
        cls, children, fields = entry
        vars(shell := object.__new__(cls)).update((name, next(rest) if item is None else item) for name, item in fields)
        parts.append(shell.with_children([parts[number] for number in children]))
    return parts[-1]
