"""Choosing how to apply a circuit: in its sector, as fused steps, or gate by gate."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.block import Array, Placed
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
    is_basis_state = start.basis is not None and len(start.basis) == 1 and not tracer.is_traced(start.values)
    found = sector.find(leaves, nqubits, int(start.basis[0])) if is_basis_state and not fusion.width else None  # type: ignore[index]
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
