"""Padding a vector that is only read by tables, so that its length does not tell programs apart.

Circuits with different counts of angles can then share an executable. The vector's gradient is padded with it.
"""

import collections
from typing import NamedTuple

from jax.extend.mlir import ir

from tracer.ir import call_graph, editing
from tracer.tracing.frames import Program

_SHORTEST, _LONGEST = 512, 1 << 16


class Padding(NamedTuple):
    argument: int
    results: list[int]  # those of the argument's length
    length: int
    capacity: int


def pad_arguments(program: Program, entry: ir.Operation, count: int) -> list[Padding]:
    """Lengthen, in a sketch, those of the first `count` arguments whose length makes no difference."""
    alike, found = _values_of_one_type(program), []
    block = editing.body_of(entry)
    arguments, results = list(block.arguments), list(editing.terminator(block).operands)
    for number, argument in enumerate(arguments[:count]):
        if argument.type.rank != 1 or not 0 < (length := argument.type.shape[0]) <= _LONGEST:
            continue
        group = [argument]
        for value in group:
            group += [other for other in dict.fromkeys(alike[value]) if other not in group]
        if sum(value in arguments for value in group) == 1 and _only_tables_read(group, alike, program):
            capacity = _SHORTEST << (((length - 1) // _SHORTEST).bit_length() + 1) // 2 * 2
            for value in group:
                value.set_type(ir.RankedTensorType.get([capacity], argument.type.element_type))
            found.append(Padding(number, [i for i, value in enumerate(results) if value in group], length, capacity))
    for function in editing.functions(program.module).values() if found else ():
        editing.update_signature(function)
    return found


def _values_of_one_type(program: Program) -> dict[ir.Value, list[ir.Value]]:
    """For each value, those that it is passed as or comes back as. A function with a rule of its own is not entered."""
    pairs, functions = list(program.sketch.alike), editing.functions(program.module)
    for call in call_graph.calls(program.module.operation):
        if (name := call_graph.callee(call)) not in program.replay_rules:
            block = editing.body_of(functions[name])
            pairs += [*zip(call.operands, block.arguments), *zip(call.results, editing.terminator(block).operands)]
    alike = collections.defaultdict(list)
    for left, right in pairs:
        alike[left].append(right)
        alike[right].append(left)
    return alike


def _only_tables_read(group: list[ir.Value], alike: dict[ir.Value, list[ir.Value]], program: Program) -> bool:
    declared = {value for pair in program.sketch.alike for value in pair}

    def passes_on(op: ir.Operation, value: ir.Value) -> bool:
        if op.name == "func.call":
            return call_graph.callee(op) not in program.replay_rules
        return op.name == "func.return" or (op.name == "stablehlo.custom_call" and value in declared)

    is_read = False
    for value in group:
        source = editing.definition(value)
        owner = value.owner.owner.operation if source is None else None
        if (source is not None and not passes_on(source, value)) or (
            owner is not None and editing.name_of(owner) in program.replay_rules
        ):
            return False
        for use in value.uses:
            op = use.owner.operation
            is_gather = op.name == "stablehlo.gather" and op.result in program.sketch.gathers and not use.operand_number
            is_read |= is_gather
            if not (is_gather or passes_on(op, value)):
                return False
    return is_read
