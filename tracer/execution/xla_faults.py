"""Ways round the faults of XLA's CPU compiler before jaxlib 0.12."""

import jaxlib.version
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from tracer.ir import call_graph, editing, merging, parsing

JAXLIB = tuple(map(int, jaxlib.version.__version__.split(".")[:2]))
IS_AFFECTED = JAXLIB < (0, 12)

# The place of the update among each op's operands.
_UPDATES = {"stablehlo.dynamic_update_slice": 1, "stablehlo.scatter": 2}
_NEVER_RESHAPED = {*_UPDATES, "stablehlo.constant", "stablehlo.while"}
_EXTREMES = {"stablehlo.maximum", "stablehlo.minimum", "stablehlo.clamp"}


def compiler_options(module: ir.Module) -> dict[str, str | bool]:
    """The library that it gives large reductions to drops NaN from any maximum or minimum that it is given too."""
    names = {op.name for op in editing.walk(module.operation) if _has_float_result(op)} if IS_AFFECTED else set()
    if "stablehlo.reduce" in names and names & _EXTREMES:
        return {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
    return {}


def keep_nans(module: ir.Module) -> None:
    """For a module inside a user's `jax.jit`, where `compiler_options` cannot be set: choose each NaN explicitly."""
    with module.context, ir.Location.unknown():
        for op in editing.walk(module.operation):
            if op.name in _EXTREMES and _has_float_result(op):
                with ir.InsertionPoint(op):
                    result = op.clone().result
                    for operand in op.operands:
                        if operand.type != result.type:  # a clamp's bounds may be scalars
                            operand = stablehlo.broadcast_in_dim(result.type, operand, [])
                        is_nan = stablehlo.compare(operand, operand, stablehlo.ComparisonDirectionAttr.get("NE"))
                        result = stablehlo.select(is_nan, operand, result)
                editing.replace(op, [result])


def _has_float_result(op: ir.Operation) -> bool:
    return any(isinstance(getattr(result.type, "element_type", None), ir.FloatType) for result in op.results)


def separate_updates(module: ir.Module) -> None:
    """It updates a reshaped tensor in place even while the same loop reads it, so `b[1:] = 2 * b[:-1]` can read what
    it has just written. An update that passes through a call that XLA must keep is complete before any is written.
    """
    symbols, entry = ir.SymbolTable(module.operation), editing.entry_point(module)
    names: dict[ir.Type, str] = {}
    for op in editing.walk(module.operation):
        if op.name in _UPDATES and len(op.results) == 1 and _may_be_read_reshaped(op.operands[0], entry):
            update = op.operands[_UPDATES[op.name]]
            if update.type not in names:
                names[update.type] = _add_identity(module, symbols, update.type)
            attributes = {"callee": ir.FlatSymbolRefAttr.get(names[update.type])}
            call = ir.Operation.create("func.call", [update.type], [update], attributes, ip=ir.InsertionPoint(op))
            call_graph.keep_through_xla(call)
            op.operands[_UPDATES[op.name]] = call.result


def _may_be_read_reshaped(target: ir.Value, entry: ir.Operation) -> bool:
    source = editing.definition(target)
    if source is None:  # XLA may inline a function into a caller that reshapes
        owner = target.owner.owner.operation
        return bool(owner.name == "func.func" and owner != entry)
    if source.name in _NEVER_RESHAPED:
        return False
    return source.name != "stablehlo.broadcast_in_dim" or bool(source.operands[0].type.shape)


def _add_identity(module: ir.Module, symbols: ir.SymbolTable, tensor: ir.Type) -> str:
    text = f"""func.func @main(%x: {tensor}) -> {tensor} {{
        %y = stablehlo.optimization_barrier %x : {tensor}
        return %y : {tensor}
    }}"""
    return editing.name_of(merging.merge(parsing.parse(text, module.context), module, symbols, "finished_update"))
