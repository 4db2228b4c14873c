"""Algebra on blocks: multiplying out Pauli words, and collecting like terms."""

from collections.abc import Callable, Sequence

import tracer
from blocks.circuits import named, paulis
from blocks.circuits.block import Add, Block, Chain, Composite, Scale, checked
from blocks.circuits.composites import Put
from blocks.circuits.trees import folded
from blocks.circuits.values import Array


def simplify(block: Block) -> Block:
    """An equal map. Sums and products of Pauli matrices become a sum with one weight for each word.

    Elsewhere, identities go, weights move out of products, and equal terms of a sum are collected.
    """
    algebra, linear = (_parts_where_all(test, checked(block)) for test in (_is_pauli_algebra, lambda b: b.is_linear))
    terms: dict[int, list[paulis.Term] | None] = {}

    def children(part: Block) -> Sequence[Block]:
        terms[id(part)] = paulis.pauli_terms(part) if id(part) in algebra else None
        return part.children() if terms[id(part)] is None else ()

    def simplified(part: Block, children: list[Block]) -> Block:
        if (found := terms[id(part)]) is not None:
            return _sum([(paulis.weight_of(term), _word(part.nqubits, term)) for term in found], part.nqubits)
        # A weight cannot move out past noise or a measurement.
        return _with_weights_outside(part, children) if id(part) in linear else part.with_children(children)

    return folded(block, simplified, children)


def _parts_where_all(test: Callable[[Block], bool], block: Block) -> set[int]:
    """The ids of the parts that pass the test, as all that they are made of does."""
    passed: set[int] = set()

    def passes(part: Block, children: list[bool]) -> bool:
        if all(children) and test(part):
            passed.add(id(part))
        return id(part) in passed

    folded(block, passes)
    return passed


def _with_weights_outside(block: Block, children: list[Block]) -> Block:
    if isinstance(block, Add | Scale):
        weight = block.weight if isinstance(block, Scale) else 1
        parts = (
            _factored(part) for child in children for part in (child.children() if type(child) is Add else [child])
        )
        return _sum([(_times(weight, own), part) for own, part in parts], block.nqubits)
    if isinstance(block, Chain) or (isinstance(block, Put) and not block.controls):
        weight, factors = 1, []
        for own, factor in map(_factored, children):
            weight = _times(weight, own)
            factors += [] if _is_identity(factor) else [factor]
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


def _is_identity(block: Block) -> bool:
    return not isinstance(block, Composite) and block == _word(block.nqubits, paulis.Term(0, 0))


def _factored(block: Block) -> tuple[Array, Block]:
    return (block.weight, block.block) if isinstance(block, Scale) else (1, block)


def _is(weight: Array, number: int) -> bool:
    return not tracer.is_traced(weight) and weight == number


def _times(a: Array, b: Array) -> Array:
    return b if _is(a, 1) else a if _is(b, 1) else a * b


def _sum(terms: Sequence[tuple[Array, Block]], nqubits: int) -> Block:
    if len(terms) > 1:  # hashing a block takes as long as walking it
        totals: dict[Block, Array] = {}
        for weight, block in terms:
            totals[block] = totals[block] + weight if block in totals else weight
        terms = [(total, block) for block, total in totals.items()]
    kept = [block if _is(total, 1) else Scale(total, block) for total, block in terms if not _is(total, 0)]
    return kept[0] if len(kept) == 1 else Add(kept, nqubits)
