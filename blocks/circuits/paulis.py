"""Pauli words, and operators as weighted sums of them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import gates, matrices
from blocks.circuits.block import Add, Array, Block, Controls, Placed, Qubits, Scale, placed_leaves
from blocks.circuits.composites import Locations, locations, qubit_count

_GATES = {"X": gates.X, "Y": gates.Y, "Z": gates.Z}
_LETTERS = {gate: letter for letter, gate in _GATES.items()}
_WIDEST_DECOMPOSED = 3
_MOST_TERMS_OF_A_PRODUCT = 1 << 16


class Pauli(Block, tracer.Static):
    """A product of X, Y and Z on different qubits."""

    word: str
    qubits: Qubits

    def __init__(self, nqubits: int, word: str, qubits: Qubits) -> None:
        self._set(nqubits=nqubits, word=word, qubits=qubits)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed]:
        return [Placed(_GATES[letter], (qubits[qubit],), controls) for letter, qubit in zip(self.word, self.qubits)]

    def label(self) -> str:
        return " ".join(f"{letter}{qubit}" for letter, qubit in zip(self.word, self.qubits)) or "I"

    def adjoint(self) -> Block:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pauli) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.word, self.qubits))


def pauli(nqubits: int, word: str, qubits: Locations | None = None) -> Block:
    """The letters of `word` on `qubits`, by default on 0, 1, 2 and so on. The empty word is the identity."""
    nqubits = qubit_count(nqubits)
    if not isinstance(word, str) or set(word.upper()) - set("IXYZ"):
        raise ValueError(f"a Pauli word has the letters I, X, Y and Z, and {word!r} is not one")
    if len(word) > nqubits:
        raise ValueError(f"the word {word!r} has more letters than the {nqubits} qubits")
    places = locations(nqubits, range(len(word)) if qubits is None else qubits)
    if len(places) != len(word):
        raise ValueError(f"the word {word!r} has {len(word)} letters, but is put on {len(places)} qubits: {places}")
    word = word.upper()
    return Pauli(nqubits, word.replace("I", ""), tuple(q for q, letter in zip(places, word) if letter != "I"))


def pauli_sum(nqubits: int, terms: Iterable[Sequence[Any]]) -> Block:
    """The sum of `weight * pauli(nqubits, word, qubits)` over the `(weight, word, qubits)` of `terms`."""
    return Add([Scale(weight, pauli(nqubits, *word)) for weight, *word in terms], qubit_count(nqubits))


class Term(NamedTuple):
    """A weighted Pauli word. It has X or Y on the qubits in the mask `x`, and Z or Y on those in `z`."""

    x: int
    z: int
    coefficient: complex = 1
    factors: tuple[Array, ...] = ()  # the traced parts of the weight, in a fixed order so that equal products cancel


def masks(word: str, qubits: Qubits) -> tuple[int, int]:
    x = sum(1 << qubit for letter, qubit in zip(word, qubits) if letter != "Z")
    return x, sum(1 << qubit for letter, qubit in zip(word, qubits) if letter != "X")


def word_of(x: int, z: int) -> tuple[str, Qubits]:
    qubits = tuple(qubit for qubit in range((x | z).bit_length()) if (x | z) >> qubit & 1)
    return "".join("IXZY"[(x >> qubit & 1) + 2 * (z >> qubit & 1)] for qubit in qubits), qubits


def row_phase(x: int, z: int) -> complex:
    """A word takes ψ to the vector whose element j is `row_phase * signs(z, j) * ψ[j ^ x]`."""
    return (1, -1j, -1, 1j)[(x & z).bit_count() % 4]


def signs(z: Array, indices: Array) -> Array:
    return 1 - 2 * (np.bitwise_count(z & indices) & 1).astype(np.int8)


def pauli_terms(block: Block, qubits: Qubits | None = None) -> list[Term] | None:
    """`block` as a sum of words, with plain weights of one word added up. None if it has no short such form."""
    qubits = tuple(range(block.nqubits)) if qubits is None else qubits
    if isinstance(block, Pauli):
        return [Term(*masks(block.word, tuple(qubits[qubit] for qubit in block.qubits)))]
    if isinstance(block, Scale):
        terms = pauli_terms(block.block, qubits)
        weight = Term(0, 0, 1, (block.weight,)) if tracer.is_traced(block.weight) else Term(0, 0, block.weight)
        return None if terms is None else [_product(weight, term) for term in terms]
    if isinstance(block, Add):
        sums = [pauli_terms(child, qubits) for child in block.children()]
        return None if None in sums else _collected(itertools.chain.from_iterable(sums))  # type: ignore[arg-type]
    product = [Term(0, 0)]
    for leaf in placed_leaves(block, qubits):
        terms = _terms_of_leaf(leaf)
        if terms is None or len(terms) * len(product) > _MOST_TERMS_OF_A_PRODUCT:
            return None
        product = _collected(_product(later, earlier) for later in terms for earlier in product)
    return product


def _terms_of_leaf(leaf: Placed) -> list[Term] | None:
    block, qubits, controls = leaf
    if not isinstance(block, gates.Gate):
        return None if controls else pauli_terms(block, qubits)
    if not controls and block in _LETTERS:
        return [Term(*masks(_LETTERS[block], qubits))]  # type: ignore[index]
    qubits += tuple(qubit for qubit, _ in controls)
    if block.is_traced or len(qubits) > _WIDEST_DECOMPOSED:
        return None
    matrix, terms = matrices.controlled(block.matrix(complex), tuple(value for _, value in controls)), []
    for word in map("".join, itertools.product("IXYZ", repeat=len(qubits))):
        if coefficient := complex(np.vdot(matrices.word_matrix(word), matrix)) / len(matrix):
            acting = tuple(qubit for qubit, letter in zip(qubits, word) if letter != "I")
            terms.append(Term(*masks(word.replace("I", ""), acting), coefficient))
    return terms


def _product(left: Term, right: Term) -> Term:
    x, z = left.x ^ right.x, left.z ^ right.z
    sign = -1 if (right.z & left.x).bit_count() % 2 else 1
    phase = sign * row_phase(left.x, left.z) * row_phase(right.x, right.z) / row_phase(x, z)
    return Term(x, z, phase * left.coefficient * right.coefficient, tuple(sorted(left.factors + right.factors, key=id)))


def _collected(terms: Iterable[Term]) -> list[Term]:
    totals: dict[tuple[int, ...], Term] = {}
    for term in terms:
        key = term.x, term.z, *map(id, term.factors)
        totals[key] = term._replace(coefficient=totals[key].coefficient + term.coefficient) if key in totals else term
    return [term for term in totals.values() if term.coefficient]
