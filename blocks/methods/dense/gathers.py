"""The gathers between steps. Each is linear over the bits of the index, so it is the XOR of two small tables.

An amplitude has one part or two, and then the lowest bit of an element's place says real or imaginary. A map of indices
is given by its columns: what each bit of the new index adds to the old one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import tracer
from blocks.circuits.block import Qubits
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.dense.schedule import Step
from blocks.methods.target import active_target


class Gather(NamedTuple):
    """Two tables and not slices of one, which XLA's CPU code reads at half the speed."""

    high: Array
    low: Array

    def __call__(self, array: Array, axis: int) -> Array:
        return np.take(array, self.high[:, None] ^ self.low, axis, mode="clip")

    def of(self, steps: int | slice) -> "Gather":
        return Gather(self.high[steps], self.low[steps])


class Routing(NamedTuple):
    """For each step: the columns of its gather and of the reverse, and the mask and value of its conditions.

    Of a split state, the gathers are within each device's part, and a step may begin with an exchange.
    """

    forward: Array
    backward: Array
    conditions: Array
    exchanges: Array
    has_phases: Array

    def of(self, part: slice) -> "Routing":
        """Of these steps and one more, which moves nothing unless it is the last of all."""
        if part.stop == len(self.forward) - 1:
            return Routing(*(table[part.start :] for table in self))
        identity = 1 << np.arange(self.forward.shape[1])
        last = identity, identity, [0, 0], False, False
        return Routing(*(np.concatenate([table[part], [row]]) for table, row in zip(self, last)))


def routing_of(steps: Sequence[Step], start: Sequence[int], far_count: int) -> tuple[Routing, list[Qubits]]:
    """With each step's order of the local qubits. `start` is the order of all of them before the first."""
    order, far = list(start[: len(start) - far_count]), list(start[len(start) - far_count :])
    forward, backward, conditions, orders = [], [], [], []
    line_bits = active_target().line_bits
    for step in steps:
        # Where flipping a qubit leads in the old index, and which old index bits add up to the qubit.
        flips = {qubit: 1 << place for place, qubit in enumerate(order)}
        parities = dict(flips)
        for control, target in step.cnots:
            flips[control] ^= flips[target]
            parities[target] ^= parities[control]
        latest, others = order[: len(step.qubits)], order[len(step.qubits) :]
        arranged = [*others[:line_bits], *latest, *others[line_bits:]]
        idle = [qubit for qubit in arranged if qubit not in step.qubits and qubit not in step.outgoing]
        order = [*step.qubits, *idle, *step.outgoing] if step.qubits else sorted(order)
        orders.append(tuple(order))
        forward.append([flips[qubit] for qubit in order])
        backward.append([parities[qubit] for qubit in order])
        bits = [(1 << (order + far).index(qubit), value) for qubit, value in step.conditions]
        conditions.append([sum(bit for bit, _ in bits), sum(bit * value for bit, value in bits)])
        if step.outgoing:
            order[-far_count:], far = far, list(step.outgoing)
    places = np.arange(len(order))
    transposed = ((np.array(backward)[:, :, None] >> places & 1) << places[:, None]).sum(1)
    exchanges = np.array([False, *(bool(step.outgoing) for step in steps[:-1])])
    has_phases = np.array([bool(step.phases) for step in steps])
    return Routing(np.array(forward), transposed, np.array(conditions), exchanges, has_phases), orders


def transposed_place(places: Array, bits: int, row_bits: int) -> Array:
    """Where an element goes when the rows of each tile of 2^`bits` elements become its columns."""
    local = places & (1 << bits) - 1
    return places ^ local | local >> row_bits | (local & (1 << row_bits) - 1) << bits - row_bits


def undoing_columns(routing: Routing, parts: int, bits: int, row_bits: int) -> Array:
    """For each step but the last, the map of single elements that takes the state back to its end.

    There each tile of 2^`bits` elements is transposed, unless the step is one of phases.
    """
    columns = np.hstack([np.ones((len(routing.backward), parts - 1), int), parts * routing.backward])[1:]
    is_transposed = ~routing.has_phases[:-1, None]
    columns[:, :bits] = np.where(is_transposed, np.roll(columns[:, :bits], -row_bits, 1), columns[:, :bits])
    return np.vstack(
        [np.where(is_transposed[1:], transposed_place(columns[:-1], bits, row_bits), columns[:-1]), columns[-1:]]
    )


def gather_of(columns: Array) -> Gather:
    def span(part: Array) -> Array:
        table = np.zeros((len(part), 1), state_indices.index_dtype(1 << columns.shape[1]))
        for column in part.T.astype(table.dtype):
            table = np.hstack([table, table ^ column[:, None]])
        return table

    half = columns.shape[1] // 2
    if half > 16:  # so large a state may only be dumped, but these tables are made, and copied into the module
        with tracer.outside_any_trace():
            tracer.require_memory(16 * len(columns) << half, "a table of indices", plain_copies=4)
    return Gather(span(columns[:, half:]), span(columns[:, :half]))
