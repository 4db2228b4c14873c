"""Applying a sum of Pauli words to a state, and its expectation.

Words that flip the same qubits share one pass over the state. Their signs are a product of a table for the low bits
of the index and one for the high bits, so nothing of the state's size is kept for a word.
"""

import collections
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Array
from blocks.circuits.paulis import Term
from blocks.engine.products import numbered

# Passes over a small state are done together, up to this many amplitudes.
_AMPLITUDES_AT_ONCE = 1 << 14
_LARGEST_PRECOMPUTED = 256
_MOST_SECTOR_ELEMENTS = 1 << 18


class _Passes(NamedTuple):
    """Tables by turn of the loop, then by pass, then by word in the pass."""

    x: Array | None  # None where nothing is flipped
    z: Array
    phases: Array  # 0 for padding
    terms: Array


def weights_of(terms: Sequence[Term]) -> Array:
    """The terms' weights as one vector, which is real if they are known to be."""
    coefficients = np.array([term.coefficient for term in terms], complex)
    if np.abs(coefficients.imag).max() <= 1e-15 * np.abs(coefficients).max():
        coefficients = coefficients.real
    if not any(term.factors for term in terms):
        return coefficients
    return coefficients * np.stack([functools.reduce(operator.mul, term.factors or [1.0]) for term in terms])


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
    x, z = np.array([(term.x, term.z) for term in terms], np.uint32 if size <= 2**32 else np.uint64).T
    phases = np.array([paulis.row_phase(term.x, term.z) for term in terms])[numbers] * (numbers >= 0)
    return _Passes(x[numbers[..., 0]], z[numbers], phases if phases.imag.any() else phases.real, np.maximum(numbers, 0))


def _kept_small(table: Array, size: int) -> Array:
    """Keep what follows from a table from becoming a constant the size of a large state."""
    return tracer.unfolded(table) if size > _LARGEST_PRECOMPUTED else table


def _sign_tables(z: Array, size: int, dtype: Any) -> tuple[Array, Array]:
    """The signs of words for the high bits of the index and for the low ones."""
    low = 1 << (size.bit_length() - 1) // 2
    parts = np.arange(0, size, low, dtype=z.dtype), np.arange(low, dtype=z.dtype)
    high_signs, low_signs = (paulis.signs(_kept_small(z, size)[..., None], part).astype(dtype) for part in parts)
    return high_signs, low_signs


def _flipped(vector: Array, x: Array | None) -> Array:
    """By pass, then by the high and the low bits of the index."""
    low = 1 << (len(vector).bit_length() - 1) // 2
    if x is None:
        return vector.reshape(1, -1, low)
    high = np.arange(0, len(vector), low, dtype=x.dtype) ^ _kept_small(x, len(vector))[:, None]
    vector = tracer.asarray(vector) if tracer.is_traced(high) else vector
    return np.take(vector, high[:, :, None] ^ np.arange(low, dtype=x.dtype), mode="clip")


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


def _expectation_of_each(terms: Sequence[Term], vector: Array) -> Array:
    def measure(_: None, tables: Any) -> Any:
        high, low = _sign_tables(tables[1], len(vector), vector.dtype)
        products = np.conj(_flipped(vector, None)) * _flipped(vector, tables[0])
        return None, np.sum((high @ products) * low, -1)

    result = np.zeros_like(vector.real, shape=len(terms))
    for passes in _passes(terms, len(vector)):
        values = _over_turns(measure, None, (passes.x, passes.z))[1] * passes.phases
        np.add.at(result, passes.terms, values.real)
    return result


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
