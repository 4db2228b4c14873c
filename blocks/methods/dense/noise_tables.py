"""Channels on one or two qubits as tables, for the loop over a dynamic circuit.

Each element of the density matrix becomes a weighted sum of four elements, whose indices differ from its own in some
of the channel's bits. That covers any channel on one qubit, and Pauli errors on two.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.block import Block, Placed
from blocks.circuits.channels import Channel, depolarise_pair
from blocks.circuits.gates import Gate
from blocks.circuits.values import Array
from blocks.methods.capacities import capacity
from blocks.methods.target import active_target

# The four sets of flipped bits, by the count of a channel's qubits. Its column bits come before its row bits.
_FLIPS = {1: (0, 1, 2, 3), 2: (0, 5, 10, 15)}
_PATTERNS = np.arange(16)  # of the channel's bits in an index


class NoiseTables(NamedTuple):
    weights: Array  # by the kind of channel, the set of flips and the pattern. Kind 0 changes nothing
    kinds: Array  # by turn, like the next two
    bits: Array  # the masks of the channel's four bits in an index
    flips: Array  # the masks of its four sets of flips


def fits(leaf: Placed, nqubits: int) -> bool:
    """Whether the tables can hold this channel, on a density matrix of `nqubits` qubits."""
    gate = _gate_of(leaf)
    if leaf.controls or not isinstance(gate, Gate) or nqubits > active_target().widest_noisy_rounds:
        return False
    if gate.nqubits != 4 or gate.is_traced:
        return gate.nqubits == 2 or getattr(gate, "kind", None) is depolarise_pair
    return bool(np.isin(np.bitwise_xor(*np.nonzero(_matrix_of(gate, complex))), _FLIPS[2]).all())


def tables_of(leaves: Sequence[Placed | None], nqubits: int, dtype: Any, has_room: bool) -> NoiseTables | None:
    """For the channel of each turn, if it has one. None if no turn does."""
    numbers: dict[Block, int] = {}
    kinds, bits, flips = np.zeros(len(leaves), np.int64), *np.zeros((2, len(leaves), 4), np.uint32)
    for turn, leaf in enumerate(leaves):
        if leaf is not None:
            kinds[turn] = numbers.setdefault(_gate_of(leaf), len(numbers) + 1)
            masks = [1 << qubit for qubit in leaf.qubits + leaf.shifted(nqubits).qubits]
            bits[turn, : len(masks)] = masks
            flips[turn] = [sum(m for i, m in enumerate(masks) if flip >> i & 1) for flip in _FLIPS[len(leaf.qubits)]]
    if not numbers:
        return None
    idle = np.outer([1, 0, 0, 0], np.ones(16)).astype(dtype)
    spare = capacity(1 + len(numbers), 8, 4) - 1 - len(numbers) if has_room else 0
    return NoiseTables(
        np.stack([idle, *(_weights_of(gate, dtype) for gate in numbers), *[idle] * spare]), kinds, bits, flips
    )


def _gate_of(leaf: Placed) -> Block:
    assert isinstance(leaf.block, Channel)
    return leaf.block.superoperator


def _matrix_of(gate: Any, dtype: Any) -> Array:
    if gate.is_traced:
        return gate.matrix(dtype)
    with tracer.outside_any_trace():
        return gate.matrix(dtype)


def _weights_of(gate: Block, dtype: Any) -> Array:
    patterns = _PATTERNS % (1 << gate.nqubits)
    return _matrix_of(gate, dtype)[patterns, patterns ^ np.array(_FLIPS[gate.nqubits // 2])[:, None]]
