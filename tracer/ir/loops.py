"""Reading the count of turns from a loop."""

from jax.extend.mlir import ir

from tracer.ir import editing, tensors
from tracer.ir.elementwise import direction_of


def count_of_turns(loop: ir.Operation) -> int | None:
    """For a loop that counts up by one between constants. Only those have a reverse-mode derivative."""
    condition, body = editing.body_of(loop, 0), editing.body_of(loop, 1)
    test = editing.definition(editing.terminator(condition).operands[0])
    if test is None or test.name != "stablehlo.compare" or direction_of(test) != "LT":
        return None
    arguments = list(condition.arguments)
    if test.operands[0] not in arguments:
        return None
    place = arguments.index(test.operands[0])
    step = editing.definition(editing.terminator(body).operands[place])
    if step is None or step.name != "stablehlo.add" or step.operands[0] != body.arguments[place]:
        return None
    start, stop, stride = map(_integer, (loop.operands[place], test.operands[1], step.operands[1]))
    return None if start is None or stop is None or stride != 1 else max(stop - start, 0)


def _integer(value: ir.Value) -> int | None:
    op = editing.definition(value)
    if op is None or op.name != "stablehlo.constant" or tensors.dtype_of(value.type).kind not in "iu":
        return None
    return int(tensors.read_constant(op))
