"""Choosing a device or a mesh of them, and putting arrays there."""

import math
import re
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tracer.errors import ModuleError
from tracer.tracing import trees
from tracer.tracing.concrete import ConcreteArray
from tracer.tracing.jax_settings import jax_settings


def find_device(device: Any) -> Any:
    """A JAX device, from itself or a platform's name such as "gpu", or else a sharding, from itself or a mesh."""
    if isinstance(device, jax.Device):
        return device
    if isinstance(device, Mesh):
        device = NamedSharding(device, PartitionSpec())
    if isinstance(device, NamedSharding):
        # XLA works out the shardings inside a module, which a mesh with explicit axes would leave to JAX's types.
        return NamedSharding(Mesh(device.mesh.devices, device.mesh.axis_names), device.spec)
    if not isinstance(device, str):
        raise TypeError(
            f"a device is a platform's name, one of jax.devices(), a Mesh or a NamedSharding, not {device!r}"
        )
    try:
        return jax.local_devices(backend=device)[0]
    except RuntimeError as error:
        hint = '. For NVIDIA\'s, install "hlo-tracer[cuda]"' if device in ("gpu", "cuda") else ""
        raise ValueError(f"there is no {device!r} device: {str(error).rstrip('.')}{hint}") from None


def whole(device: Any) -> Any:
    """For a sharding, the one that gives each of its devices a copy."""
    return find_device(device.mesh) if isinstance(device, NamedSharding) else device


def sharding_for(item: Any, device: Any) -> Any:
    """Where a program on `device` takes an argument. One that is split over its mesh already stays as it is."""
    if not isinstance(device, NamedSharding):
        return None if device is None else jax.sharding.make_single_device_sharding(device)
    own = getattr(item, "device", None)
    if isinstance(own, NamedSharding) and whole(own) == whole(device):
        return find_device(own)
    try:
        device.check_compatible_aval(np.shape(item))
        device.shard_shape(np.shape(item))
    except ValueError:  # it has too few axes, or one that does not divide evenly
        return whole(device)
    return device


def to_device(tree: Any, device: Any = None) -> Any:
    """A copy of `tree` whose arrays and numbers are `ConcreteArray`s, by default on JAX's default device.

    A `Mesh` gives each of its devices a copy. A `NamedSharding` splits each array that has the axes for it.
    """
    target = None if device is None else find_device(device)

    def put(leaf: Any) -> ConcreteArray:
        array = np.array(leaf, order="C")  # JAX may keep the memory that it is given, so it gets a copy
        return ConcreteArray(
            jax.device_put(array, target if array.ndim >= len(getattr(target, "spec", ())) else whole(target))
        )

    with jax_settings():
        return trees.map_leaves(put, tree)


def with_reversed_axes(sharding: Any, ndim: int) -> Any:
    if not isinstance(sharding, NamedSharding):
        return sharding
    return NamedSharding(sharding.mesh, PartitionSpec(*[None] * (ndim - len(sharding.spec)), *reversed(sharding.spec)))


def check_mesh(module: ir.Module, device: Any) -> None:
    given = device.mesh.size if isinstance(device, NamedSharding) else 1
    for op in module.body.operations:
        if op.operation.name == "sdy.mesh":
            wanted = math.prod(map(int, re.findall(r'"=(\d+)', str(op.attributes["mesh"]))))
            if wanted not in (1, given):
                raise ModuleError(f"the module is for a mesh of {wanted} devices, not {given}: give one as `device`")
