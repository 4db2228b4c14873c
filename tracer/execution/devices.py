"""Choosing a device, and putting arrays on it."""

from typing import Any

import jax
import numpy as np

from tracer.tracing import trees
from tracer.tracing.concrete import ConcreteArray


def find_device(device: Any) -> Any:
    """The JAX device for a platform's name, such as "cpu" or "gpu", or that device itself."""
    if isinstance(device, jax.Device):
        return device
    if not isinstance(device, str):
        raise TypeError(f"a device is a platform's name or one of jax.devices(), not {device!r}")
    try:
        return jax.local_devices(backend=device)[0]
    except RuntimeError as error:
        raise ValueError(f"there is no {device!r} device: {error}") from None


def to_device(tree: Any, device: Any = None) -> Any:
    """A copy of `tree` whose arrays and numbers are `ConcreteArray`s, by default on JAX's default device."""
    target = None if device is None else find_device(device)
    with jax.enable_x64(True):
        # JAX may keep the memory that it is given, so it gets a copy.
        return trees.map_leaves(lambda leaf: ConcreteArray(jax.device_put(np.array(leaf, order="C"), target)), tree)
