"""Rejecting modules that would crash a pass or XLA."""

from jax.extend.mlir import ir

from tracer.errors import ModuleError
from tracer.ir import call_graph, editing, parsing


def check_validity(module: ir.Module) -> None:
    """MLIR's own checks."""
    try:
        module.operation.verify()
    except ir.MLIRError as error:
        raise ModuleError(f"not valid StableHLO: {parsing.diagnostics(error)}") from None


def verify(module: ir.Module) -> None:
    check_validity(module)
    for name, function in editing.functions(module).items():
        if len(function.regions[0].blocks) != 1:
            raise ModuleError(f"@{name} needs a body of exactly one block")
    if missing := sorted(set(call_graph.callees_first(module)) - set(editing.functions(module))):
        raise ModuleError(f"@{missing[0]} is not defined, but the module calls it")
