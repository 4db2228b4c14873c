"""Computing each value once, and none that is unused."""

from collections.abc import Container
from dataclasses import dataclass
from typing import ClassVar

from jax.extend.mlir import ir

from tracer.ir import call_graph, editing
from tracer.passes.base import ModulePass, register_pass


@register_pass
@dataclass(frozen=True)
class CSE(ModulePass):
    """MLIR's own pass, which takes calls to have effects, and then the same for the calls that have none."""

    name: ClassVar[str] = "cse"

    def run(self, module: ir.Module) -> bool:
        sizes = _sizes(module)
        editing.run_builtin_pass(module, "cse")
        # MLIR erases the last op of each unused chain, so if it erases nothing there is none. Sizes omit regions.
        if len(sizes) == 1 and _sizes(module) == sizes and "stablehlo.return" not in _names(module):
            return False
        pure = pure_functions(module)
        for function in pure.values():
            editing.remove_dead_ops(function)
        while sum(map(_merge_equal_calls, pure.values())):
            editing.run_builtin_pass(module, "cse")
        return True


def _sizes(module: ir.Module) -> list[int]:
    return [len(editing.body_of(function).operations) for function in editing.functions(module).values()]


def _names(module: ir.Module) -> set[str]:
    return {op.name for op in editing.walk(module.operation)}


def pure_functions(module: ir.Module) -> dict[str, ir.Operation]:
    functions = editing.functions(module)
    pure: dict[str, ir.Operation] = {}
    for name in call_graph.callees_first(module):
        if all(is_pure(op, pure) for op in editing.walk(functions[name])):
            pure[name] = functions[name]
    return pure


def is_pure(op: ir.Operation, pure: Container[str]) -> bool:
    """Leaving aside its regions, and given the names of the pure functions."""
    return not editing.has_effects(op) and all(name in pure for name in call_graph.named_by(op))


def _merge_equal_calls(function: ir.Operation) -> int:
    first_calls: dict[object, ir.Operation] = {}
    merged = 0
    for call in call_graph.calls(function):
        first = first_calls.setdefault((call.block, call_graph.callee(call), *call.operands), call)
        if first is not call:
            editing.replace(call, first.results)
            merged += 1
    return merged
