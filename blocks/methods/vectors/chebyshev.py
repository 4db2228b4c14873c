"""exp(−iHt) on a vector, from products with H: equal steps, each a Chebyshev series that is exact to rounding."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.values import Array

# The largest ‖H t‖ of one step. Off the real line the polynomials grow, and a long series would lose digits.
_UNITARY_RADIUS, _RADIUS = 24, 4
_MOST_TERMS = 80


class Operator(NamedTuple):
    """H, given by its products with a vector.

    `data` is a tree of H's traced values, or None if it has none. Each function takes that and the vector.
    """

    data: Any
    multiply: Callable[[Any, Array], Array]
    multiply_adjoint: Callable[[Any, Array], Array]
    norm_bound: Array
    is_hermitian: bool


@functools.cache
def _series(is_unitary: bool, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """For each whole radius r, the coefficients of exp(−i r y), and how many of them matter.

    The coefficients are those of the Chebyshev polynomials in y, with the shape (radii, terms).
    """
    import scipy.special  # which is slow to import

    radii, orders = np.arange(1 + (_UNITARY_RADIUS if is_unitary else _RADIUS))[:, None], np.arange(_MOST_TERMS)
    bessel = scipy.special.jv(orders, radii)
    # The square of the order bounds a term's derivative.
    sizes = np.abs(bessel) * orders**2 * (1 if is_unitary else 1 + np.sqrt(2)) ** orders
    counts = np.where(sizes > np.finfo(dtype).eps, orders + 1, 2).max(1)
    return (bessel * np.where(orders, 2, 1) * np.array([1, -1j, -1, 1j])[orders % 4]).astype(dtype), counts


def evolve(operator: Operator, time: Array, vector: Array) -> Array:
    """exp(−iHt) times the vector. Its gradient runs the steps again, and so stores none of their states."""
    is_unitary = operator.is_hermitian and not np.iscomplexobj(time)
    table, orders = _series(is_unitary, vector.dtype)
    size = operator.norm_bound * abs(time)
    size = np.maximum(np.where(np.isfinite(size), size, 1), 1)  # a NaN shows in the result, and must not hang the loop
    count = np.ceil(size / (len(table) - 1)).astype(np.int64)
    radius = np.minimum(np.ceil(size / count).astype(np.int64), len(table) - 1)
    order = np.take(tracer.asarray(orders) if tracer.is_traced(radius) else orders, radius, mode="clip")

    def step(multiply: Any, data: Any, time: Array, vector: Array, order: Array) -> Array:
        coefficients = np.take(tracer.asarray(table), radius, 0, mode="clip")
        scale = np.astype(time / (count * radius), vector.dtype if np.iscomplexobj(time) else vector.real.dtype)

        def add_term(k: Array, carry: Any) -> Any:
            before, latest, total = carry
            following = np.where(k == 1, scale, 2 * scale) * multiply(data, latest) - before
            return latest, following, total + np.take(coefficients, k, mode="clip") * following

        return tracer.fori_loop(1, order, add_term, (np.zeros_like(vector), vector, coefficients[0] * vector))[2]

    def steps(multiply: Any, data: Any, time: Array, vector: Array, count: Array) -> Array:
        return tracer.fori_loop(0, count, lambda _, vector: step(multiply, data, time, vector, order), vector)

    @tracer.custom_vjp
    def exponential(data: Any, time: Array, vector: Array) -> Array:
        return steps(operator.multiply, data, time, vector, count)

    def keep_ends(data: Any, time: Array, vector: Array) -> Any:
        final = exponential(data, time, vector)
        return final, (data, time, vector, final)

    def pull_back(saved: Any, change: Array) -> Any:
        data, time, start, final = saved
        of_time = np.vdot(-1j * operator.multiply(data, final), change)
        of_time = of_time if np.iscomplexobj(time) else of_time.real
        if data is None:
            return None, of_time, steps(operator.multiply_adjoint, None, -np.conj(time), change, count)

        def passing_data_on(data: Any, vector: Array) -> Any:
            """One step that also returns the data, so that the data's cotangents add up over the steps."""
            # Reverse mode needs a loop of known length, so a traced order gives way to the largest.
            return data, step(operator.multiply, data, time, vector, orders[-1] if tracer.is_traced(order) else order)

        def undo(done: Array, carry: Any) -> Any:
            later, changes = carry
            how = (-time, later, 1) if is_unitary else (time, start, count - 1 - done)
            earlier = steps(operator.multiply, data, *how)
            return earlier, tracer.vjp(passing_data_on, data, earlier)[1](changes)

        of_data, of_vector = tracer.fori_loop(0, count, undo, (final, (tracer.grad(lambda _: 0.0)(data), change)))[1]
        return of_data, of_time, of_vector

    exponential.defvjp(keep_ends, pull_back)
    return exponential(operator.data, time if tracer.is_traced(time) else np.asarray(time)[()], vector)
