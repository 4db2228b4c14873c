"""Sums of Pauli words as sparse matrices on some basis states."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from blocks.circuits import paulis
from blocks.circuits.block import Array, Block, checked
from blocks.circuits.paulis import Term

# What is left of weights that cancel, relative to the largest.
_ROUNDING = 1e-14


def by_flips(operator: Block, role: str) -> list[list[Term]]:
    """The words of a Hermitian operator, in groups that flip the same qubits."""
    terms = paulis.pauli_terms(checked(operator))
    if terms is None or not paulis.has_real_weights(terms):
        raise ValueError(f"{role} must be a sum of Pauli words with real weights")
    groups = collections.defaultdict(list)
    for term in terms:
        groups[term.x].append(term)
    return list(groups.values())


def _elements(group: Sequence[Term], states: Array) -> Array:
    """The group takes ψ to `elements * ψ[states ^ x]`."""
    values = sum(weight * paulis.row_phase(x, z) * paulis.signs(z, states) for x, z, weight, _ in group)
    return np.where(np.abs(values) > _ROUNDING * max(abs(term.coefficient) for term in group), values, 0)


def reachable(groups: Sequence[Sequence[Term]], states: Array) -> Array:
    """The sorted basis states to which the groups lead from these, in any order and any number of times."""
    fresh = states
    while len(fresh) and groups:
        found = np.concatenate([fresh[_elements(group, fresh) != 0] ^ group[0].x for group in groups])
        fresh = np.setdiff1d(found, states)
        states = np.union1d(states, fresh)
    return states


def entries(group: Sequence[Term], basis: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the elements between the sorted basis states."""
    targets, values = basis ^ group[0].x, _elements(group, basis)
    columns = np.minimum(np.searchsorted(basis, targets), len(basis) - 1)
    rows = np.flatnonzero((basis[columns] == targets) & (values != 0))
    return rows.astype(np.int32), columns[rows].astype(np.int32), values[rows]


def sparse_matrix(groups: Sequence[Sequence[Term]], basis: Array) -> Any:
    """In SciPy's CSR form, and real if it can be."""
    import scipy.sparse

    parts = [entries(group, basis) for group in groups or [[Term(0, 0, 0)]]]
    rows, columns, values = map(np.concatenate, zip(*parts))
    return scipy.sparse.csr_array((values if values.imag.any() else values.real, (rows, columns)), (len(basis),) * 2)
