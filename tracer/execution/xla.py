"""Handing a module to XLA, as a JAX primitive whose lowering is the module itself."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.extend.core
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func
from jax.interpreters import mlir

from tracer.execution import overlapping_updates
from tracer.ir import editing, merging, tensors
from tracer.tracing import checks

# On an entry point: the numbers of the arguments, and of the results, that it has with their axes reversed.
TRANSPOSED_ARGUMENTS = "tracer.transposed_arguments"
TRANSPOSED_RESULTS = "tracer.transposed_results"

run_module = jax.extend.core.Primitive("run_module")
run_module.multiple_results = True


def array_types(types: Sequence[ir.Type]) -> list[Any]:
    return [jax.core.ShapedArray(tensors.shape_of(item), tensors.dtype_of(item)) for item in types]


def _result_types(*arguments: Any, module: ir.Module) -> list[Any]:
    return array_types(editing.signature(editing.entry_point(module)).results)


@functools.cache
def _load_lapack() -> None:
    """Some releases of JAX only find LAPACK when they lower a call to it, and crash on one from elsewhere."""
    jax.jit(jax.numpy.linalg.cholesky).trace(np.eye(1, dtype=np.float32)).lower(lowering_platforms=("cpu",))


def _lower(context: Any, *arguments: ir.Value, module: ir.Module) -> Any:
    outer = context.module_context
    if overlapping_updates.IS_NEEDED and "cpu" in outer.platforms:
        module = editing.copy_module(module, outer.context)
        overlapping_updates.separate_updates(module)
    if any(target.startswith("lapack_") for target in editing.custom_call_targets(module)):
        _load_lapack()
    entry = merging.merge(module, outer.module, outer.symbol_table, "program", str)
    return func.CallOp(editing.signature(entry).results, editing.name_of(entry), list(arguments)).results


run_module.def_abstract_eval(_result_types)
mlir.register_lowering(run_module, _lower, cacheable=False)


def attribute_numbers(entry: ir.Operation, name: str) -> list[int]:
    return list(entry.attributes[name]) if name in entry.attributes else []


class Executable:
    """A compiled module. It takes and gives arrays in their logical shapes, and raises its run-time errors."""

    def __init__(self, module: ir.Module, device: Any = None, donated: Sequence[int] = ()) -> None:
        entry = editing.entry_point(module)
        self.transposed_arguments = attribute_numbers(entry, TRANSPOSED_ARGUMENTS)
        self.transposed_results = attribute_numbers(entry, TRANSPOSED_RESULTS)
        self.errors = entry.attributes[checks.ERRORS].value if checks.ERRORS in entry.attributes else None
        sharding = None if device is None else jax.sharding.SingleDeviceSharding(device)
        types = array_types(editing.signature(entry).inputs)
        function = functools.partial(run_module.bind, module=module)
        with jax.enable_x64(True):
            # A call that fails must leave its arguments as they were, so it cannot be given their memory.
            jitted = jax.jit(function, donate_argnums=() if self.errors else donated, out_shardings=sharding)
            lowered = jitted.lower(*(jax.ShapeDtypeStruct(t.shape, t.dtype, sharding=sharding) for t in types))
            self.compiled = lowered.compile()

    def __call__(self, arrays: Sequence[Any], to_numpy: bool) -> list[Any]:
        with jax.enable_x64(True):
            if self.transposed_arguments:
                arrays = [array.T if i in self.transposed_arguments else array for i, array in enumerate(arrays)]
            results = self.compiled(*arrays)
            if self.errors and (status := int(results.pop())):
                checks.raise_error(self.errors, status)
            if to_numpy:
                results = [np.array(result) for result in results]
            for number in self.transposed_results:
                results[number] = results[number].T
        return results  # type: ignore[no-any-return]
