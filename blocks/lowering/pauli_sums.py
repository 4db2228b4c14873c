"""Applying a sum of Pauli words to a state, and its expectation.

Words that flip the same qubits share one pass over the state. Their signs are a product of a table for the low bits
of the index and one for the high bits, so nothing of the state's size is kept for a word.
"""

import collections
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Array
from blocks.circuits.paulis import Term
from blocks.engine import indices
from blocks.engine.products import numbered

# Passes over a small state are done together, up to this many amplitudes.
_AMPLITUDES_AT_ONCE = 1 << 14
_MOST_SECTOR_ELEMENTS = 1 << 18


class _Passes(NamedTuple):
    """Tables by turn of the loop, then by pass, then by word in the pass."""

    x: Array | None  # None where nothing is flipped
    z: Array
    phases: Array  # 0 for padding
    terms: Array


def weights_of(terms: Sequence[Term], precision: Any = np.float64) -> Array:
    """The terms' weights as one vector, which is real if they are known to be."""
    coefficients = np.array([term.coefficient for term in terms], complex)
    weights = coefficients.real if paulis.has_real_weights(terms) else coefficients
    if any(term.factors for term in terms):
        weights = weights * np.stack([functools.reduce(operator.mul, term.factors or [1.0]) for term in terms])
    real = np.finfo(precision).dtype
    return weights.astype(np.result_type(real, 1j) if weights.dtype.kind == "c" else real, copy=False)


def _passes(terms: Sequence[Term], size: int) -> list[_Passes]:
    by_mask = collections.defaultdict(list)
    for number, term in enumerate(terms):
        by_mask[term.x].append(number)
    diagonal = by_mask.pop(0, None)
    found = [_tabulate(terms, [diagonal], size)._replace(x=None)] if diagonal else []
    if by_mask:
        counts = collections.Counter(map(len, by_mask.values()))
        # A pass costs about as much as 24 more words in one.
        width = min(counts, key=lambda w: (24 + w) * sum(math.ceil(n / w) * times for n, times in counts.items()))
        chunks = [group[start : start + width] for group in by_mask.values() for start in range(0, len(group), width)]
        found.append(_tabulate(terms, chunks, size))
    return found


def _tabulate(terms: Sequence[Term], chunks: list[list[int]], size: int) -> _Passes:
    turns = math.ceil(len(chunks) / max(_AMPLITUDES_AT_ONCE // size, 1))
    numbers: Array = np.full((turns * math.ceil(len(chunks) / turns), max(map(len, chunks))), -1)
    for row, chunk in zip(numbers, chunks):
        row[: len(chunk)] = chunk
    numbers = numbers.reshape(turns, -1, numbers.shape[1])
    x, z = np.array([(term.x, term.z) for term in terms], indices.index_dtype(size)).T
    phases = np.array([paulis.row_phase(term.x, term.z) for term in terms])[numbers] * (numbers >= 0)
    return _Passes(x[numbers[..., 0]], z[numbers], phases if phases.imag.any() else phases.real, np.maximum(numbers, 0))


def _sign_tables(z: Array, size: int, dtype: Any) -> list[Array]:
    """The signs of words for the high bits of the index and for the low ones."""
    return [paulis.signs(indices.kept_small(z, size)[..., None], part).astype(dtype) for part in indices.halves(size)]


def _flipped_indices(size: int, x: Array) -> Array:
    """By pass, then by the high and the low bits of the index."""
    high, low = indices.halves(size)
    return (high ^ indices.kept_small(x, size)[:, None])[:, :, None] ^ low


def _take(vector: Array, places: Array) -> Array:
    return np.take(tracer.asarray(vector) if tracer.is_traced(places) else vector, places, mode="clip")


def _flipped(vector: Array, x: Array | None) -> Array:
    if x is None:
        return vector.reshape(1, -1, indices.low_count(len(vector)))
    return _take(vector, _flipped_indices(len(vector), x))


def _over_turns(function: Any, total: Any, tables: Any) -> Any:
    if len(tables[1]) > 1:
        return tracer.scan(function, total, tables)
    total, row = function(total, [None if table is None else table[0] for table in tables])
    return total, None if row is None else row[None]


def apply(terms: Sequence[Term], weights: Array, vector: Array) -> Array:
    real = np.finfo(vector.dtype).dtype

    def add_passes(total: Array, tables: Any) -> Any:
        x, z, factors = tables
        high, low = _sign_tables(z, len(vector), real)
        scales = (high * factors[..., None]).mT @ low
        return total + np.sum(scales * _flipped(vector, x), 0).ravel(), None

    total = np.zeros_like(vector)
    for passes in _passes(terms, len(vector)):
        factors = np.take(weights, passes.terms) * passes.phases
        factors = factors.astype(vector.dtype if factors.dtype.kind == "c" else real)
        total = _over_turns(add_passes, total, (passes.x, passes.z, factors))[0]
    return total


def _signed_sums(terms: Sequence[Term], products: Callable[[Array | None], Array], size: int, like: Array) -> Array:
    """For each word, the real part of its phase times the sum of its signs times the products for its X mask."""

    def measure(_: None, tables: Any) -> Any:
        high, low = _sign_tables(tables[1], size, like.dtype)
        return None, np.sum((high @ products(tables[0])) * low, -1)

    result = tracer.asarray(np.zeros(len(terms), np.finfo(like.dtype).dtype))
    for passes in _passes(terms, size):
        values = _over_turns(measure, None, (passes.x, passes.z))[1] * passes.phases
        np.add.at(result, passes.terms, values.real.astype(result.dtype))
    return result


def _expectation_of_each(terms: Sequence[Term], vector: Array) -> Array:
    return _signed_sums(terms, lambda x: np.conj(_flipped(vector, None)) * _flipped(vector, x), len(vector), vector)


def expectations(terms: Sequence[Term], vector: Array) -> Array:
    """Of each word, without its weight."""
    each = tracer.custom_vjp(lambda vector: _expectation_of_each(terms, vector))
    each.defvjp(lambda vector: (each(vector), vector), lambda vector, change: [apply(terms, 2 * change, vector)])
    return each(vector)


def traces(terms: Sequence[Term], elements: Array) -> Array:
    """Tr(Pρ) for each word P, from the flat elements of ρ."""
    size = math.isqrt(len(elements))

    def products(x: Array | None) -> Array:
        columns = _flipped_indices(size, np.zeros(1, np.uint32)).astype(indices.index_dtype(len(elements)))
        return _take(elements, (columns if x is None else columns ^ x[:, None, None]) * size + columns)

    return _signed_sums(terms, products, size, elements)


def expectation(terms: Sequence[Term], vector: Array) -> Array:
    """Real, unless a weight is complex."""
    weights = weights_of(terms)
    if weights.dtype.kind == "c":
        return _real_expectation(terms, weights.real, vector) + 1j * _real_expectation(terms, weights.imag, vector)
    return _real_expectation(terms, weights, vector)


def _real_expectation(terms: Sequence[Term], weights: Array, vector: Array) -> Array:
    """With a gradient rule that keeps one vector, where ordinary reverse mode would keep one for each pass."""
    varying = [weights] if tracer.is_traced(weights) else []

    def measure(vector: Array, *varying: Array) -> Any:
        image = apply(terms, varying[0] if varying else weights, vector)
        return np.sum(vector.real * image.real + vector.imag * image.imag), (vector, image)

    def pull_back(saved: Any, change: Array) -> Any:
        vector, image = saved
        return [2 * change * image, *(change * _expectation_of_each(terms, vector) for _ in varying)]

    expect = tracer.custom_vjp(lambda *args: measure(*args)[0])
    expect.defvjp(measure, pull_back)
    return expect(vector, *varying)


def expectation_in_sector(terms: Sequence[Term], basis: Array, amplitudes: Array) -> Array | None:
    """The expectation in a state that is zero outside `basis`. None if the operator's elements there will not do."""
    weights, flips = weights_of(terms), len({term.x for term in terms})
    if tracer.is_traced(weights) or weights.dtype.kind == "c" or len(basis) * flips > _MOST_SECTOR_ELEMENTS:
        return None
    # A real matrix product does several elements in the time of one gather.
    is_dense = amplitudes.dtype.kind != "c" and len(basis) <= 4 * flips
    columns, elements = (None, dense_matrix(terms, weights, basis)) if is_dense else _elements(terms, weights, basis)
    is_real = amplitudes.dtype.kind != "c" or not elements.imag.any()
    elements = elements.real.astype(np.finfo(amplitudes.dtype).dtype) if is_real else elements.astype(amplitudes.dtype)

    def measure(vector: Array) -> Any:
        if columns is None:
            image = elements @ vector
        else:
            image = np.sum(elements * np.take(vector, columns.astype(np.uint32), mode="clip"), 0)
        return np.sum(np.conj(vector) * image).real, image

    expect = tracer.custom_vjp(lambda vector: measure(vector)[0])
    expect.defvjp(measure, lambda image, change: [2 * change * image])
    return expect(amplitudes)


def _elements(terms: Sequence[Term], weights: Array, basis: Array) -> tuple[Array, Array]:
    """For each set of flipped qubits and each of the sorted basis states, the column and the element there."""
    flips, places = numbered([term.x for term in terms])
    targets = basis ^ np.array(flips)[:, None]
    columns, elements = np.minimum(np.searchsorted(basis, targets), len(basis) - 1), np.zeros(targets.shape, complex)
    for (x, z, _, _), weight, place in zip(terms, weights, places):
        elements[place] += weight * paulis.row_phase(x, z) * paulis.signs(z, basis)
    return columns, elements * (basis[columns] == targets)


def dense_matrix(terms: Sequence[Term], weights: Array, basis: Array) -> Array:
    """The matrix between these sorted basis states, for plain weights."""
    columns, elements = _elements(terms, weights, basis)
    matrix = np.zeros((len(basis), len(basis)), complex)
    np.add.at(matrix, (np.arange(len(basis)), columns), elements)
    return matrix
