"""Loops that stay loops in the module. Outside a trace they are Python's."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.constructs.carry import Carry
from tracer.tracing import checks, operands, ops
from tracer.tracing.array import is_traced, wrap
from tracer.tracing.frames import Buffer, Value, current_frame, is_tracing
from tracer.tracing.functions import Function, values_of

_UNKNOWN_TURNS = 20  # a guess, which only decides how soon a program is specialised


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """`while cond_fun(state): state = body_fun(state)`. It has no reverse-mode derivative."""
    if not is_tracing():
        while cond_fun(init_val):
            init_val = body_fun(init_val)
        return init_val

    def goes_on(state: Any) -> Value:
        answer = ops.reshape(_truth(cond_fun(state)), ())
        status = current_frame().program.status  # after a failed check, the loop might never end
        return answer if status is None else ops.elementwise("stablehlo.and", (answer, checks.is_clear(status.read())))

    def turn(state: Any, _: list[Value]) -> tuple[Any, list[Value]]:
        current_frame().turns = _UNKNOWN_TURNS
        state = body_fun(state)
        return state, [goes_on(state)]

    first, carry = goes_on(init_val), Carry(init_val, [body_fun, cond_fun])
    body = carry.trace_body("while_loop", turn, [])
    final = _repeat(
        body, [*carry.initial_values(), first], lambda state: state[-1], lambda call, state: call(state[:-1])
    )
    return carry.finish(final)


def _truth(answer: Any) -> Value:
    if np.size(answer) != 1:
        raise ValueError(f"a loop's condition must be one truth value, not an array of shape {np.shape(answer)}")
    return operands.value_of(answer, ops.BOOL)


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    """`for i in range(lower, upper): state = body_fun(i, state)`. Reverse mode needs bounds that are not traced."""
    is_counted = not (is_traced(lower) or is_traced(upper))
    if not is_tracing() or (is_counted and operator.index(upper) <= operator.index(lower)):
        for i in range(lower, upper):
            init_val = body_fun(i, init_val)
        return init_val
    if any(np.ndim(end) or operands.dtype_of(end).kind not in "iu" for end in (lower, upper)):
        raise TypeError("the bounds of fori_loop must be integers")

    def turn(state: Any, extra: list[Value]) -> tuple[Any, list[Value]]:
        counter = wrap(extra[0], "number")
        current_frame().turns = int(upper) - int(lower) if is_counted else _UNKNOWN_TURNS
        if is_counted:
            counter.buffer.origin = extra[0].origin = ("counter", int(lower), int(upper) - 1)
        return body_fun(counter, state), []

    start, stop = (operands.value_of(end, ops.INDEX) for end in (lower, upper))
    if not is_counted and (status := current_frame().program.status):  # a bound that failed a check may be huge
        stop = ops.select(checks.is_clear(status.read()), stop, start)
    carry = Carry(init_val, [body_fun])
    body = carry.trace_body("fori_loop", turn, [((), ops.INDEX)])
    final = _repeat(
        body,
        [*carry.initial_values(), start],
        lambda state: ops.compare("LT", state[-1], stop),
        lambda call, state: [*call(state), next_count(state[-1])],
    )
    return carry.finish(final)


def next_count(counter: Value) -> Value:
    return ops.elementwise("stablehlo.add", (counter, ops.constant(1, counter.dtype)))


_Condition = Callable[[list[Value]], Value]
_Turn = Callable[[Callable[[list[Value]], list[Value]], list[Value]], list[Value]]


def _repeat(body: Function, state: list[Value], condition: _Condition, turn: _Turn) -> list[Value]:
    return body.store(emit_while(body, {buffer: buffer.read() for buffer in body.captured}, state, condition, turn))


def emit_while(
    body: Function, captured: dict[Buffer, Value], state: list[Value], condition: _Condition, turn: _Turn
) -> list[Value]:
    """Emit a loop over `state` and the buffers that `body` writes. `turn` gets a way to call `body`, and the state."""
    frame = current_frame()
    initial = [*state, *(captured[buffer] for buffer in body.written)]
    types = ops.types_of(initial)
    op = frame.create("stablehlo.while", initial, types, regions=2)
    with frame.region(op.regions[0], types) as values:
        ops.end_region([condition(values[: len(state)])])
    with frame.region(op.regions[1], types) as values:
        contents = values[len(state) :]

        def call(arguments: list[Value]) -> list[Value]:
            results = body.emit_call([*arguments, *{**captured, **dict(zip(body.written, contents))}.values()])
            own = len(results) - len(contents)
            contents[:] = results[own:]
            return results[:own]

        following = turn(call, values[: len(state)])
        ops.end_region([*following, *contents])
    return values_of(op, types)
