"""Padding a vector that is only read by tables, so that its length does not tell programs apart.

Circuits with different counts of angles can then share an executable. The vector's gradient is padded with it.
"""

import collections
from typing import NamedTuple

from jax.extend.mlir import ir

from tracer.ir import call_graph, editing
from tracer.tracing.frames import Program
from tracer.tracing.sketch import BY_TABLE

# A vector is padded to the shortest length times a power of 4. One that is longer than the longest is left as it is.
_SHORTEST, _LONGEST = 512, 1 << 16


class Padding(NamedTuple):
    """An argument that is lengthened from `length` to `capacity`, and the results that have to be cut back."""

    argument: int
    results: list[int]
    length: int
    capacity: int


def pad_arguments(program: Program, entry: ir.Operation, count: int) -> list[Padding]:
    """Lengthen, in a sketch, those of the first `count` arguments whose length makes no difference."""
    # A function with a rule of its own is not entered, since the rule may take its arguments elsewhere.
    rules = program.replay_rules
    calls = [op for op in call_graph.calls(program.module.operation) if call_graph.callee(op) not in rules]
    alike, called, found = _values_of_one_type(program, calls), set(map(call_graph.callee, calls)), []
    block = editing.body_of(entry)
    arguments, results = list(block.arguments), list(editing.terminator(block).operands)
    for number, argument in enumerate(arguments[:count]):
        if argument.type.rank != 1 or not 0 < (length := argument.type.shape[0]) <= _LONGEST:
            continue
        group = [argument]
        for value in group:
            group += [other for other in dict.fromkeys(alike[value]) if other not in group]
        if _only_tables_read(group, called, program):
            capacity = _SHORTEST << (((length - 1) // _SHORTEST).bit_length() + 1) // 2 * 2
            for value in group:
                value.set_type(ir.RankedTensorType.get([capacity], argument.type.element_type))
            found.append(Padding(number, [i for i, value in enumerate(results) if value in group], length, capacity))
    for function in editing.functions(program.module).values() if found else ():
        editing.update_signature(function)
    return found


def _values_of_one_type(program: Program, calls: list[ir.Operation]) -> dict[ir.Value, list[ir.Value]]:
    """For each value, those that it is passed as or comes back as."""
    pairs, functions = list(program.sketch.alike), editing.functions(program.module)
    for call in calls:
        block = editing.body_of(functions[call_graph.callee(call)])
        pairs += [*zip(call.operands, block.arguments), *zip(call.results, editing.terminator(block).operands)]
    alike = collections.defaultdict(list)
    for left, right in pairs:
        alike[left].append(right)
        alike[right].append(left)
    return alike


def _only_tables_read(group: list[ir.Value], called: set[str], program: Program) -> bool:
    """Whether these values, of which the first is an argument, are only passed on and gathered from by tables."""
    declared = {value for pair in program.sketch.alike for value in pair}

    def passes_on(op: ir.Operation, value: ir.Value) -> bool:
        if op.name == "func.call":
            return call_graph.callee(op) in called
        return op.name == "func.return" or (op.name == "stablehlo.custom_call" and value in declared)

    def comes_from_the_group(value: ir.Value) -> bool:
        """Another argument does not. Nor does a parameter of a loop, or of a function that only a rule runs."""
        if (source := editing.definition(value)) is not None:
            return passes_on(source, value)
        owner = value.owner.owner.operation
        return value in declared or (owner.name == "func.func" and editing.name_of(owner) in called)

    uses = [(value, use.owner.operation, use.operand_number) for value in group for use in value.uses]
    others = [(op, value) for value, op, number in uses if number or BY_TABLE not in op.attributes]
    is_gathered = len(others) < len(uses)
    return is_gathered and all(passes_on(*use) for use in others) and all(map(comes_from_the_group, group[1:]))
