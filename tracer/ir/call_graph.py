"""Which functions of a module call which."""

import collections
import graphlib
from collections.abc import Mapping

from jax.extend.mlir import ir

from tracer.errors import ModuleError
from tracer.ir import editing

FRONTEND = "mhlo.frontend_attributes"
_NAMING_ATTRIBUTES = {
    "func.call": "callee",
    "stablehlo.composite": "decomposition",
    "stablehlo.custom_call": "called_computations",
}


def callee(call: ir.Operation) -> str:
    return str(call.attributes["callee"].value)


def calls(root: ir.Operation) -> list[ir.Operation]:
    return [op for op in editing.walk(root) if op.name == "func.call"]


def callers(module: ir.Module) -> dict[str, list[ir.Operation]]:
    """The calls of each function."""
    found = collections.defaultdict(list)
    for call in calls(module.operation):
        found[callee(call)].append(call)
    return found


def named_by(op: ir.Operation) -> list[str]:
    """The functions that this op may run."""
    key = _NAMING_ATTRIBUTES.get(op.name)
    if key is None or key not in op.attributes:
        return []
    named = op.attributes[key]
    return [item.value for item in named] if isinstance(named, ir.ArrayAttr) else [named.value]


def redirect(root: ir.Operation, new_names: Mapping[str, str]) -> None:
    """Make the ops inside `root` follow functions that are renamed."""
    for op in editing.walk(root):
        if names := [ir.FlatSymbolRefAttr.get(new_names[name]) for name in named_by(op)]:
            key = _NAMING_ATTRIBUTES[op.name]
            op.attributes[key] = ir.ArrayAttr.get(names) if isinstance(op.attributes[key], ir.ArrayAttr) else names[0]


def callees(module: ir.Module) -> dict[str, dict[str, None]]:
    return {
        name: dict.fromkeys(callee for op in editing.walk(function) for callee in named_by(op))
        for name, function in editing.functions(module).items()
    }


def callees_first(module: ir.Module) -> list[str]:
    """The module's functions, each after all those that it calls."""
    try:
        return list(graphlib.TopologicalSorter(callees(module)).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(f"@{name}" for name in reversed(error.args[1]))
        raise ModuleError(f"XLA cannot run recursive functions: {cycle}") from None


def keep_through_xla(call: ir.Operation) -> None:
    """XLA inlines every call that does not say otherwise."""
    entries = {entry.name: entry.attr for entry in call.attributes[FRONTEND]} if FRONTEND in call.attributes else {}
    call.attributes[FRONTEND] = ir.DictAttr.get(entries | {"inlineable": ir.StringAttr.get("false")})
