"""Rejecting modules that would crash a pass or XLA."""

import graphlib

from jax.extend.mlir import ir

from tracer.errors import ModuleError
from tracer.ir import editing


def check_validity(module: ir.Module) -> None:
    """MLIR's own checks."""
    try:
        module.operation.verify()
    except ir.MLIRError as error:
        raise ModuleError(f"not valid StableHLO: {editing.diagnostics(error)}") from None


def verify(module: ir.Module) -> None:
    check_validity(module)
    for name, function in editing.functions(module).items():
        if len(function.regions[0].blocks) != 1:
            raise ModuleError(f"@{name} needs a body of exactly one block")
    if missing := sorted(set(callees_first(module)) - set(editing.functions(module))):
        raise ModuleError(f"@{missing[0]} is called, but the module has no such function")


def call_graph(module: ir.Module) -> dict[str, dict[str, None]]:
    return {
        name: dict.fromkeys(callee for op in editing.walk(function) for callee in editing.named_by(op))
        for name, function in editing.functions(module).items()
    }


def callees_first(module: ir.Module) -> list[str]:
    """The module's functions, each after all those that it calls."""
    try:
        return list(graphlib.TopologicalSorter(call_graph(module)).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(f"@{name}" for name in reversed(error.args[1]))
        raise ModuleError(f"XLA cannot run recursive functions: {cycle}") from None
