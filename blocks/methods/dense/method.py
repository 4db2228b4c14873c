"""The dense method: gates are fused into steps, and one loop applies those to the whole state."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.dense import layers, nodes, planner, quick, stretches
from blocks.methods.target import active_target
from blocks.methods.vectors import linear_maps
from blocks.methods.vectors.whole_state import WholeState


@dataclass(frozen=True)
class Dense(WholeState):
    """`widths` are the counts of qubits that a step may have. By default they are all that the target has costs for."""

    widths: tuple[int, ...] = ()

    def apply(self, leaves: Sequence[Placed], vector: Array, basis_state: int | None = None) -> Array:
        state_indices.limit_batch(4 * vector.nbytes)
        target = active_target()
        groups = itertools.groupby(
            linear_maps.with_weights_as_gates(leaves), lambda leaf: nodes.is_fusable(leaf, target)
        )
        for is_fusable, group in groups:
            if is_fusable:
                vector = self.apply_fused(list(group), vector, basis_state)
            else:
                vector = linear_maps.apply(list(group), vector, self.apply)
            basis_state = None
        return vector

    def apply_fused(self, gates: Sequence[Placed], vector: Array, basis_state: int | None) -> Array:
        """As layers or on a shared program if either suits them, and otherwise by a plan for these gates alone."""
        nqubits, devices = len(vector).bit_length() - 1, tracer.device_count()
        for way in (layers.run, quick.run) if devices == 1 and not self.widths else ():
            if (after := way(gates, vector, basis_state)) is not None:
                return after
        plan = planner.plan(nodes.nodes_of(gates), nqubits, self.widths, devices, basis_state is not None)
        return stretches.run(plan, tracer.asarray(vector), basis_state)
