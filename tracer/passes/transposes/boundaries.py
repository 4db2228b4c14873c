"""Cancelling transposes across calls and loops. Each rule only puts transposes side by side, for the patterns."""

from jax.extend.mlir import ir

from tracer.ir import call_graph, editing
from tracer.passes.transposes.building import TRANSPOSE, inverse, permutation, source, transposed, users


def cancel(module: ir.Module) -> bool:
    callers = call_graph.callers(module)
    ops = editing.walk(module.operation)
    named = {name for op in ops if op.name != "func.call" for name in call_graph.named_by(op)}
    loops = [op for op in ops if op.name == "stablehlo.while"]
    moved = sum(_out_of_loop(loop, place) for loop in loops for place in range(len(loop.results)))
    for name, function in editing.functions(module).items():
        # Changing a signature needs all of its uses to be these calls.
        is_ours = not editing.is_public(function) and editing.PIPELINE not in function.attributes
        if is_ours and callers[name] and name not in named:
            body = editing.body_of(function)
            moved += sum(_out_of_argument(argument, callers[name]) for argument in body.arguments)
            end = editing.terminator(body)
            moved += sum(_out_of_result(end, place, callers[name]) for place in range(len(end.operands)))
            editing.update_signature(function)
    return bool(moved)


def _only_transposed(value: ir.Value) -> list[int] | None:
    """The permutation, if all that uses `value` is transposes by it."""
    found = {tuple(permutation(op)) if op.name == TRANSPOSE else None for op in users(value)}
    return list(only) if len(found) == 1 and (only := found.pop()) else None


def _take_transposed(argument: ir.Value) -> None:
    """Make a block's argument stand for its transposes."""
    for transpose in users(argument):
        argument.set_type(transpose.result.type)
        editing.replace(transpose, [argument])


def _give_untransposed(end: ir.Operation, place: int) -> ir.Value:
    transpose = editing.definition(end.operands[place])
    assert transpose is not None
    end.operands[place] = transpose.operands[0]
    if not editing.is_used(transpose):
        editing.erase(transpose)
    return end.operands[place]


def _transpose_result(result: ir.Value, tensor: ir.Type, axes: list[int]) -> None:
    """Give `result` a new type, which a transpose by `axes` takes back to the old one for its users."""
    op, uses = result.owner.operation, [(use.owner, use.operand_number) for use in result.uses]
    result.set_type(tensor)
    if uses:
        restored = transposed(op, result, axes)
        restored.owner.move_after(op)
        for user, number in uses:
            user.operands[number] = restored


def _out_of_argument(argument: ir.Value, calls: list[ir.Operation]) -> bool:
    axes, place = _only_transposed(argument), argument.arg_number
    feeding = [source(call.operands[place], TRANSPOSE) for call in calls]
    if axes is None or not all(op and permutation(op) == inverse(axes) for op in feeding):
        return False
    _take_transposed(argument)
    for call in calls:
        _give_untransposed(call, place)
    return True


def _out_of_result(end: ir.Operation, place: int, calls: list[ir.Operation]) -> bool:
    transpose = source(end.operands[place], TRANSPOSE)
    if transpose is None or any(user.name != TRANSPOSE for call in calls for user in users(call.results[place])):
        return False
    axes, tensor = permutation(transpose), _give_untransposed(end, place).type
    for call in calls:
        _transpose_result(call.results[place], tensor, axes)
    return True


def _out_of_loop(loop: ir.Operation, place: int) -> bool:
    """A loop that transposes its state at the start of a turn, and back at the end, may as well carry it so."""
    tested, carried = (editing.body_of(loop, region).arguments[place] for region in (0, 1))
    end = editing.terminator(editing.body_of(loop, 1))
    axes, back = _only_transposed(carried), source(end.operands[place], TRANSPOSE)
    if axes is None or back is None or permutation(back) != inverse(axes) or back in users(carried):
        return False
    if (
        len(list(back.result.uses)) > 1
        or back.block != end.block
        or (users(tested) and _only_transposed(tested) != axes)
    ):
        return False
    loop.operands[place] = transposed(loop, loop.operands[place], axes)
    for argument in (tested, carried):
        _take_transposed(argument)
        argument.set_type(loop.operands[place].type)
    _transpose_result(loop.results[place], _give_untransposed(end, place).type, inverse(axes))
    return True
