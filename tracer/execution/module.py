"""A StableHLO module as users handle it."""

from __future__ import annotations

import collections
import functools
import html
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tracer.errors import ModuleError
from tracer.execution.devices import find_device
from tracer.execution.xla import Executable, Placement
from tracer.ir import convention, editing, parsing, reading
from tracer.ir.tensors import DType, NDArray, Shape
from tracer.passes import ModulePass, manager, pipeline
from tracer.passes.report import Report
from tracer.tracing import foreign

_MOST_SHOWN = 20_000  # characters, in a notebook


class Module:
    """An immutable, verified module with one entry point. `str` gives its text, and `mlir` is the MLIR object."""

    def __init__(
        self, module: ir.Module, device: Any = None, locations: bool = False, report: Report | None = None
    ) -> None:
        self.report = report  # of the passes that made it, if that was asked for
        self.mlir = module
        self._device = device
        self._locations = locations

    @classmethod
    def parse(cls, text: str | bytes, device: Any = None) -> Module:
        """Read StableHLO as text, bytecode or a portable artifact. `device` is where `run` will run it."""
        return cls.read(reading.made_safe(text), device)

    @classmethod
    def read(cls, source: str | bytes, device: Any = None) -> Module:
        """`parse`, for a source that is known to be undamaged."""
        module = reading.read(source, mlir.make_ir_context())
        with module.context:
            editing.mark_entry_point(module, editing.entry_point(module))
        return cls(module, None if device is None else find_device(device))

    def text(self, generic: bool = False) -> str:
        """In MLIR's pretty form, or its generic one."""
        options = {"enable_debug_info": self._locations, "print_generic_op_form": generic, "assume_verified": True}
        return str(self.mlir.operation.get_asm(**options))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        text = self.text()
        rest = "\n… cut short: print(module) shows it all" if len(text) > _MOST_SHOWN else ""
        summary = f"StableHLO module (functions: {len(self.function_names()):,}, ops: {self.op_counts().total():,})"
        return f"<details open><summary>{summary}</summary><pre>{html.escape(text[:_MOST_SHOWN])}{rest}</pre></details>"

    def function_names(self) -> list[str]:
        return list(editing.functions(self.mlir))

    def op_counts(self) -> collections.Counter[str]:
        """The ops as written in all the functions, by full name, without module, function and return ops."""
        return editing.op_counts(self.mlir)

    def transform(self, passes: pipeline.Pipeline, report: bool = False) -> Module:
        """A new module: this one after a pipeline of module passes."""
        steps = pipeline.parse(passes)
        for step in steps:
            if not isinstance(step, ModulePass):
                raise ValueError(f"{step.name} runs during the trace, so it cannot transform a finished module")
        module = parsing.copy_module(self.mlir, mlir.make_ir_context())
        records = Report() if report else None
        manager.run(steps, module, records)
        return Module(module, self._device, self._locations, records)

    def argument_types(self) -> list[tuple[Shape, DType]]:
        return convention.argument_types(editing.entry_point(self.mlir))

    def arrays_for(self, args: Sequence[Any]) -> list[NDArray]:
        """`args` as arrays of the entry point's types, if they convert without loss."""
        wanted = self.argument_types()
        return [np.asarray(item, dtype) for item, (_, dtype) in zip(foreign.matching(args, wanted), wanted)]

    def run(self, *args: Any) -> Any:
        """Run the entry point on flat arrays. Gives one array, or a tuple."""
        results = self.executable(self.arrays_for(args), to_numpy=True)
        return results[0] if len(results) == 1 else tuple(results)

    def xla_text(self) -> str:
        """The HLO that XLA makes of the module with its own optimisations."""
        return str(self.executable.compiled.as_text())

    @functools.cached_property
    def executable(self) -> Executable:
        reading.check_runnable(self.mlir)
        try:
            return Executable(self.mlir, Placement(self._device))
        except jax.errors.JaxRuntimeError as error:
            raise ModuleError(f"XLA cannot compile the module: {error}") from None
