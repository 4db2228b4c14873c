"""The gathers between steps. Each is linear over the bits of the index, so it is the XOR of two small tables.

A state is real pairs, so the lowest bit of an element's place says real or imaginary. A map of indices is given by its
columns: what each bit of the new index adds to the old one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blocks.circuits.block import Array
from blocks.engine import indices
from blocks.engine.schedule import Step


class Gather(NamedTuple):
    """Two tables and not slices of one, which XLA's CPU code reads at half the speed."""

    high: Array
    low: Array

    def __call__(self, array: Array, axis: int) -> Array:
        return np.take(array, self.high[:, None] ^ self.low, axis, mode="clip")

    def of(self, steps: int | slice) -> "Gather":
        return Gather(self.high[steps], self.low[steps])


class Moves(NamedTuple):
    """For each step: the columns of its gather and of the reverse, and the mask and value of its conditions.

    Of a split state, the gathers are within each device's part, and a step may begin with an exchange.
    """

    forward: Array
    backward: Array
    conditions: Array
    exchanges: Array

    def of(self, part: slice) -> "Moves":
        """Of these steps and one more, which moves nothing unless it is the last of all."""
        if part.stop == len(self.forward) - 1:
            return Moves(*(table[part.start :] for table in self))
        identity = 1 << np.arange(self.forward.shape[1])
        return Moves(
            *(np.concatenate([table[part], [row]]) for table, row in zip(self, (identity, identity, [0, 0], False)))
        )


def moves_of(steps: Sequence[Step], nqubits: int, far_count: int) -> Moves:
    order, far = list(range(nqubits - far_count)), list(range(nqubits - far_count, nqubits))
    forward, backward, conditions = [], [], []
    for step in steps:
        # Where flipping a qubit leads in the old index, and which old index bits add up to the qubit.
        flips = {qubit: 1 << place for place, qubit in enumerate(order)}
        parities = dict(flips)
        for control, target in step.cnots:
            flips[control] ^= flips[target]
            parities[target] ^= parities[control]
        idle = [qubit for qubit in order if qubit not in step.qubits and qubit not in step.outgoing]
        order = [*step.qubits, *idle, *step.outgoing] if step.qubits else sorted(order)
        forward.append([flips[qubit] for qubit in order])
        backward.append([parities[qubit] for qubit in order])
        bits = [(2 << (order + far).index(qubit), value) for qubit, value in step.conditions]
        conditions.append([sum(bit for bit, _ in bits), sum(bit * value for bit, value in bits)])
        if step.outgoing:
            order[-far_count:], far = far, list(step.outgoing)
    places = np.arange(len(order))
    transposed = ((np.array(backward)[:, :, None] >> places & 1) << places[:, None]).sum(1)
    exchanges = np.array([False, *(bool(step.outgoing) for step in steps[:-1])])
    return Moves(np.array(forward), transposed, np.array(conditions), exchanges)


def transposed_place(places: Array, nqubits: int, width: int) -> Array:
    """Where an element goes when the state's rows, of `width` qubits, become its columns. Far bits stay."""
    local = places & (2 << nqubits) - 1
    return places ^ local | local >> width + 1 | (local & (2 << width) - 1) << nqubits - width


def transposed_columns(columns: Array, width: int) -> Array:
    """The maps on pairs as maps on single elements of transposed states. The first one's source is not transposed."""
    nqubits = columns.shape[1]
    of_elements = np.roll(np.hstack([np.ones((len(columns), 1), int), 2 * columns]), -1 - width, 1)
    return np.vstack([of_elements[:1], transposed_place(of_elements[1:], nqubits, width)])


def gather_of(columns: Array) -> Gather:
    def span(part: Array) -> Array:
        table = np.zeros((len(part), 1), indices.index_dtype(1 << columns.shape[1]))
        for column in part.T.astype(table.dtype):
            table = np.hstack([table, table ^ column[:, None]])
        return table

    half = columns.shape[1] // 2
    return Gather(span(columns[:, half:]), span(columns[:, :half]))
