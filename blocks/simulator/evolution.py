"""Running a circuit: the pipeline's circuit passes, and then its sector or the whole state."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.channels import Channel
from blocks.circuits.composites import chain_of
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import When
from blocks.circuits.values import Array
from blocks.methods.dense import exchanges
from blocks.methods.sector import reach, turns
from blocks.methods.vectors import linear_maps
from blocks.passes.fuse_gates import active_width
from blocks.passes.running import after_active_passes
from blocks.simulator import compiling, sizes


class Amplitudes(NamedTuple):
    """The amplitudes of the sorted basis states in `basis`, with the others zero, or else of them all."""

    values: Array
    basis: Array | None = None

    @property
    def basis_state(self) -> int | None:
        """The one that it is, if that is known."""
        is_one = self.basis is not None and not tracer.is_traced(self.values) and np.array_equal(self.values, [1])
        return int(self.basis[0]) if is_one else None  # type: ignore[index]

    def vector(self, nqubits: int, dtype: Any, is_mixed: bool) -> Array:
        if self.basis is None:
            return self.values
        sizes.require_room(sizes.kind_of_state(is_mixed), nqubits, dtype)
        values = self.values if tracer.is_traced(self.values) else tracer.unfolded(self.values)
        vector = np.zeros_like(values, dtype, shape=1 << (nqubits << is_mixed))
        vector[self.basis] = values
        return tracer.split(vector) if exchanges.far_count_of(vector) else vector


def evolve(start: Amplitudes, leaves: Sequence[Placed], nqubits: int, dtype: Any, is_mixed: bool) -> Amplitudes:
    if compiling.is_worth_compiling(lambda: compiling.gates_in(leaves) << is_mixed, nqubits << is_mixed):
        sizes.require_room(sizes.kind_of_state(is_mixed), nqubits, dtype, plain_copies=1)  # the result is whole

        def evolved(values: Array) -> Array:
            given = start if start.basis is not None else Amplitudes(values)
            return evolve(given, leaves, nqubits, dtype, is_mixed).vector(nqubits, dtype, is_mixed)

        return Amplitudes(tracer.jit(evolved)(start.values))
    leaves, width = after_active_passes(leaves, nqubits), active_width()
    if is_mixed:
        leaves = list(doubled(leaves, nqubits))
    elif width == 0 and start.basis is not None and not tracer.is_traced(start.values):
        leaves = list(linear_maps.with_weights_as_gates(leaves))
        if found := reach.find(leaves, nqubits, start.basis, start.values):
            return Amplitudes(turns.run(found, dtype), found.basis)
    sizes.require_room(sizes.kind_of_state(is_mixed), nqubits, dtype, plain_copies=3)
    return Amplitudes(linear_maps.apply(leaves, start.vector(nqubits, dtype, is_mixed), width, start.basis_state))


def doubled(leaves: Iterable[Placed], nqubits: int) -> Iterator[Placed]:
    """What the leaves do to a density matrix, as leaves on the 2n bits of its flat index."""
    for leaf in leaves:
        block, qubits, controls = leaf
        if isinstance(block, When):
            inner = chain_of(2 * nqubits, doubled(placed_leaves(block.block, qubits, controls), nqubits))
            yield Placed(When(block.condition, inner), tuple(range(2 * nqubits)))
        elif block.is_linear:
            yield from placed_leaves(block.conjugate(), qubits, controls)
            yield leaf.shifted(nqubits)
        elif not isinstance(block, Channel):
            raise TypeError(f"{block.label()} is not a linear map of density matrices")
        elif controls:
            raise ValueError(f"noise cannot be under a quantum control, as {block.label()} is")
        else:
            yield from placed_leaves(block.superoperator, qubits + leaf.shifted(nqubits).qubits)
