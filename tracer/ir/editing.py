"""Finding and changing the operations of a module."""

import collections
from collections.abc import Iterable
from typing import Any

from jax.extend.mlir import ir, passmanager

from tracer.errors import ModuleError

ENTRY_POINT = "tracer.entry_point"
# Marks a function that only exists as a by-product of tracing, such as a loop's body.
BY_PRODUCT = "tracer.by_product"
# A user's wishes for one function: "always" or "never", and the text of its own pipeline.
INLINE_HINT = "tracer.inline"
PIPELINE = "tracer.pipeline"
# These stay with a function when it moves to another module, or is differentiated.
TRAITS = (BY_PRODUCT, INLINE_HINT, PIPELINE)
_NOT_COUNTED = frozenset({"builtin.module", "func.func", "func.return", "stablehlo.return"})
_EFFECTFUL = frozenset(f"stablehlo.{name}" for name in ("infeed", "outfeed", "send", "recv", "rng"))


def run_builtin_pass(module: ir.Module, name: str) -> None:
    manager = passmanager.PassManager.parse(f"builtin.module({name})", module.context)
    manager.enable_verifier(False)  # the pipeline verifies
    manager.run(module.operation)


def walk(root: ir.Operation) -> list[ir.Operation]:
    """`root` and all the operations inside it, each after those that define its operands."""
    found, advance = [], ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> Any:
        found.append(op)
        return advance

    root.walk(visit)
    return found


def op_counts(module: ir.Module) -> collections.Counter[str]:
    return collections.Counter(op.name for op in walk(module.operation) if op.name not in _NOT_COUNTED)


def declare(name: str, before: Any, symbols: ir.SymbolTable) -> ir.Operation:
    """A private function with no body yet, before an op or at the end of a block."""
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "sym_visibility": ir.StringAttr.get("private"),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get([], [])),
    }
    function = ir.Operation.create(
        "func.func", attributes=attributes, regions=1, ip=ir.InsertionPoint(before)
    ).operation
    symbols.insert(function)
    return function


def finish(function: ir.Operation, results: list[ir.Value]) -> list[ir.Type]:
    """End the function's body, set its signature, and give the types of its results."""
    ir.Operation.create("func.return", [], results, ip=ir.InsertionPoint(body_of(function)))
    return update_signature(function)


def update_signature(function: ir.Operation) -> list[ir.Type]:
    """Make it match the body, and give the types of the results."""
    block = body_of(function)
    inputs, results = [item.type for item in block.arguments], [item.type for item in terminator(block).operands]
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, results))
    return results


def body_of(op: ir.Operation, region: int = 0) -> ir.Block:
    return op.regions[region].blocks[0]


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[-1].operation


def definition(value: ir.Value) -> ir.Operation | None:
    """The operation that computes `value`, or None for a block's argument."""
    return value.owner.operation if isinstance(value, ir.OpResult) else None


def functions(module: ir.Module) -> dict[str, ir.Operation]:
    ops = [op.operation for op in module.body.operations]
    return {name_of(op): op for op in ops if op.name == "func.func"}


def name_of(function: ir.Operation) -> str:
    return str(function.attributes["sym_name"].value)


def signature(function: ir.Operation) -> ir.FunctionType:
    return function.attributes["function_type"].value


def custom_call_targets(module: ir.Module) -> set[str]:
    ops = (op for op in walk(module.operation) if op.name == "stablehlo.custom_call")
    return {op.attributes["call_target_name"].value for op in ops}


def calls_python(module: ir.Module) -> bool:
    """Whether it has one of JAX's callbacks, which only the JAX function that made it can serve."""
    return any("python" in target for target in custom_call_targets(module))


def entry_point(module: ir.Module) -> ir.Operation:
    """The function that is marked as the entry point, or else `@main`, or else the only public one."""
    defined = functions(module)
    marked = [op for op in defined.values() if ENTRY_POINT in op.attributes]
    named = [op for name, op in defined.items() if name == "main"]
    candidates = marked or named or [op for op in defined.values() if is_public(op)]
    if not defined:
        raise ModuleError("a module needs exactly one entry point, and this input is empty or has only nested modules")
    if len(candidates) != 1:
        raise ModuleError(f"a module needs exactly one entry point, and this one has {len(candidates)}")
    return candidates[0]


def is_public(function: ir.Operation) -> bool:
    return "sym_visibility" not in function.attributes or function.attributes["sym_visibility"].value == "public"


def mark_entry_point(module: ir.Module, entry: ir.Operation) -> None:
    """Make `entry` the module's entry point, and every other function private."""
    for function in functions(module).values():
        function.attributes["sym_visibility"] = ir.StringAttr.get("public" if function == entry else "private")
        if ENTRY_POINT in function.attributes:
            del function.attributes[ENTRY_POINT]
    entry.attributes[ENTRY_POINT] = ir.BoolAttr.get(True)


def is_used(op: ir.Operation) -> bool:
    for result in op.results:
        for _ in result.uses:
            return True
    return False


def erase(op: ir.Operation) -> None:
    if is_used(op):  # the bindings would crash the process
        raise ModuleError(f"cannot erase {op.name}: its results are still used")
    op.erase()


def replace(op: ir.Operation, values: Iterable[ir.Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    erase(op)


def has_effects(op: ir.Operation) -> bool:
    """Whether running the op matters beyond its results, leaving aside its regions and its callee."""
    if op.name == "stablehlo.custom_call":
        return "has_side_effect" in op.attributes and bool(op.attributes["has_side_effect"].value)
    return op.name in _EFFECTFUL


def remove_dead_ops(root: ir.Operation) -> None:
    """Erase the unused ops inside `root`, which must be free of effects."""
    for region in root.regions:
        for block in region.blocks:
            for op in reversed(list(block.operations)[:-1]):
                if not is_used(op):
                    op.erase()
                elif len(op.regions):
                    remove_dead_ops(op)


def attributes_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    return {name: op.attributes[name] for name in op.attributes}
