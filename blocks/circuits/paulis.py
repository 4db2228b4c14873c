"""Pauli words, and operators as weighted sums of them."""

import collections
import functools
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import gates, matrices, named
from blocks.circuits.block import Add, Block, Controls, Placed, Qubits, Scale
from blocks.circuits.composites import Locations, locations, qubit_count
from blocks.circuits.leaves import placed_leaves, weights_apart
from blocks.circuits.parametrised import Parametrised
from blocks.circuits.values import Array, fingerprint, one_number

GATES = {"X": named.X, "Y": named.Y, "Z": named.Z}
LETTERS: dict[Block, str] = {gate: letter for letter, gate in GATES.items()}
WIDEST_DECOMPOSED = 4
# Past these, a product is quicker to apply factor by factor.
_MOST_TERMS_OF_A_PRODUCT, _MOST_TERMS_FROM_GATES, _MOST_FACTORS = 1 << 16, 1 << 11, 4
# What is left of weights that cancel, relative to the largest.
ROUNDING = 1e-14


class Pauli(Block, tracer.Static):
    """A product of X, Y and Z on different qubits."""

    word: str
    qubits: Qubits

    def __init__(self, nqubits: int, word: str, qubits: Qubits) -> None:
        self._set(nqubits=nqubits, word=word, qubits=qubits)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed]:
        return [Placed(GATES[letter], (qubits[qubit],), controls) for letter, qubit in zip(self.word, self.qubits)]

    def label(self) -> str:
        return " ".join(f"{letter}{qubit}" for letter, qubit in zip(self.word, self.qubits)) or "I"

    def adjoint(self) -> Block:
        return self

    def conjugate(self) -> Block:
        return -self if self.word.count("Y") % 2 else self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pauli) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[int, ...]:
        return self.nqubits, *masks(self.word, self.qubits)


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
    factors: tuple[Array, ...] = ()  # the traced parts of the weight


def masks(word: str, qubits: Qubits) -> tuple[int, int]:
    x = z = 0
    for letter, qubit in zip(word, qubits):
        x |= (letter != "Z") << qubit
        z |= (letter != "X") << qubit
    return x, z


def words_commute(a: Sequence[Any], b: Sequence[Any]) -> bool:
    """Of two terms, or two pairs of masks."""
    return not (a[0] & b[1] ^ a[1] & b[0]).bit_count() % 2


def all_commute(terms: Sequence[Term]) -> bool:
    """Products of commuting words commute, so a word that is a product of earlier ones needs no test."""
    if not any(term.x for term in terms):
        return True
    independent: dict[tuple[int, int], tuple[int, int]] = {}  # by their leading bits
    for x, z, _, _ in terms:
        while other := independent.get(lead := (x.bit_length(), 0 if x else z.bit_length())):
            x, z = x ^ other[0], z ^ other[1]
        if x or z:
            if not all(words_commute((x, z), other) for other in independent.values()):
                return False
            independent[lead] = x, z
    return True


def has_real_weights(terms: Sequence[Term]) -> bool:
    """NaN and infinity do not count as real, which keeps them from code that drops what is small beside them."""
    coefficients = np.array([term.coefficient for term in terms], complex)
    is_real = np.abs(coefficients.imag).max(initial=0) <= 1e-15 * np.abs(coefficients).max(initial=0) < np.inf
    return bool(is_real) and not any(factor.dtype.kind == "c" for term in terms for factor in term.factors)


def support(terms: Sequence[Term]) -> Qubits:
    return word_of(functools.reduce(operator.or_, (term.x | term.z for term in terms), 0), 0)[1]


def matrix_on(terms: Sequence[Term], qubits: Qubits) -> Array:
    """The matrix of a few terms with plain weights, on qubits that include theirs."""
    words = ("".join("IXZY"[(x >> q & 1) + 2 * (z >> q & 1)] for q in qubits) for x, z, _, _ in terms)
    return sum(term.coefficient * matrices.word_matrix(word) for term, word in zip(terms, words))


def weight_of(term: Term) -> Array:
    coefficient = term.coefficient if complex(term.coefficient).imag else term.coefficient.real
    return functools.reduce(operator.mul, term.factors, coefficient)


@functools.lru_cache(4096)
def word_of(x: int, z: int) -> tuple[str, Qubits]:
    qubits = tuple([qubit for qubit in range((x | z).bit_length()) if (x | z) >> qubit & 1])
    return "".join(["IXZY"[(x >> qubit & 1) + 2 * (z >> qubit & 1)] for qubit in qubits]), qubits


def row_phase(x: int, z: int) -> complex:
    """A word takes ψ to the vector whose element j is `row_phase * signs(z, j) * ψ[j ^ x]`."""
    return (1, -1j, -1, 1j)[(x & z).bit_count() % 4]


def signs(z: Array, indices: Array) -> Array:
    return 1 - 2 * (np.bitwise_count(z & indices) & 1).astype(np.int8)


def pauli_terms(block: Block, qubits: Qubits | None = None) -> list[Term] | None:
    """`block` as a sum of words, with plain weights of one word added up. None if it has no short such form."""
    found: list[Term] = []
    pending: list[tuple[Block, complex, tuple[Array, ...]]] = [(block, 1, ())]
    while pending:
        block, coefficient, factors = pending.pop()
        if isinstance(block, Scale):
            weight = one_number(block.weight)
            is_traced = tracer.is_traced(weight)
            pending.append((block.block, coefficient * (1 if is_traced else weight), factors + (weight,) * is_traced))
        elif isinstance(block, Add):
            pending += [(child, coefficient, factors) for child in reversed(block.blocks)]
        elif isinstance(block, Pauli):
            places = block.qubits if qubits is None else tuple(qubits[qubit] for qubit in block.qubits)
            found.append(Term(*masks(block.word, places), coefficient, factors))
        elif (terms := _terms_of_product(placed_leaves(block, qubits))) is None:
            return None
        else:
            found += [Term(x, z, coefficient * own, factors + others) for x, z, own, others in terms]
    return collected(found)


def _terms_of_product(leaves: Sequence[Placed]) -> list[Term] | None:
    product, work = [Term(0, 0)], 0
    for leaf in weights_apart(leaves):
        terms = terms_of_leaf(leaf)
        if terms is None or len(terms) * len(product) > _MOST_TERMS_OF_A_PRODUCT:
            return None
        work += (len(terms) - 1) * len(product) if isinstance(leaf.block, gates.Gate) else 0
        product = collected(product_of(later, earlier) for later in terms for earlier in product)
        if work > _MOST_TERMS_FROM_GATES or any(len(term.factors) > _MOST_FACTORS for term in product):
            return None
    return product


def terms_of_leaf(leaf: Placed) -> list[Term] | None:
    block, qubits, controls = leaf
    if not isinstance(block, gates.Gate):
        return pauli_terms(block, qubits) if isinstance(block, Add | Scale) and not controls else None
    if not controls and isinstance(block, gates.ConstantGate) and block in LETTERS:
        return [Term(*masks(LETTERS[block], qubits))]
    if block.is_traced or len(leaf.wires) > WIDEST_DECOMPOSED:
        return None
    matrix = matrices.controlled(block.matrix(complex), tuple(value for _, value in controls))
    return terms_of_matrix(matrix, leaf.wires) if np.isfinite(matrix).all() else None


def generator_terms(leaf: Placed) -> list[Term] | None:
    """The terms of G, if the leaf is a gate exp(−iθG/2), its controls included, and they are few."""
    gate, qubits, controls = leaf
    if not isinstance(gate, Parametrised) or len(controls) >= WIDEST_DECOMPOSED:
        return None
    if gate.kind.word:
        terms = [Term(*masks(gate.kind.word, qubits))]
    elif gate.kind.generator and gate.nqubits <= WIDEST_DECOMPOSED:
        terms = terms_of_matrix(gate.kind.generator.elements, qubits)
    else:
        return None
    for qubit, value in controls:
        terms = [
            product_of(term, half) for term in terms for half in (Term(0, 0, 0.5), Term(0, 1 << qubit, 0.5 - value))
        ]
    return terms


def terms_of_matrix(matrix: Array, qubits: Qubits) -> list[Term]:
    indices = np.arange(len(matrix))
    sums = matrix[indices, indices[:, None] ^ indices] @ signs(indices[:, None], indices) / len(matrix)
    spread = [sum(1 << qubit for bit, qubit in enumerate(qubits) if index >> bit & 1) for index in range(len(matrix))]
    kept = np.argwhere(np.abs(sums) > np.finfo(float).eps * np.abs(matrix).max()).tolist()
    return [Term(spread[x], spread[z], complex(sums[x, z]) / row_phase(x, z)) for x, z in kept]


def product_of(left: Term, right: Term) -> Term:
    x, z = left.x ^ right.x, left.z ^ right.z
    sign = -1 if (right.z & left.x).bit_count() % 2 else 1
    phase = sign * row_phase(left.x, left.z) * row_phase(right.x, right.z) / row_phase(x, z)
    return Term(x, z, phase * left.coefficient * right.coefficient, left.factors + right.factors)


def _key(term: Term) -> Hashable:
    if not term.factors:
        return term[:2]
    return term.x, term.z, frozenset(collections.Counter(map(fingerprint, term.factors)).items())


def commutator(a: Sequence[Term], b: Sequence[Term]) -> list[Term]:
    """Half of it, without what rounding leaves. Words that commute add nothing, however large their weights."""
    products = [product_of(left, right) for left in a for right in b if not words_commute(left, right)]
    sizes = {
        _key(term): term.coefficient.real for term in collected(t._replace(coefficient=abs(t[2])) for t in products)
    }
    return [term for term in collected(products) if abs(term.coefficient) > ROUNDING * sizes[_key(term)]]


def collected(terms: Iterable[Term]) -> list[Term]:
    totals: dict[Hashable, Term] = {}
    for term in terms:
        key = _key(term)
        totals[key] = term._replace(coefficient=totals[key].coefficient + term.coefficient) if key in totals else term
    return [term for term in totals.values() if term.coefficient]
