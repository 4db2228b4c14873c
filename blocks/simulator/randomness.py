"""Seeded random numbers, which are the same in a trace and outside one."""

import operator
import secrets
from typing import Any

import jax
import numpy as np

import tracer
from blocks.circuits.values import Array


def seeds(seed: Any, shape: tuple[int, ...] = ()) -> Array:
    """A user's seed as a uint64, or with a shape, an array of independent seeds that follow from it."""
    if seed is None and tracer.is_tracing():
        raise tracer.TraceError(
            "a compiled function needs a seed, or each call would draw the same numbers. Pass one in as an argument: "
            "a NumPy integer is traced, so a new one does not compile again"
        )
    if tracer.is_traced(seed) and seed.dtype.kind in "iu" and not seed.shape:
        seed = seed.astype(np.uint64)
    elif seed is None or (hasattr(seed, "__index__") and not tracer.is_traced(seed)):
        seed = np.uint64(secrets.randbits(64) if seed is None else operator.index(seed) % 2**64)
    else:
        raise TypeError(f"a seed is one integer, not {seed!r}")
    if shape and _may_share():
        return tracer.shared(_seeds_from, seed, shape, like=np.empty(shape, np.uint64))
    return _seeds_from(seed, shape) if shape else seed


def _may_share() -> bool:
    """JAX takes longer to lower its generator than a shared circuit takes to trace."""
    return tracer.is_tracing() and tracer.may_share()


def _seeds_from(seed: Array, shape: tuple[int, ...]) -> Array:
    return tracer.jax_call(_bits, seed, shape)


def _key(seed: Any) -> Any:
    return jax.random.key(seed, impl="threefry2x32")


def _bits(seed: Any, shape: tuple[int, ...]) -> Any:
    return jax.random.bits(_key(seed), shape, np.uint64)


def _normal(seed: Any, shape: tuple[int, ...]) -> Any:
    return jax.random.normal(_key(seed), shape, np.complex128)


def _fractions(seed: Any, count: int) -> Any:
    return 1 - jax.random.uniform(_key(seed), (count,), np.float64)


def _first_fractions(seeds: Any) -> Any:
    return jax.vmap(lambda seed: _fractions(seed, 1)[0])(seeds)


def _choice(seed: Any, weights: Any, count: int) -> Any:
    totals = jax.numpy.cumsum(jax.lax.stop_gradient(weights).astype(np.float64))
    # Sums that are taken in a tree can differ by rounding where a weight is 0, which must never be drawn.
    totals = jax.lax.cummax(jax.numpy.where(weights > 0, totals, 0))
    return jax.numpy.searchsorted(totals, totals[-1] * _fractions(seed, count)).astype(np.int64)


def _mean_signs(seed: Any, means: Any, count: int) -> Any:
    fixed = jax.lax.stop_gradient(means)
    ones = jax.random.binomial(_key(seed), count, jax.numpy.clip((1 + fixed) / 2, 0, 1), dtype=np.float64)
    return (2 * ones / count - 1).astype(means.dtype) + (means - fixed)


def complex_normal(seed: Array, shape: tuple[int, ...]) -> Array:
    return tracer.jax_call(_normal, seed, shape)


def fractions(seeds: Array) -> Array:
    """For each seed, the number in (0, 1] by which `choice` would make its first draw."""
    return tracer.jax_call(_first_fractions, seeds)


def choice(seed: Array, weights: Array, count: int) -> Array:
    """Draw `count` indices, in proportion to the weights."""
    return tracer.jax_call(_choice, seed, weights, count)


def mean_signs(seed: Array, means: Array, count: int) -> Array:
    """For each mean, the average of `count` draws of ±1. Its derivative is that of the mean."""
    if count >= 2**63:
        raise ValueError(f"{count:,} shots are more than 64 bits can count: for the exact value, give no shots")
    return tracer.jax_call(_mean_signs, seed, means, count)


def shot_count(shots: Any) -> int:
    if tracer.is_traced(shots) or not hasattr(shots, "__index__") or shots < 1:
        raise ValueError(f"the count of shots is a positive Python int, not {shots!r}")
    return operator.index(shots)
