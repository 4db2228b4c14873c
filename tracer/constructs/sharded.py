"""Arrays whose first axis is split evenly over all the devices of the trace's mesh."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from tracer.tracing import foreign, operands
from tracer.tracing.array import wrap
from tracer.tracing.frames import active_frame, current_frame


def device_count() -> int:
    """The devices that an array may be split over here. That is 1 without a mesh, and inside `vmap`."""
    frame = active_frame.get()
    mesh = None if frame is None else frame.mesh()
    return 1 if mesh is None else int(mesh.size)


def split(array: Any) -> Any:
    """The same values, split over the devices."""
    return _on_mesh(_split, array) if device_count() > 1 else array


def exchange(array: Any, axis: int) -> Any:
    """`np.swapaxes(array, 0, axis)` as one all-to-all. Both axes are as long as there are devices."""
    return _on_mesh(_exchange, array, axis)


def take_shards(array: Any, sources: Sequence[int]) -> Any:
    """`array[sources]`, for a permutation of the devices."""
    return _on_mesh(_take_shards, array, tuple(sources))


def _on_mesh(function: Any, array: Any, *settings: Any) -> Any:
    mesh, name = current_frame().mesh(), function.__name__.strip("_")
    bound = functools.partial(function, mesh, *settings)
    return foreign.call_jax(bound, name, [wrap(operands.value_of(array))], {}, key=(name, settings))


def _split(mesh: Any, array: Any) -> Any:
    return jax.lax.with_sharding_constraint(array, NamedSharding(mesh, PartitionSpec(mesh.axis_names)))


def on_shards(function: Any, mesh: Any, out_specs: Any = None) -> Any:
    """A JAX function, on each device's part of the first axes."""
    spec = PartitionSpec(mesh.axis_names)
    return jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=out_specs or spec, check_vma=False)


def _exchange(mesh: Any, axis: int, array: Any) -> Any:
    return on_shards(lambda part: jax.lax.all_to_all(part, mesh.axis_names, axis, axis, tiled=True), mesh)(array)


def _take_shards(mesh: Any, sources: tuple[int, ...], array: Any) -> Any:
    routes = [(source, target) for target, source in enumerate(sources)]
    return on_shards(lambda part: jax.lax.ppermute(part, mesh.axis_names, routes), mesh)(array)
