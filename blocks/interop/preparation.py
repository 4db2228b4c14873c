"""A circuit that prepares a given state. Qiskit's rounds amplitudes that are nearly equal."""

from collections.abc import Iterator

import numpy as np

from blocks.circuits import named
from blocks.circuits.block import Block, Placed
from blocks.circuits.composites import chain_of
from blocks.circuits.parametrised import Kind
from blocks.circuits.values import Array


def preparation(vector: Array) -> Block:
    """It takes |0…0⟩ to the unit `vector`, up to a phase. Each qubit turns by angles that those above it select."""
    nqubits, leaves = len(vector).bit_length() - 1, list[Placed]()
    sizes, phases = np.abs(vector), np.angle(vector)
    for qubit in range(nqubits):
        tilts = _selected(named.Ry, 2 * np.arctan2(sizes[1::2], sizes[::2]), qubit)
        leaves[:0] = [*tilts, *_selected(named.Rz, phases[1::2] - phases[::2], qubit)]
        sizes, phases = np.hypot(sizes[::2], sizes[1::2]), (phases[::2] + phases[1::2]) / 2
    return chain_of(nqubits, leaves)


def _selected(rotation: Kind, angles: Array, target: int) -> Iterator[Placed]:
    """`rotation(angles[k])` where the qubits above `target` hold k. A CNOT changes the sign of the turns after it."""
    if (angles == angles[0]).all():
        yield from [Placed(rotation(angles[0]), (target,))] if angles[0] else []
        return
    count = len(angles).bit_length() - 1
    turns = angles.reshape([2] * count)
    for axis in range(count):  # the Walsh transform
        first, second = np.split(turns, 2, axis)
        turns = np.concatenate([first + second, first - second], axis) / 2
    gray = [index ^ index >> 1 for index in range(len(angles))]
    for code, following in zip(gray, [*gray[1:], 0]):
        yield Placed(rotation(turns.flat[code]), (target,))
        yield Placed(named.X, (target,), ((target + (code ^ following).bit_length(), 1),))
