"""Expectations of operators: exact, or estimated from shots."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from blocks.circuits import paulis, structure
from blocks.circuits.block import Block
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import choose
from blocks.methods.vectors import pauli_passes, pauli_sums
from blocks.simulator import randomness, single_precision
from blocks.simulator.state import State, checked_state, over_batch

_ZERO = [Term(0, 0, 0)]


def expect(op: Block | Iterable[Block], state: State, shots: int | None = None, seed: Any = None) -> Array:
    """⟨ψ|op|ψ⟩ or Tr(op ρ), which is real for a Hermitian operator with real weights. Several operators give an array.

    With `shots`, each Pauli word is measured that often. The estimate's derivative is that of the exact value.
    """
    is_one = isinstance(op, Block | State) or not isinstance(op, Iterable)
    ops: list[Any] = [op] if is_one else list(op)  # type: ignore[arg-type]
    if not ops:
        raise ValueError("expect needs at least one operator")
    for item in ops:
        checked_state(state, item)
    sums = list(map(paulis.pauli_terms, ops))
    if shots is not None and None in sums:
        raise ValueError("an estimate from shots needs a sum of Pauli words, or of fixed gates on up to 4 qubits")
    if shots is None and seed is not None:
        raise ValueError("a seed has no use without `shots`")

    constants = None
    if state.dtype == np.complex64:
        ops, sums, constants = single_precision.without_constants(ops, sums)

    def of_one_state(state: State, seed: Array | None) -> Array:
        if seed is None and (is_one or None in sums or state.amplitudes().basis is not None):
            values = [_exact(item, terms, state) for item, terms in zip(ops, sums)]
            return values[0] if is_one else np.stack(values)
        totals = _word_by_word([terms or _ZERO for terms in sums], state, shots, seed)
        return totals[0] if is_one else totals

    found = over_batch(of_one_state, state, None if shots is None else randomness.seeds(seed, state.batch_shape))
    return found if constants is None else constants.added_to(found, state, is_one)


def _exact(op: Block, terms: list[Term] | None, state: State) -> Array:
    """`terms` is None for an operator that is no sum of Pauli words, which is then applied to the state."""
    if terms is None:
        on_rows = [leaf.shifted(state.nqubits * state.is_mixed) for leaf in placed_leaves(op)]
        image = choose.image(on_rows, state.flat())
        value = np.sum(image[:: (1 << state.nqubits) + 1]) if state.is_mixed else np.vdot(state.flat(), image)
        return value.real if structure.shows_hermitian(op) else value
    return state.expectation(terms or _ZERO)


def _word_by_word(sums: Sequence[list[Term]], state: State, shots: int | None, seed: Array | None) -> Array:
    """The expectation of each sum, from that of each distinct word among them all."""
    terms = [term for part in sums for term in part]
    words = {word: place for place, word in enumerate(dict.fromkeys([Term(0, 0), *(Term(*t[:2]) for t in terms)]))}
    means = (pauli_passes.traces if state.is_mixed else pauli_sums.expectations)(list(words), state.flat())
    if shots is not None:  # the first word is the identity, whose mean is the squared norm
        means = means[0] * randomness.mean_signs(seed, means / means[0], randomness.shot_count(shots))
    products = pauli_sums.weights_of(terms, state.dtype) * np.take(means, [words[Term(*term[:2])] for term in terms])
    totals = np.zeros_like(products, shape=len(sums))
    np.add.at(totals, np.repeat(np.arange(len(sums)), list(map(len, sums))), products)
    return totals
