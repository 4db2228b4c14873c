"""Choosing how to apply a circuit: in its sector, as fused steps, or gate by gate."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.block import Array, Placed, Scale, placed_leaves
from blocks.circuits.gates import ConstantGate, is_close
from blocks.engine import nodes, planner, sector, sweep
from blocks.passes.fuse_gates import active_fusion
from blocks.simulator import gate_by_gate


class Amplitudes(NamedTuple):
    """The amplitudes of the sorted basis states in `basis`, with the others zero, or else of them all."""

    values: Array
    basis: Array | None = None

    def vector(self, nqubits: int, dtype: Any) -> Array:
        if self.basis is None:
            return self.values
        values = self.values if tracer.is_traced(self.values) else tracer.unfolded(self.values)
        vector = np.zeros_like(values, dtype, shape=2**nqubits)
        vector[self.basis] = values
        return vector


def evolve(start: Amplitudes, leaves: Sequence[Placed], nqubits: int, dtype: Any) -> Amplitudes:
    fusion = active_fusion()
    if fusion is None:
        return Amplitudes(gate_by_gate.apply(leaves, start.vector(nqubits, dtype)))
    leaves = list(_with_phases_as_gates(leaves))
    is_sparse = start.basis is not None and not tracer.is_traced(start.values)
    found = sector.find(leaves, nqubits, start.basis, start.values) if is_sparse and not fusion.width else None
    if found:
        return Amplitudes(sector.run(found, dtype), found.basis)
    vector = tracer.asarray(start.vector(nqubits, dtype))
    for is_fusable, group in itertools.groupby(leaves, nodes.is_fusable):
        if is_fusable:
            vector = sweep.run(
                planner.plan(nodes.nodes_of(list(group)), nqubits, tracer.platform(), fusion.width), vector
            )
        else:
            vector = gate_by_gate.apply(list(group), vector)
    return Amplitudes(vector)


def _with_phases_as_gates(leaves: Sequence[Placed]) -> Iterator[Placed]:
    """A multiple such as `-Z` is unitary if its block is, and need not interrupt the engine."""
    for leaf in leaves:
        block, qubits, controls = leaf
        if (
            isinstance(block, Scale)
            and not tracer.is_traced(block.weight)
            and is_close(np.abs(block.weight), np.ones(1))
        ):
            yield from _with_phases_as_gates(placed_leaves(block.block, qubits, controls))
            yield Placed(ConstantGate("phase", block.weight * np.eye(2)), qubits[:1], controls)
        else:
            yield leaf
