"""An Optax optimiser as JAX functions, whose state is a list of plain arrays."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.extras import require
from blocks.variational.objective import Function


def first_state(optimizer: Any, points: Array) -> list[Array]:
    """The state at each point, stacked."""
    with tracer.jax_settings():
        states = [_arrays(optimizer.init(jax.numpy.asarray(x))) for x in points]
        return [np.stack(arrays) for arrays in zip(*states)]


def step(
    optimizer: Any, cost: Function, x: Array, energy: Array, gradient: Array, arrays: list[Array], args: Sequence[Any]
) -> tuple[Array, list[Array]]:
    def value_fn(point: Array) -> Array:
        """For line searches."""
        return cost(point, *args).astype(float)

    leaves, structure = jax.tree.flatten(jax.eval_shape(optimizer.init, x))
    state = jax.tree.unflatten(structure, map(_restored, arrays, leaves))
    update = require("optax", "optax").with_extra_args_support(optimizer).update
    change, state = update(gradient, state, x, value=energy, grad=gradient, value_fn=value_fn)
    return x + change, [new.astype(old.dtype) for new, old in zip(_arrays(state), arrays)]


def _arrays(state: Any) -> list[Array]:
    return [_plain(jax.numpy.asarray(leaf)) for leaf in jax.tree.leaves(state)]


def _plain(leaf: Array) -> Array:
    """In a dtype that NumPy has, which random keys and bfloat16 are not."""
    if _is_key(leaf):
        return jax.random.key_data(leaf)
    return leaf.astype(np.float32) if leaf.dtype.kind == "V" else leaf


def _restored(array: Array, like: Any) -> Array:
    return jax.random.wrap_key_data(array) if _is_key(like) else array.astype(like.dtype)


def _is_key(leaf: Any) -> bool:
    return bool(jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key))
