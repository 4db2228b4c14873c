"""Algebra on blocks: multiplying out Pauli words, and collecting like terms."""

from collections.abc import Iterable

import tracer
from blocks.circuits import named, paulis
from blocks.circuits.block import Add, Array, Block, Chain, Scale, checked, walk
from blocks.circuits.composites import Put


def simplify(block: Block) -> Block:
    """An equal map. Sums and products of Pauli matrices become a sum with one weight for each word.

    Elsewhere, identities go, weights move out of products, and equal terms of a sum are collected.
    """
    terms = paulis.pauli_terms(block) if all(map(_is_pauli_algebra, walk(checked(block)))) else None
    if terms is not None:
        return _sum(((paulis.weight_of(term), _word(block.nqubits, term)) for term in terms), block.nqubits)
    children = [simplify(child) for child in block.children()]
    if not all(part.is_linear for part in walk(block)):  # a weight cannot move out past noise or a measurement
        return block.with_children(children)
    if isinstance(block, Add | Scale):
        weight = block.weight if isinstance(block, Scale) else 1
        parts = (
            _factored(part) for child in children for part in (child.children() if type(child) is Add else [child])
        )
        return _sum(((_times(weight, own), part) for own, part in parts), block.nqubits)
    if isinstance(block, Chain) or (isinstance(block, Put) and not block.controls):
        weight, factors = 1, []
        for own, factor in map(_factored, children):
            weight = _times(weight, own)
            factors += [] if factor == _word(factor.nqubits, paulis.Term(0, 0)) else [factor]
        if not factors:
            return _sum([(weight, _word(block.nqubits, paulis.Term(0, 0)))], block.nqubits)
        is_bare = isinstance(block, Chain) and len(factors) == 1
        return _sum([(weight, factors[0] if is_bare else block.with_children(factors))], block.nqubits)
    return block.with_children(children)


def _is_pauli_algebra(block: Block) -> bool:
    if isinstance(block, Put):
        return not block.controls
    return isinstance(block, Add | Scale | Chain | paulis.Pauli) or any(block is g for g in (named.I2, *paulis.LETTERS))


def _word(nqubits: int, term: paulis.Term) -> Block:
    word, qubits = paulis.word_of(term.x, term.z)
    return paulis.Pauli(nqubits, word, qubits) if nqubits > 1 else paulis.GATES.get(word, named.I2)


def _factored(block: Block) -> tuple[Array, Block]:
    return (block.weight, block.block) if isinstance(block, Scale) else (1, block)


def _is(weight: Array, number: int) -> bool:
    return not tracer.is_traced(weight) and weight == number


def _times(a: Array, b: Array) -> Array:
    return b if _is(a, 1) else a if _is(b, 1) else a * b


def _sum(terms: Iterable[tuple[Array, Block]], nqubits: int) -> Block:
    totals: dict[Block, Array] = {}
    for weight, block in terms:
        totals[block] = totals[block] + weight if block in totals else weight
    kept = [block if _is(total, 1) else Scale(total, block) for block, total in totals.items() if not _is(total, 0)]
    return kept[0] if len(kept) == 1 else Add(kept, nqubits)
