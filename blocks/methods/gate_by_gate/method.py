"""The method for reading and counting: each gate is a contraction of its own, and nothing is fused."""

from collections.abc import Sequence

from blocks.circuits.block import Placed
from blocks.circuits.values import Array
from blocks.methods.vectors import linear_maps
from blocks.methods.vectors.whole_state import WholeState


class GateByGate(WholeState):
    """This is what NumPy runs outside a trace, and what a trace emits without `fuse-gates`."""

    def apply(self, leaves: Sequence[Placed], vector: Array, basis_state: int | None = None) -> Array:
        return linear_maps.apply(leaves, vector)
