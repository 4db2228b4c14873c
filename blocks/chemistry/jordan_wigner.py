"""Fermionic operators as Pauli words. Orbital p is qubit 2p with spin up, and qubit 2p + 1 with spin down."""

import functools
from collections.abc import Callable

import numpy as np

from blocks.circuits import paulis
from blocks.circuits.block import Add, Block, Scale
from blocks.circuits.composites import qubit_count
from blocks.circuits.paulis import pauli_sum
from blocks.circuits.values import Array

# Hartree. Smaller weights are what rounding leaves of those that a symmetry forbids.
NEGLIGIBLE = 1e-10


def hamiltonian_weights(constant: float, one_body: Array, two_body: Array) -> Array:
    """Of all the words that real orbitals allow, in a fixed order. `two_body` is (pq|rs), as chemists write it.

    With E(pq) = Σ a†(p) a(q) over the spin, H = constant + Σ h′(pq) E(pq) + Σ (pq|rs) E(pq) E(rs) / 2. Against
    symmetric weights, E(pq) is δ(pq) plus one word for each spin, so H is a quadratic form in those words.
    """
    size = len(one_body)
    linear = one_body - np.einsum("prrq->pq", two_body) / 2
    # The identity, and then the words by spin, p and q.
    parts = np.vstack([np.eye(size).ravel(), *[np.diag(0.5 - np.eye(size).ravel())] * 2])
    form = parts @ two_body.reshape(size**2, -1) @ parts.T / 2
    form[0] += parts @ linear.ravel()
    form[0, 0] += constant
    _, commuting, places, signs = _products(size)
    return np.bincount(places, signs * form[commuting])


def hamiltonian_of(orbitals: int, kept: Array) -> Callable[[Array], Block]:
    """The function from the `hamiltonian_weights` that the mask `kept` selects, plain or traced, to their sum."""
    nqubits = 2 * orbitals
    words = [paulis.Pauli(nqubits, *paulis.word_of(x, z)) for x, z in _products(orbitals)[0][kept].tolist()]
    return lambda weights: Add([Scale(weight, word) for weight, word in zip(weights, words)], nqubits)


@functools.lru_cache(4)
def _products(orbitals: int) -> tuple[Array, Array, Array, Array]:
    """The masks of the distinct products of two words, which pairs commute, and those pairs' products and signs."""
    spin, p, q = np.indices((2, orbitals, orbitals), np.int64).reshape(3, -1)
    low, high = 1 << 2 * np.minimum(p, q) + spin, 1 << 2 * np.maximum(p, q) + spin
    # X Z…Z X above the diagonal, Y Z…Z Y below it, and Z on it.
    x, z = np.append(0, low ^ high), np.append(0, np.where(p < q, high - 2 * low, 2 * high - low))
    swaps = np.bitwise_count(z[:, None] & x).astype(np.int64)
    commuting = (swaps + swaps.T) % 2 == 0  # the other pairs cancel, since the form is symmetric
    xs, zs = (x[:, None] ^ x)[commuting], (z[:, None] ^ z)[commuting]
    # A word is i^(its count of Y) X^x Z^z.
    turns = (swaps.diagonal()[:, None] + swaps.diagonal() + 2 * swaps)[commuting] - np.bitwise_count(xs & zs)
    masks, places = np.unique(np.stack([xs, zs], 1), return_inverse=True, axis=0)
    return masks, commuting, places.ravel(), 1 - turns % 4


def number_operator(nqubits: int) -> Block:
    """The count of electrons."""
    return pauli_sum(nqubits, [(nqubits / 2, "", ()), *((-0.5, "Z", q) for q in range(nqubits))])


def sz_operator(nqubits: int) -> Block:
    """Half of the count of electrons with spin up, less half of those with spin down."""
    return pauli_sum(nqubits, [((-0.25, 0.25)[q % 2], "Z", q) for q in range(2 * _orbitals(nqubits))])


def s_squared_operator(nqubits: int) -> Block:
    """The total spin S², whose eigenvalues are s (s + 1)."""
    # An orbital's spin is (XX + YY, XY − YX, ZI − IZ) / 4 on its two qubits, up to signs that the square loses.
    parts = ((1, "XX"), (1, "YY")), ((1, "XY"), (-1, "YX")), ((1, "ZI"), (-1, "IZ"))
    pairs = [(2 * p, 2 * p + 1) for p in range(_orbitals(nqubits))]
    spins = (pauli_sum(nqubits, [(s / 4, word, pair) for pair in pairs for s, word in part]) for part in parts)
    terms = paulis.pauli_terms(Add([spin @ spin for spin in spins])) or ()
    return pauli_sum(nqubits, [(term.coefficient.real, *paulis.word_of(term.x, term.z)) for term in terms])


def _orbitals(nqubits: int) -> int:
    if qubit_count(nqubits) % 2:
        raise ValueError(f"spin orbitals come in pairs, so there cannot be {nqubits} qubits")
    return nqubits // 2
