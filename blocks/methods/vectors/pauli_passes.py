"""Passes of Pauli words over a vector that is on one device.

Words that flip the same qubits share one pass over the state. Their signs are a product of a table for the low bits
of the index and one for the high bits, so nothing of the state's size is kept for a word.
"""

import collections
import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import capacities, state_indices, subspace
from blocks.methods.target import active_target


class _Passes(NamedTuple):
    """Tables by turn of the loop, then by pass, then by word in the pass."""

    x: Array | None  # None where nothing is flipped
    z: Array
    phases: Array  # 0 for padding
    terms: Array


def _passes(terms: Sequence[Term], size: int, keeps_passes: bool = False) -> list[_Passes]:
    by_mask = subspace.numbers_by_flips(terms)
    diagonal = by_mask.pop(0, None)
    found = [_tabulate(terms, [diagonal], size, keeps_passes)._replace(x=None)] if diagonal else []
    if by_mask:
        counts, most_inline = collections.Counter(map(len, by_mask.values())), active_target().most_words_inline

        def cost(width: int) -> float:
            of_pass = 0.3 + 0.3 * width if width <= most_inline and not keeps_passes else 1.5 + width / 16
            return of_pass * sum(math.ceil(count / width) * times for count, times in counts.items())

        width = min({1, 2, *counts}, key=cost)
        found.append(_tabulate(terms, _chunks(by_mask.values(), width), size, keeps_passes))
    return found


def _chunks(groups: Iterable[list[int]], width: int) -> list[list[int]]:
    return [group[start : start + width] for group in groups for start in range(0, len(group), width)]


def _tabulate(terms: Sequence[Term], chunks: list[list[int]], size: int, keeps_passes: bool) -> _Passes:
    target = active_target()
    is_inline = max(map(len, chunks)) <= target.most_words_inline and not keeps_passes and tracer.is_tracing()
    turns = math.ceil(len(chunks) / max(target.amplitudes_at_once // size, target.passes_at_once if is_inline else 1))
    return _laid_out(terms, chunks, (turns, math.ceil(len(chunks) / turns), max(map(len, chunks))), size)


def _laid_out(terms: Sequence[Term], chunks: list[list[int]], shape: tuple[int, int, int], size: int) -> _Passes:
    """Each chunk has the numbers of one pass's words."""
    numbers: Array = np.full(shape, -1)
    for row, chunk in zip(numbers.reshape(-1, shape[2]), chunks):
        row[: len(chunk)] = chunk
    x, z = np.array([(term.x, term.z) for term in terms], state_indices.index_dtype(size)).T
    phases = np.array([paulis.row_phase(term.x, term.z) for term in terms])[numbers] * (numbers >= 0)
    return _Passes(x[numbers[..., 0]], z[numbers], phases if phases.imag.any() else phases.real, np.maximum(numbers, 0))


def _sign_tables(z: Array, size: int, dtype: Any) -> list[Array]:
    """The signs of words for the high bits of the index and for the low ones."""
    return [
        paulis.signs(state_indices.kept_small(z, size)[..., None], part).astype(dtype)
        for part in state_indices.halves(size)
    ]


def _flipped_indices(size: int, x: Array) -> Array:
    """By pass, then by the high and the low bits of the index."""
    return _flipped_rows(size, x)[:, :, None] ^ state_indices.halves(size)[1]


def _flipped_rows(size: int, x: Array) -> Array:
    return state_indices.halves(size)[0] ^ state_indices.kept_small(x, size)[:, None]


def _computed_first(function: Callable[..., Any], size: int) -> Callable[..., Any]:
    """XLA would otherwise work a table out again for each amplitude. That of a small state is a constant."""
    return tracer.outline(function, inline="never") if size > active_target().largest_precomputed else function


def _take(vector: Array, places: Array) -> Array:
    return np.take(tracer.asarray(vector) if tracer.is_traced(places) else vector, places, mode="clip")


def _flipped(vector: Array, x: Array | None) -> Array:
    if x is None:
        return vector.reshape(1, -1, state_indices.low_count(len(vector)))
    return _take(vector, _flipped_indices(len(vector), x))


def _over_turns(function: Any, total: Any, tables: Any, count: Array | None = None) -> Any:
    if len(tables[1]) > 1 or count is not None:
        return tracer.scan(function, total, tables, count=count)
    total, row = function(total, [None if table is None else table[0] for table in tables])
    return total, None if row is None else row[None]


class WeightedPasses(NamedTuple):
    """Like `_Passes`, with each word's weight in its factor. With `used`, only so many turns are made."""

    x: Array | None
    z: Array
    factors: Array
    used: Array | None = None


def weighted_passes(terms: Sequence[Term], weights: Array, vector: Array) -> list[WeightedPasses]:
    return [_weighted(passes, weights, vector.dtype) for passes in _passes(terms, len(vector))]


def _weighted(passes: _Passes, weights: Array, dtype: Any) -> WeightedPasses:
    factors = np.take(weights, passes.terms) * passes.phases
    return WeightedPasses(
        passes.x, passes.z, factors.astype(dtype if factors.dtype.kind == "c" else np.finfo(dtype).dtype)
    )


def passes_with_room(terms: Sequence[Term], weights: Array, vector: Array) -> list[WeightedPasses]:
    """In one of a few shapes, whatever the words are, so that different observables can share a program."""
    target, by_mask = active_target(), subspace.numbers_by_flips(terms)
    diagonal = [by_mask.pop(0, [])]
    kinds = (diagonal, 1, target.diagonal_words_in_a_turn), (by_mask.values(), target.passes_in_a_turn, 2)
    found = []
    for groups, at_once, width in kinds:
        chunks = _chunks(groups, width)
        count = math.ceil(len(chunks) / at_once)
        shape = capacities.capacity(count, 16, 4), at_once, width
        passes = _weighted(_laid_out(terms, chunks, shape, len(vector)), weights, vector.dtype)
        found.append(passes._replace(x=None if groups is diagonal else passes.x, used=np.int64(count)))
    return found


def add_image(terms: Sequence[Term], total: Array, weights: Array, vector: Array) -> Array:
    """`total` plus the weighted words' images of `vector`."""
    return add_passes(weighted_passes(terms, weights, vector), total, vector)


def add_passes(kinds: Sequence[WeightedPasses], total: Array, vector: Array) -> Array:
    real, size = np.finfo(vector.dtype).dtype, len(vector)

    def pass_tables(x: Array | None, z: Array, factors: Array) -> Any:
        high, low = _sign_tables(z, size, real)
        return high * factors[..., None], low, None if x is None else _flipped_rows(size, x)

    def add_turn(total: Array, tables: Any) -> Any:
        high, low, rows = _computed_first(pass_tables, size)(*tables)
        if high.shape[1] > active_target().most_words_inline:
            scales = high.mT @ low if high.dtype.kind != "c" else high.real.mT @ low + 1j * (high.imag.mT @ low)
        else:
            scales = functools.reduce(
                operator.add, (high[:, k, :, None] * low[:, k, None] for k in range(high.shape[1]))
            )
        flipped = (
            _flipped(vector, None) if rows is None else _take(vector, rows[:, :, None] ^ state_indices.halves(size)[1])
        )
        return total + np.sum(scales * flipped, 0).ravel(), None

    for *tables, count in kinds:
        total = _over_turns(add_turn, total, tables, count)[0]
    return total


def _signed_sums(terms: Sequence[Term], products: Callable[[Array | None], Array], size: int, like: Array) -> Array:
    """For each word, its phase times the sum of its signs times the products for its X mask."""

    def measure(_: None, tables: Any) -> Any:
        high, low = _sign_tables(tables[1], size, like.dtype)
        return None, np.sum((high @ products(tables[0])) * low, -1)

    result = tracer.asarray(np.zeros(len(terms), like.dtype))
    for passes in _passes(terms, size, keeps_passes=True):
        values = _over_turns(measure, None, (passes.x, passes.z))[1] * passes.phases
        np.add.at(result, passes.terms, values.astype(result.dtype))
    return result


def matrix_elements(terms: Sequence[Term], left: Array, right: Array) -> Array:
    """⟨left|P|right⟩ for each word P."""
    return _signed_sums(terms, lambda x: np.conj(_flipped(left, None)) * _flipped(right, x), len(left), left)


def traces(terms: Sequence[Term], elements: Array) -> Array:
    """Tr(Pρ) for each word P, from the flat elements of ρ."""
    size = math.isqrt(len(elements))

    def products(x: Array | None) -> Array:
        columns = _flipped_indices(size, np.zeros(1, np.uint32)).astype(state_indices.index_dtype(len(elements)))
        return _take(elements, (columns if x is None else columns ^ x[:, None, None]) * size + columns)

    return _signed_sums(terms, products, size, elements).real
