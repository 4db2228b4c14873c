"""What the way that a block is built shows about it, whatever its traced values are."""

import math

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Add, Block, Scale, held_by
from blocks.circuits.exponentials import Projector, Reflection, TimeEvolution
from blocks.circuits.gates import ConstantGate, Gate, is_close
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import When
from blocks.circuits.trees import walk
from blocks.circuits.values import Array


def has_traced_values(block: Block) -> bool:
    return any(map(tracer.is_traced, held_by(block)))


def is_finite(block: Block) -> bool:
    """Whether its plain weights, angles and matrices are."""
    items = [*held_by(block), *(part.elements for part in walk(block) if isinstance(part, ConstantGate))]
    return all(np.isfinite(item).all() for item in items if isinstance(item, float | complex | np.ndarray))


def is_phase(weight: Array) -> bool:
    return not tracer.is_traced(weight) and is_close(np.abs(weight), np.ones(1))


def shows_hermitian(block: Block) -> bool:
    if isinstance(block, Gate):
        return not block.is_traced and is_close(block.matrix(complex), block.matrix(complex).conj().T)
    if (terms := paulis.pauli_terms(block)) is not None:
        return paulis.has_real_weights(terms)
    if isinstance(block, Scale | Add | When):
        return not np.iscomplexobj(getattr(block, "weight", 1)) and all(map(shows_hermitian, block.children()))
    leaves = placed_leaves(block)
    if leaves and leaves[0].block is block:
        return isinstance(block, Projector)
    qubits = [qubit for leaf in leaves for qubit in leaf.wires]
    return len(set(qubits)) == len(qubits) and all(shows_hermitian(leaf.block) for leaf in leaves)


def shows_unitary(block: Block) -> bool:
    def of_leaf(leaf: Block) -> bool:
        if isinstance(leaf, Gate):
            return leaf.is_unitary
        if isinstance(leaf, TimeEvolution):
            return not np.iscomplexobj(leaf.angles[0]) and shows_hermitian(leaf.hamiltonian)
        if isinstance(leaf, Scale | When):
            return is_phase(getattr(leaf, "weight", 1)) and shows_unitary(leaf.block)
        return isinstance(leaf, Reflection)

    return all(of_leaf(leaf.block) for leaf in placed_leaves(block))


def norm_bound(block: Block) -> Array:
    """At least the spectral norm."""

    def of_leaf(leaf: Block) -> Array:
        if isinstance(leaf, Projector) or shows_unitary(leaf):
            return 1.0
        if isinstance(leaf, Gate):
            sizes = np.abs(leaf.matrix(complex))
            return np.maximum(sizes.sum(0).max(), sizes.sum(1).max())
        if isinstance(leaf, TimeEvolution):
            return np.exp(abs(leaf.angles[0]) * norm_bound(leaf.hamiltonian))
        total = abs(getattr(leaf, "weight", 1)) * sum(map(norm_bound, leaf.children()))
        return np.maximum(total, 1) if isinstance(leaf, When) else total

    return math.prod(np.maximum(of_leaf(leaf), 1) if on else of_leaf(leaf) for leaf, _, on in placed_leaves(block))
