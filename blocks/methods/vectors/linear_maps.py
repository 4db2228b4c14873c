"""Applying any linear blocks to a vector. Gates go one at a time, and each other kind of block has its own way."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import paulis, structure
from blocks.circuits.block import Add, Block, Placed, Qubits, Scale
from blocks.circuits.exponentials import Projector, Reflection, TimeEvolution
from blocks.circuits.gates import Gate, matblock
from blocks.circuits.leaves import placed_leaves, weights_apart
from blocks.circuits.measurements import When
from blocks.circuits.values import Array, one_number
from blocks.methods import state_indices
from blocks.methods.gate_by_gate import contractions
from blocks.methods.state_indices import by_qubits
from blocks.methods.vectors import chebyshev, pauli_sums

# A function from leaves and a vector to the vector after them.
Apply = Callable[[Sequence[Placed], Array], Array]


def apply(leaves: Sequence[Placed], vector: Array, apply_inner: Apply | None = None) -> Array:
    """The vector after the leaves. `apply_inner` takes over the circuits that are inside sums and conditions."""
    if tracer.is_tracing():
        state_indices.limit_batch(4 * vector.nbytes)
    for is_gate, group in itertools.groupby(weights_apart(leaves), lambda leaf: isinstance(leaf.block, Gate)):
        if is_gate:
            vector = contractions.apply(list(group), vector)
        else:
            for leaf in group:
                vector = _apply_other(leaf, vector, apply_inner or apply)
    return vector


def with_weights_as_gates(leaves: Sequence[Placed]) -> Iterator[Placed]:
    """The leaves with each weight as a gate of its own, so that a multiple such as `-Z` can be fused."""
    for leaf in weights_apart(leaves):
        block = leaf.block
        yield leaf._replace(block=matblock(block.weight * np.eye(2), "weight")) if isinstance(block, Scale) else leaf


def _apply_other(leaf: Placed, vector: Array, apply_inner: Apply) -> Array:
    """Apply a leaf that is no gate to the whole vector, and keep the result where its controls hold."""
    block, qubits, controls = leaf
    image = _image(block, qubits, tracer.asarray(vector), apply_inner).astype(vector.dtype, copy=False)
    if not controls:
        return image
    mask, pattern = sum(1 << qubit for qubit, _ in controls), sum(value << qubit for qubit, value in controls)
    return np.where(state_indices.matching(len(vector), mask, pattern), image, vector)


def _image(block: Block, qubits: Qubits, vector: Array, apply_inner: Apply) -> Array:
    def of(part: Block) -> Array:
        return apply_inner(placed_leaves(part, qubits), vector)

    match block:
        case Scale():
            return vector * block.weight  # `weights_apart` has taken its block out
        case Add() if terms := paulis.pauli_terms(block, qubits):
            return pauli_sums.apply(terms, pauli_sums.weights_of(terms), vector)
        case Add():
            return sum(map(of, block.children()), np.zeros_like(vector))
        case When():
            return np.where(one_number(block.condition) != 0, of(block.block), vector)
        case Reflection():
            return of(block.as_sum())
        case Projector():
            return _project(block.vector.astype(vector.dtype), qubits, vector)
        case TimeEvolution():
            return chebyshev.evolve(_operator(block.hamiltonian, qubits), block.angles[0], vector)
    raise TypeError(f"{block.label()} has no matrix, so it cannot be part of an operator, a sum or a multiple")


def _project(onto: Array, qubits: Qubits, vector: Array) -> Array:
    """Apply |onto⟩⟨onto| to these qubits."""
    rows = np.outer(onto, np.conj(onto) @ by_qubits(vector, qubits))
    order = (*(qubit for qubit in range(len(vector).bit_length() - 1) if qubit not in qubits), *qubits)
    return by_qubits(rows.ravel(), tuple(np.argsort(order).tolist())).ravel()


def _operator(block: Block, qubits: Qubits) -> chebyshev.Operator:
    """A Hamiltonian for `chebyshev`. Its data is the weights of a sum of Pauli words, or else the block itself."""
    data: Any
    adjoint: Any
    if terms := paulis.pauli_terms(block, qubits):
        data = pauli_sums.weights_of(terms)
        is_traced, bound, adjoint = tracer.is_traced(data), np.abs(data).sum(), np.conj
    else:
        data = block
        is_traced, bound, adjoint = structure.has_traced_values(block), structure.norm_bound(block), type(block).adjoint

    def multiply(given: Any, vector: Array) -> Array:
        given = data if given is None else given
        return pauli_sums.apply(terms, given, vector) if terms else apply(placed_leaves(given, qubits), vector)

    is_hermitian = paulis.has_real_weights(terms) if terms else structure.shows_hermitian(block)
    return chebyshev.Operator(
        data if is_traced else None, multiply, lambda _, vector: multiply(adjoint(data), vector), bound, is_hermitian
    )


def plain_matrix(leaves: Sequence[Placed], nqubits: int) -> Array:
    """The matrix of leaves that hold no traced values, as a NumPy array even during a trace."""
    with tracer.outside_any_trace():
        return matrix(leaves, nqubits, complex)


def matrix(leaves: Sequence[Placed], nqubits: int, dtype: Any, apply_leaves: Apply = apply) -> Array:
    """The matrix of the leaves. The identity is taken as a vector on 2n qubits, and they act on the high n."""
    size = 1 << nqubits
    rows = state_indices.kept_small(np.arange(size), size * size)
    identity = (rows[:, None] == rows).astype(dtype)
    return apply_leaves([leaf.shifted(nqubits) for leaf in leaves], identity.ravel()).reshape(size, size)
