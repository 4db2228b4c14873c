"""The dense matrices of blocks."""

import cmath
from collections.abc import Sequence
from typing import Any

import numpy as np

from blocks.circuits import paulis
from blocks.circuits.block import Add, Block, Placed, checked
from blocks.circuits.gates import Gate
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.values import Array
from blocks.methods import choose, sizes, subspace
from blocks.methods.target import active_target
from blocks.methods.vectors import linear_maps
from blocks.methods.vectors.whole_state import doubled
from blocks.passes.transforming import after_active_passes
from blocks.simulator import compiling
from blocks.simulator.preparation import complex_dtype
from blocks.simulator.state import DensityMatrix, State


def mat(block: Block | DensityMatrix, dtype: Any = None) -> Array:
    """The matrix of a block, in complex128 by default, or the elements of a density matrix.

    For a gate with a traced angle, that is one call to its outlined function.
    """
    if isinstance(block, DensityMatrix):
        return block.elements().astype(complex_dtype(dtype or block.dtype))
    if isinstance(block, State):
        raise TypeError("a pure state has no matrix: use statevec(state), or mat(density_matrix(state))")
    nqubits, dtype = checked(block).nqubits, complex_dtype(dtype or complex)
    sizes.require_room("matrix", nqubits, dtype, plain_copies=1)
    terms = paulis.pauli_terms(block) if isinstance(block, Add) else None
    if terms and all(cmath.isfinite(term.coefficient) and not term.factors for term in terms):
        rows, columns, values = subspace.all_entries(subspace.grouped(terms), np.arange(2**nqubits))
        matrix = np.zeros((2**nqubits, 2**nqubits), dtype)
        matrix[rows, columns] = values
        return matrix
    return _matrix(after_active_passes(placed_leaves(block), nqubits), nqubits, dtype)


def superoperator(block: Block, dtype: Any = np.complex128) -> Array:
    """The matrix that takes `mat(rho).ravel()` to that of the state after `block`, which may be noisy."""
    nqubits = checked(block).nqubits
    sizes.require_room("superoperator", nqubits, complex_dtype(dtype), plain_copies=1)
    return _matrix(list(doubled(placed_leaves(block), nqubits)), 2 * nqubits, complex_dtype(dtype))


def _matrix(leaves: Sequence[Placed], nqubits: int, dtype: Any) -> Array:
    sizes.require_room("matrix", nqubits, dtype)
    if len(leaves) == 1 and isinstance(leaves[0].block, Gate) and leaves[0].qubits == tuple(range(nqubits)):
        return leaves[0].block.matrix(dtype)

    def matrix() -> Array:
        is_long = len(leaves) >= active_target().fewest_fused_in_a_matrix
        return linear_maps.matrix(leaves, nqubits, dtype, choose.image if is_long else linear_maps.apply)

    return compiling.run(lambda: compiling.gates_in(leaves), 2 * nqubits, matrix)
