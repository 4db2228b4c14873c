"""Moving the functions of one module into another."""

import collections
import itertools
import re
from collections.abc import Callable

from jax.extend.mlir import ir

from tracer.ir import call_graph, editing, parsing


def unused_name(name: str, symbols: ir.SymbolTable) -> str:
    candidates = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(1)))
    return next(candidate for candidate in candidates if candidate not in symbols)


def base_name(symbol: str) -> str:
    """A symbol without the numbers that made it unique."""
    return re.sub(r"(\.\d+)+$", "", symbol)


def renumber(module: ir.Module) -> None:
    """Close the gaps that erased functions have left in the numbers of their namesakes."""
    taken: collections.Counter[str] = collections.Counter()
    names = {}
    functions = editing.functions(module)
    for name in sorted(functions, key=lambda name: not editing.is_public(functions[name])):
        base = base_name(name)
        names[name] = f"{base}.{taken[base]}" if taken[base] else base
        taken[base] += 1
    if any(old != new for old, new in names.items()):
        call_graph.redirect(module.operation, names)
        for name, function in functions.items():
            function.attributes["sym_name"] = ir.StringAttr.get(names[name])


def merge(
    source: ir.Module,
    target: ir.Module,
    symbols: ir.SymbolTable,
    name: str,
    rename: Callable[[str], str] = base_name,
) -> ir.Operation:
    """Copy the functions of `source` into `target` as private ones, and return its entry point.

    The entry point gets `name` and the others `rename` of their own. Equal helpers become one.
    """
    source = parsing.copy_module(source, target.context)
    entry = editing.entry_point(source)
    editing.mark_entry_point(source, entry)
    editing.run_builtin_pass(source, "symbol-dce")
    for op in list(source.body.operations):  # such as the meshes that shardings name
        if op.operation.name == "sdy.mesh" and editing.name_of(op) not in symbols:
            target.body.append(op)
            symbols.insert(op)
    functions = editing.functions(source)
    new_names: dict[str, str] = {}
    by_text: dict[str, str] = {}
    for old_name in call_graph.callees_first(source):
        function = functions[old_name]
        call_graph.redirect(function, new_names)
        for attribute in set(function.attributes) - {"sym_name", "function_type", *editing.TRAITS}:
            del function.attributes[attribute]
        function.attributes["sym_visibility"] = ir.StringAttr.get("private")
        wanted = name if function == entry else rename(old_name)
        function.attributes["sym_name"] = ir.StringAttr.get(wanted)
        text = "" if function == entry else function.get_asm(assume_verified=True, use_local_scope=True)
        if text not in by_text:
            by_text[text] = unused_name(wanted, symbols)
            function.attributes["sym_name"] = ir.StringAttr.get(by_text[text])
            target.body.append(function)
            symbols.insert(function)
        new_names[old_name] = by_text[text]
    return entry
