"""Sums of Pauli words as sparse matrices on a basis, which is a sorted array of the indices of some basis states.

Words that flip the same qubits have their elements in the same places, so they are handled together as a group.
"""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from blocks.circuits import paulis
from blocks.circuits.block import Block, checked
from blocks.circuits.paulis import ROUNDING, Term
from blocks.circuits.values import Array

Groups = Sequence[Sequence[Term]]

# The words of a group are summed together while their signs on all the states come to no more than this many.
_SIGNS_AT_ONCE = 1 << 15


def numbers_by_flips(terms: Sequence[Term]) -> dict[int, list[int]]:
    """For each mask of flipped qubits, the places in `terms` of the words that have it."""
    numbers = collections.defaultdict(list)
    for number, term in enumerate(terms):
        numbers[term.x].append(number)
    return numbers


def grouped(terms: Sequence[Term]) -> Groups:
    """The terms in groups. An empty sum gives one group, with a weight of 0."""
    terms = terms or [Term(0, 0, 0)]
    return [[terms[number] for number in numbers] for numbers in numbers_by_flips(terms).values()]


def by_flips(operator: Block, role: str) -> Groups:
    """The groups of a Hermitian operator. `role` names the operator in the error for any other."""
    terms = paulis.pauli_terms(checked(operator))
    if terms is None or not paulis.has_real_weights(terms):
        raise ValueError(f"{role} must be a sum of Pauli words with real weights")
    return grouped(terms) if terms else []


def _elements(group: Sequence[Term], states: Array) -> Array:
    """One number for each state, such that the group takes ψ to `elements * ψ[states ^ x]` on those states."""
    weights: Array = np.array([weight * paulis.row_phase(x, z) for x, z, weight, _ in group])
    weights = weights if weights.imag.any() else weights.real
    masks, step = np.array([[term.z] for term in group]), max(_SIGNS_AT_ONCE // max(len(states), 1), 1)
    values = sum(weights[i : i + step] @ paulis.signs(masks[i : i + step], states) for i in range(0, len(group), step))
    return np.where(np.abs(values) > ROUNDING * np.abs(weights).max(), values, 0)


def reachable(groups: Groups, states: Array) -> Array:
    """The sorted basis states to which the groups lead from these, in any order and any number of times."""
    fresh = states
    while len(fresh) and groups:
        found = np.concatenate([fresh[_elements(group, fresh) != 0] ^ group[0].x for group in groups])
        fresh = np.setdiff1d(found, states)
        states = np.union1d(states, fresh)
    return states


def located(states: Array, basis: Array) -> tuple[Array, Array]:
    """Where each state would be in the basis, and whether it is there."""
    found = np.searchsorted(basis, states)
    return found, basis.take(found, mode="clip") == states


def places(x: int, basis: Array) -> tuple[Array, Array]:
    """The rows and columns at which a word that flips the qubits in `x` has elements."""
    columns, is_there = located(basis ^ x, basis)
    rows = np.flatnonzero(is_there)
    return rows.astype(np.int32), columns[rows].astype(np.int32)


def entries(group: Sequence[Term], basis: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the elements that are not zero."""
    rows, columns = places(group[0].x, basis)
    values = _elements(group, basis[rows])
    return rows[values != 0], columns[values != 0], values[values != 0]


def all_entries(groups: Groups, basis: Array) -> tuple[Array, ...]:
    """The rows, columns and values of all the groups together. The values are real if they can be."""
    return tuple(map(np.concatenate, zip(*(entries(group, basis) for group in groups or grouped([])))))


def sparse_matrix(groups: Groups, basis: Array) -> Any:
    """The matrix of the groups on the basis, in SciPy's CSR form."""
    import scipy.sparse

    rows, columns, values = all_entries(groups, basis)
    return scipy.sparse.csr_array((values, (rows, columns)), (len(basis),) * 2)


def by_rows(size: int, rows: Array, *arrays: Array) -> list[Array]:
    """Arrays with one item for each element, as tables of shape (size, most elements in a row), padded with zeros."""
    counts, order = np.bincount(rows, minlength=size), np.argsort(rows, kind="stable")
    is_stored = np.arange(counts.max(initial=1)) < counts[:, None]
    tables = [np.zeros(is_stored.shape, array.dtype) for array in arrays]
    for table, array in zip(tables, arrays):
        table[is_stored] = array[order]
    return tables


def times(elements: Array, columns: Array, vector: Array) -> Array:
    """The product of a matrix that is held `by_rows` and a vector."""
    return np.sum(elements * np.take(vector, columns, mode="clip"), 1)
