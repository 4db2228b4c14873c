"""Turning repeated subgraphs into functions."""

import collections
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from jax.extend.mlir import ir

from tracer.ir import call_graph, editing, merging
from tracer.passes.base import ModulePass, note, register_pass
from tracer.passes.cse import is_pure, pure_functions
from tracer.passes.inline import inline_call
from tracer.passes.repeats import Cluster, find_clusters

_CONSTANT = "stablehlo.constant"
# Only the regions of these hold ordinary code. XLA wants no calls in those of a reduction or a sort.
_HOLDING_CODE = ("func.func", "stablehlo.while", "stablehlo.if", "stablehlo.case")


@register_pass
@dataclass(frozen=True)
class Outline(ModulePass):
    """Makes a function of each repeated subgraph for which that saves at least `saving` ops.

    The copies may be interleaved. A constant that differs between them becomes a parameter.
    """

    name: ClassVar[str] = "outline"
    saving: int = 4

    def run(self, module: ir.Module) -> bool:
        editing.run_builtin_pass(module, "cse")  # equal constants become one value
        pure, symbols = pure_functions(module), ir.SymbolTable(module.operation)
        holders = (op for op in editing.walk(module.operation) if op.name in _HOLDING_CODE)
        blocks = [block for op in holders for region in op.regions for block in region.blocks]
        clusters = find_clusters(
            [(op.operation, _describe(op.operation, pure)) for op in block.operations] for block in blocks
        )
        calls: dict[Cluster, ir.Operation] = {}
        made = []
        for copies in _worth_outlining(clusters):
            function, new_calls = _outline([list(_ops_of(copy, calls)) for copy in copies], module, symbols)
            calls.update(zip(copies, new_calls))
            made.append(function)
        kept = self._undo_unprofitable(made, module, symbols)
        callers = call_graph.callers(module)
        for function in reversed(kept):  # larger ones first, so that a constant can go on down
            _take_in_constants(function, callers[editing.name_of(function)])
        editing.run_builtin_pass(module, "cse")
        merging.renumber(module)
        return True

    def _undo_unprofitable(
        self, made: list[ir.Operation], module: ir.Module, symbols: ir.SymbolTable
    ) -> list[ir.Operation]:
        """Only now is it known how often each function is called, and how much of it went into smaller ones."""
        callers = call_graph.callers(module)
        kept = []
        for function in made:
            calls = callers[editing.name_of(function)]
            size = sum(op.name != "stablehlo.return" for op in editing.walk(function)[:-2])
            if (size - 1) * len(calls) - size >= max(self.saving, 1):
                kept.append(function)
            else:
                for call in calls:
                    inline_call(call, function)
                symbols.erase(function)
        note(f"made {len(kept)} functions")
        return kept


def _take_in_constants(function: ir.Operation, calls: list[ir.Operation]) -> None:
    """Move in each constant that all the calls pass alike, and that nothing else uses."""
    block, passed = editing.body_of(function), []
    for place, argument in enumerate(list(block.arguments)):
        value = calls[0].operands[place]
        source = editing.definition(value)
        is_alike = all(call.operands[place] == value for call in calls) and sum(1 for _ in value.uses) == len(calls)
        if is_alike and source is not None and source.name == _CONSTANT:
            argument.replace_all_uses_with(source.clone(ir.InsertionPoint.at_block_begin(block)).result)
        else:
            passed.append(place)
    for place in sorted(set(range(len(block.arguments))) - set(passed), reverse=True):
        block.erase_argument(place)
    types = editing.update_signature(function)
    for call in calls:
        operands, attributes = [call.operands[place] for place in passed], editing.attributes_of(call)
        new = ir.Operation.create(
            "func.call", types, operands, attributes, loc=call.location, ip=ir.InsertionPoint(call)
        )
        editing.replace(call, new.results)


def _describe(op: ir.Operation, pure: dict[str, ir.Operation]) -> Hashable:
    """What the op does apart from its operands, or None if it is to stay where it is."""
    if op.name == _CONSTANT or op.name in _HOLDING_CODE or not len(op.results) or not is_pure(op, pure):
        return None
    types = *(operand.type for operand in op.operands), *(result.type for result in op.results)
    if not len(op.regions):
        return op.name, *editing.attributes_of(op).items(), *types
    inner = editing.walk(op)[:-1]
    defined = {result for item in inner for result in item.results}
    defined.update(*(block.arguments for item in (*inner, op) for region in item.regions for block in region.blocks))
    is_closed = all(operand in defined for item in inner for operand in item.operands)
    if not is_closed or any(call_graph.named_by(item) or editing.has_effects(item) for item in inner):
        return None
    return _text_of(op), *types


def _text_of(op: ir.Operation) -> str:
    copy = op.clone(False)
    text = str(copy.get_asm(print_generic_op_form=True))
    copy.erase()
    return text


def _worth_outlining(outermost: list[Cluster]) -> list[list[Cluster]]:
    """The clusters of each kind that would be called more than once, smaller kinds first."""
    by_kind: dict[int, list[Cluster]] = collections.defaultdict(list)
    pending = list(outermost)
    for cluster in pending:
        by_kind[cluster.kind].append(cluster)
        pending += cluster.parts
    calls = collections.Counter(cluster.kind for cluster in outermost)
    for kind in sorted(by_kind, reverse=True):
        calls.update(part.kind for part in by_kind[kind][0].parts)
    return [by_kind[kind] for kind in sorted(by_kind) if by_kind[kind][0].parts and calls[kind] > 1]


def _ops_of(cluster: Cluster, calls: dict[Cluster, ir.Operation]) -> Iterator[ir.Operation]:
    """In an order in which they can run."""
    pending = [cluster]
    while pending:
        part = pending.pop()
        if part in calls or not part.parts:
            yield calls.get(part, part.root)
        else:
            pending += reversed(part.parts)


def _outline(
    copies: list[list[ir.Operation]], module: ir.Module, symbols: ir.SymbolTable
) -> tuple[ir.Operation, list[ir.Operation]]:
    """Replace each of these matching lists of ops by a call to one new function."""
    model = copies[0]
    inside = {result for op in model for result in op.results}
    inputs: dict[tuple[ir.Value, ...], list[tuple[int, int]]] = collections.defaultdict(list)
    for i, op in enumerate(model):
        for j, operand in enumerate(op.operands):
            if operand not in inside:
                inputs[tuple(copy[i].operands[j] for copy in copies)].append((i, j))

    function = editing.declare(merging.unused_name("outlined", symbols), editing.entry_point(module), symbols)
    block = function.regions[0].blocks.append()
    end, outside = ir.InsertionPoint(block), {}
    for values, places in inputs.items():
        outside.update(dict.fromkeys(places, block.add_argument(values[0].type, model[0].location)))
    clones: dict[ir.Value, ir.Value] = {}
    for i, op in enumerate(model):
        clone = op.clone(end)
        for j, operand in enumerate(op.operands):
            clone.operands[j] = clones[operand] if operand in inside else outside[i, j]
        clones.update(zip(op.results, clone.results))
    types = editing.finish(function, [clones[result] for result in model[-1].results])

    calls, callee = [], {"callee": ir.FlatSymbolRefAttr.get(editing.name_of(function))}
    # One copy's result may be another's input, so the calls are all made before any op is replaced.
    for number, copy in enumerate(copies):
        operands, place = [values[number] for values in inputs], ir.InsertionPoint(copy[-1])
        calls.append(
            ir.Operation.create("func.call", types, operands, callee, loc=copy[-1].location, ip=place).operation
        )
    for copy, call in zip(copies, calls):
        editing.replace(copy[-1], call.results)
        for op in reversed(copy[:-1]):
            editing.erase(op)
    return function, calls
