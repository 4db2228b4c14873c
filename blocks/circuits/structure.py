"""What the way that a block is built shows about it, whatever its traced values are."""

import math
from collections.abc import Sequence

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Add, Block, Scale, held_by
from blocks.circuits.composites import Put
from blocks.circuits.exponentials import Projector, Reflection, TimeEvolution
from blocks.circuits.gates import TOLERANCE, ConstantGate, Gate, is_close
from blocks.circuits.leaves import placed_leaves, weights_apart
from blocks.circuits.measurements import When
from blocks.circuits.trees import folded, walk
from blocks.circuits.values import Array, one_number


def has_traced_values(block: Block) -> bool:
    return any(map(tracer.is_traced, held_by(block)))


def is_finite(block: Block) -> bool:
    """Whether its plain weights, angles and matrices are."""
    items = [*held_by(block), *(part.elements for part in walk(block) if isinstance(part, ConstantGate))]
    return all(np.isfinite(item).all() for item in items if isinstance(item, float | complex | np.ndarray))


def is_phase(weight: Array) -> bool:
    return not tracer.is_traced(weight) and bool(abs(abs(one_number(weight)) - 1) <= TOLERANCE)


def shows_hermitian(block: Block) -> bool:
    pending = [block]
    while pending:
        if (parts := _hermitian_if(pending.pop())) is None:
            return False
        pending += parts
    return True


def _hermitian_if(block: Block) -> Sequence[Block] | None:
    """Blocks such that this one is Hermitian if they all are, or None."""
    if isinstance(block, Gate):
        return () if not block.is_traced and is_close(block.matrix(complex), block.matrix(complex).conj().T) else None
    if (terms := paulis.pauli_terms(block)) is not None:
        return () if paulis.has_real_weights(terms) else None
    if isinstance(block, Scale):
        while isinstance(block, Scale) and not np.iscomplexobj(block.weight):
            block = block.block
        return None if isinstance(block, Scale) else [block]
    if isinstance(block, Add | When):
        return block.children()
    leaves = placed_leaves(block)
    if leaves and leaves[0].block is block:
        return () if isinstance(block, Projector) else None
    qubits = [qubit for leaf in leaves for qubit in leaf.wires]
    return [leaf.block for leaf in leaves] if len(set(qubits)) == len(qubits) else None


def shows_unitary(block: Block) -> bool:
    def of_leaf(leaf: Block) -> bool:
        match leaf:
            case Gate():
                return leaf.is_unitary
            case TimeEvolution():
                return not np.iscomplexobj(leaf.angles[0]) and shows_hermitian(leaf.hamiltonian)
            case Scale():
                return is_phase(leaf.weight)
            case When():
                return shows_unitary(leaf.block)
        return isinstance(leaf, Reflection)

    return all(of_leaf(leaf.block) for leaf in weights_apart(placed_leaves(block), is_phase))


def norm_bound(block: Block) -> Array:
    """At least the spectral norm."""

    def bound(part: Block, of_children: list[Array]) -> Array:
        match part:
            case Gate() if not shows_unitary(part):
                sizes = np.abs(part.matrix(complex))
                return np.maximum(sizes.sum(0).max(), sizes.sum(1).max())
            case TimeEvolution() if not shows_unitary(part):
                return np.exp(abs(part.angles[0]) * norm_bound(part.hamiltonian))
            case Add():
                return sum(of_children)
            case Scale():
                return abs(part.weight) * of_children[0]
            case When() | Put(controls=[_, *_]):
                return np.maximum(of_children[0], 1)
        return math.prod(of_children, start=1.0)

    return folded(block, bound)
