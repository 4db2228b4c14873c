"""A StableHLO module as users handle it."""

from __future__ import annotations

import collections
import functools
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tracer.execution.devices import find_device
from tracer.execution.xla import TRANSPOSED_ARGUMENTS, Executable, array_types, attribute_numbers
from tracer.ir import editing
from tracer.ir.verify import verify
from tracer.passes import ModulePass, pipeline
from tracer.tracing import foreign

_NOT_COUNTED = frozenset({"builtin.module", "func.func", "func.return", "stablehlo.return"})


class Module:
    """An immutable, verified module with one entry point. `str` gives its text, and `mlir` is the MLIR object."""

    def __init__(self, module: ir.Module, device: Any = None, locations: bool = False) -> None:
        self.mlir = module
        self._device = device
        self._locations = locations

    @classmethod
    def parse(cls, text: str | bytes, device: Any = None) -> Module:
        """Read StableHLO as text or bytecode. `device` is where `run` will run it."""
        module = editing.parse(text, mlir.make_ir_context())
        verify(module)
        with module.context:
            editing.mark_entry_point(module, editing.entry_point(module))
        return cls(module, None if device is None else find_device(device))

    def __str__(self) -> str:
        return str(self.mlir.operation.get_asm(enable_debug_info=self._locations, assume_verified=True))

    __repr__ = __str__

    def function_names(self) -> list[str]:
        return list(editing.functions(self.mlir))

    def op_counts(self) -> collections.Counter[str]:
        """The ops as written in all the functions, by full name, without module, function and return ops."""
        return collections.Counter(op.name for op in editing.walk(self.mlir.operation) if op.name not in _NOT_COUNTED)

    def transform(self, passes: pipeline.Pipeline) -> Module:
        """A new module: this one after a pipeline of module passes."""
        steps = pipeline.parse(passes)
        for step in steps:
            if not isinstance(step, ModulePass):
                raise ValueError(f"{step.name} runs during the trace, so it cannot transform a finished module")
        module = editing.copy_module(self.mlir, mlir.make_ir_context())
        pipeline.run(steps, module)
        return Module(module, self._device, self._locations)

    def run(self, *args: Any) -> Any:
        """Run the entry point on flat arrays. Gives one array, or a tuple."""
        entry = editing.entry_point(self.mlir)
        transposed = attribute_numbers(entry, TRANSPOSED_ARGUMENTS)
        types = array_types(editing.signature(entry).inputs)
        wanted = [(item.shape[::-1] if i in transposed else item.shape, item.dtype) for i, item in enumerate(types)]
        arrays = [np.asarray(item, dtype) for item, (_, dtype) in zip(foreign.matching(args, wanted), wanted)]
        results = self.executable(arrays, to_numpy=True)
        return results[0] if len(results) == 1 else tuple(results)

    def xla_text(self) -> str:
        """The HLO that XLA makes of the module with its own optimisations."""
        return str(self.executable.compiled.as_text())

    @functools.cached_property
    def executable(self) -> Executable:
        return Executable(self.mlir, self._device)
