"""The pass that adds up the angles of rotations about one axis."""

import dataclasses
from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.values import Array
from blocks.passes.circuit import Circuit, CircuitPass
from blocks.passes.commuting import Entry, History, is_additive, site

# Longer sums are one reduction. Shorter ones stay scalar, which lets the engine compute many of them together.
_LONGEST_CHAINED = 8


class AngleSum:
    """A plain number plus multiples of traced ones, so that θ and −θ cancel."""

    def __init__(self) -> None:
        self.count, self._offset = 0, 0.0
        self._multiples: dict[Hashable, tuple[Array, Any]] = {}

    def add(self, angle: Array) -> None:
        self.count += 1
        if not tracer.is_traced(angle):
            self._offset += angle
            return
        base, key, scale, offset = tracer.linear_form(angle)
        self._offset += offset
        if scale := scale + self._multiples.pop(key, (None, 0))[1]:
            self._multiples[key] = base, scale

    def is_zero(self) -> bool:
        return not self._multiples and not self._offset

    def total(self) -> Array:
        terms = [base if scale == 1 else base * scale for base, scale in self._multiples.values()]
        terms += [self._offset] if self._offset or not terms else []
        return np.sum(np.stack(terms)) if len(terms) > _LONGEST_CHAINED else sum(terms[1:], terms[0])


@tracer.register_pass
@dataclasses.dataclass(frozen=True)
class MergeRotations(CircuitPass):
    """Merges rotations, shifts and phases across the gates that they commute with, and drops those that come to 0."""

    name: ClassVar[str] = "merge-rotations"

    def run(self, circuit: Circuit) -> Circuit:
        history = History()
        for leaf in circuit.operations:
            if not is_additive(leaf.block):
                history.add(leaf, None)
                continue
            entry = history.reachable(leaf, key := site(leaf)) or history.add(leaf, key)
            entry.data = entry.data or AngleSum()
            entry.data.add(leaf.block.angles[0])
            entry.is_live = not entry.data.is_zero()
        return dataclasses.replace(circuit, operations=list(map(_merged, history.live())))


def _merged(entry: Entry) -> Placed:
    if entry.data is None or entry.data.count == 1:
        return entry.leaf
    return entry.leaf._replace(block=entry.leaf.block.replaced(angles=(entry.data.total(),)))
