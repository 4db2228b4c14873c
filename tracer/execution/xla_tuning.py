"""Keeping a small program on the thread that calls it, since waking another takes longer than it saves."""

import functools
import math
from typing import Any

import jax
import jaxlib.xla_client
from jax.extend.mlir import ir

from tracer.execution.xla_faults import IS_AFFECTED, JAXLIB
from tracer.ir import editing, tensors
from tracer.tracing.introspection import platform_of

_LARGEST_ARRAY, _MOST_OPS = 600_000, 5000
# Their results may be tables, of which a loop reads a row at a time.
_PASSING_ON = {"stablehlo.constant", "stablehlo.while", "stablehlo.optimization_barrier", "func.call"}
_ONE_THREAD: dict[str, str | bool] = {
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
if not IS_AFFECTED:  # where such wide vectors give wrong arctangents
    _ONE_THREAD["xla_cpu_prefer_vector_width"] = 512  # type: ignore[assignment]


def compiler_options(module: ir.Module) -> dict[str, str | bool]:
    """XLA refuses an option that it no longer has, so releases after those that were measured get none."""
    ops = editing.walk(module.operation)
    if JAXLIB > (0, 12) or len(ops) > _MOST_OPS:
        return {}
    types = {result.type for op in ops if op.name not in _PASSING_ON for result in op.results}
    sizes = (
        math.prod(tensors.shape_of(item)) * tensors.dtype_of(item).itemsize for item in types if tensors.has_dtype(item)
    )
    return _ONE_THREAD if max(sizes, default=0) <= _LARGEST_ARRAY else {}


def synchronous_twin(device: Any) -> Any:
    """For one CPU device, another whose programs run before their call returns. Its arrays must not reach the user."""
    is_one_cpu = platform_of(device) == "cpu" and not isinstance(device, jax.sharding.NamedSharding)
    return _synchronous_cpu() if is_one_cpu else None


@functools.cache
def _synchronous_cpu() -> Any:
    return jaxlib.xla_client.make_cpu_client(asynchronous=False, num_devices=1).local_devices()[0]
