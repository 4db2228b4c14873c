"""Applying a sum of Pauli words to a state, which may be split over devices, and its expectation."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import subspace
from blocks.methods.dense import exchanges
from blocks.methods.fuse_gates import active_fusion
from blocks.methods.target import Target, active_target, targeting
from blocks.methods.vectors import pauli_passes


def weights_of(terms: Sequence[Term], precision: Any = np.float64) -> Array:
    """The terms' weights as one vector, which is real if they are known to be."""
    coefficients = np.array([term.coefficient for term in terms], complex)
    weights = coefficients.real if paulis.has_real_weights(terms) else coefficients
    if any(term.factors for term in terms):
        weights = weights * np.stack([functools.reduce(operator.mul, term.factors or [1.0]) for term in terms])
    real = np.finfo(precision).dtype
    return weights.astype(np.result_type(real, 1j) if weights.dtype.kind == "c" else real, copy=False)


def apply(terms: Sequence[Term], weights: Array, vector: Array) -> Array:
    if not (far := exchanges.far_count_of(vector)):
        return pauli_passes.add_image(terms, np.zeros_like(vector), weights, vector)
    parts = tracer.split(vector.reshape(1 << far, -1))

    @tracer.outline(inline="never")  # or XLA would fetch all the partners first, and hold them at once
    def add_group(total: Array, weights: Array, parts: Array, flips: int) -> Array:
        return tracer.vmap(functools.partial(pauli_passes.add_image, groups[flips].words))(
            total, weights, _partner(parts, flips)
        )

    total, groups = np.zeros_like(parts), _by_far_flips(terms, *parts.shape)
    for flips, group in groups.items():
        total = add_group(total, group.factors * np.take(weights, group.numbers), parts, flips)
    return total.ravel()


class _Group(NamedTuple):
    """Words that flip the same far qubits of a split state."""

    numbers: list[int]
    words: list[Term]  # their local parts
    factors: Array  # what their far parts come to on each device


def _by_far_flips(terms: Sequence[Term], devices: int, size: int) -> dict[int, _Group]:
    def group(flips: int, numbers: list[int]) -> _Group:
        far_z = [terms[number].z // size for number in numbers]
        factors = np.array([paulis.row_phase(flips, z) * paulis.signs(z, np.arange(devices)) for z in far_z], complex)
        words = [Term(terms[number].x % size, terms[number].z % size) for number in numbers]
        return _Group(numbers, words, factors.T if factors.imag.any() else factors.T.real)

    return {
        x: group(x, numbers) for x, numbers in subspace.numbers_by_flips([Term(t.x // size, 0) for t in terms]).items()
    }


def _partner(parts: Array, flips: int) -> Array:
    return tracer.take_shards(parts, [device ^ flips for device in range(len(parts))]) if flips else parts


def _expectation_of_each(terms: Sequence[Term], vector: Array) -> Array:
    if not (far := exchanges.far_count_of(vector)):
        return pauli_passes.matrix_elements(terms, vector, vector).real
    result = tracer.asarray(np.zeros(len(terms), vector.real.dtype))
    parts = tracer.split(vector.reshape(1 << far, -1))
    for flips, (numbers, words, factors) in _by_far_flips(terms, *parts.shape).items():
        elements = tracer.vmap(functools.partial(pauli_passes.matrix_elements, words))(parts, _partner(parts, flips))
        result[numbers] = np.sum(factors * elements, 0).real
    return result


def expectations(terms: Sequence[Term], vector: Array) -> Array:
    """Of each word, without its weight."""
    each = tracer.custom_vjp(lambda vector: _expectation_of_each(terms, vector))
    each.defvjp(lambda vector: (each(vector), vector), lambda vector, change: [apply(terms, 2 * change, vector)])
    return each(vector)


def expectation(terms: Sequence[Term], vector: Array) -> Array:
    """Real, unless a weight is complex."""
    weights = weights_of(terms)
    if weights.dtype.kind == "c":
        return _real_expectation(terms, weights.real, vector) + 1j * _real_expectation(terms, weights.imag, vector)
    return _real_expectation(terms, weights, vector)


def _real_expectation(terms: Sequence[Term], weights: Array, vector: Array) -> Array:
    if tracer.is_traced(weights):
        return _quadratic_form(
            lambda vector, weights: apply(terms, weights, vector),
            vector,
            weights,
            lambda v: _expectation_of_each(terms, v),
        )
    target = active_target()
    seconds = 1e-9 * (1 + sum(term.x != 0 for term in terms) / 2) * target.costs.pauli_pass.of(len(vector))
    if tracer.is_tracing() and active_fusion() and tracer.may_share(seconds):
        passes, like = pauli_passes.passes_with_room(terms, weights, vector), np.finfo(vector.dtype).eps
        return tracer.shared(_of_passes, target, passes, vector, like=like, seconds=seconds)
    return _quadratic_form(lambda vector, _: apply(terms, weights, vector), vector)


def _of_passes(target: Target, passes: Sequence[pauli_passes.WeightedPasses], vector: Array) -> Array:
    with targeting(target):
        return _quadratic_form(lambda vector, _: pauli_passes.add_passes(passes, np.zeros_like(vector), vector), vector)


def _quadratic_form(
    image_of: Callable[[Array, Array], Array], vector: Array, weights: Array = None, slopes_of: Any = None
) -> Array:
    """⟨vector|image⟩. If the image depends on traced `weights`, `slopes_of(vector)` gives the gradient in those.

    Its gradient rule keeps one vector, where ordinary reverse mode would keep one for each pass.
    """

    def measure(vector: Array, weights: Array) -> Any:
        image = image_of(vector, weights)
        return np.sum(vector.real * image.real + vector.imag * image.imag), (vector, image)

    def pull_back(saved: Any, change: Array) -> Any:
        vector, image = saved
        return [2 * change * image, slopes_of and change * slopes_of(vector)]

    expect = tracer.custom_vjp(lambda *args: measure(*args)[0])
    expect.defvjp(measure, pull_back)
    return expect(vector, weights)
