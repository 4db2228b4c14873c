"""Keeping a small program on one thread of XLA's CPU runtime, since waking a second takes longer than it saves."""

import math

from jax.extend.mlir import ir

from tracer.execution.xla_faults import JAXLIB
from tracer.ir import editing, tensors

_LARGEST_ARRAY, _MOST_OPS = 600_000, 5000
# Their results may be tables, of which a loop reads a row at a time.
_PASSING_ON = {"stablehlo.constant", "stablehlo.while", "stablehlo.optimization_barrier", "func.call"}
_ONE_THREAD: dict[str, str | bool] = {
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,  # type: ignore[dict-item]
}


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
