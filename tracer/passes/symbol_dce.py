"""Dropping the functions that the entry point never reaches."""

from dataclasses import dataclass
from typing import ClassVar

from jax.extend.mlir import ir

from tracer.ir import editing, merging
from tracer.passes.base import ModulePass, register_pass


@register_pass
@dataclass(frozen=True)
class SymbolDCE(ModulePass):
    """Drops the functions that the entry point does not reach."""

    name: ClassVar[str] = "symbol-dce"

    def run(self, module: ir.Module) -> bool:
        count = len(module.body.operations)
        editing.run_builtin_pass(module, "symbol-dce")
        merging.renumber(module)
        return len(module.body.operations) < count
