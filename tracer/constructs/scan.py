"""A loop over the first axis of arrays, which stacks what each turn gives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from tracer.constructs.carry import Carry
from tracer.constructs.loops import emit_while, next_count
from tracer.tracing import operands, ops, trees
from tracer.tracing.array import TracedArray, wrap
from tracer.tracing.frames import Buffer, Value, current_frame, is_tracing
from tracer.tracing.functions import BY_PRODUCT, Function, trace_function


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    *,
    count: Any = None,
) -> tuple[Any, Any]:
    """`for x in xs: state, y = f(state, x)`. Gives the last state, and the `y`s stacked.

    With `count`, which may be traced, only that many of `xs` are visited, and the other `y`s are zeros. Such a loop has
    no reverse-mode derivative.
    """
    inputs, input_node = trees.flatten(xs)
    lengths = {len(leaf) for leaf in inputs} | ({length} if length is not None else set())
    if len(lengths) != 1:
        raise ValueError(f"scan needs one length, from `length` or the first axis of `xs`, and has {sorted(lengths)}")
    length = lengths.pop()
    if not is_tracing():
        used = length if count is None else min(max(count, 0), length)
        state, stacked = _plain_scan(f, init, inputs, input_node, used, reverse)
        if used < length:
            stacked = trees.map_leaves(lambda ys: np.pad(ys, [(0, length - used)] + [(0, 0)] * (ys.ndim - 1)), stacked)
        return state, stacked
    rows = []

    def turn(state: Any, elements: list[Value]) -> tuple[Any, list[Value]]:
        current_frame().turns = length
        state, row = f(state, trees.unflatten(input_node, list(map(_read_only, elements))))
        leaves, node = trees.flatten(row, trace_ints=True)
        rows.append((node, [operands.value_of(leaf) for leaf in leaves]))
        return state, rows[-1][1]

    carry, sequences = Carry(init, [f]), [operands.value_of(leaf) for leaf in inputs]
    body = carry.trace_body("scan", turn, [(value.shape[1:], value.dtype) for value in sequences])
    state, (row_node, row) = carry.initial_values(), rows[-1]
    arguments = [*state, *sequences, *(buffer.read() for buffer in body.captured)]
    if count is not None:
        arguments.append(operands.value_of(np.minimum(count, length), ops.INDEX))
    loop = _Scan(body, len(state), len(sequences), row, length, reverse, count is not None)
    function = trace_function("scan_loop", loop.emit, ops.types_of(arguments), traits=BY_PRODUCT)
    if count is None:
        current_frame().program.replay_rules[function.name] = loop.replay
    results = body.store(function(arguments))
    return carry.finish(results), trees.unflatten(row_node, list(map(wrap, results[len(state) :])))


def _plain_scan(f: Any, state: Any, inputs: list[Any], node: trees.Node, length: int, reverse: bool) -> tuple[Any, Any]:
    if not length:
        raise ValueError("outside a trace, scan needs at least one element to tell the shape of its results")
    rows = []
    for i in reversed(range(length)) if reverse else range(length):
        state, row = f(state, trees.unflatten(node, [leaf[i] for leaf in inputs]))
        leaves, row_node = trees.flatten(row, trace_ints=True)
        rows.append([np.array(leaf) for leaf in leaves])
    return state, trees.unflatten(row_node, [np.stack(column) for column in zip(*(rows[::-1] if reverse else rows))])


def _read_only(value: Value) -> TracedArray:
    array: TracedArray = wrap(value)
    array.writeable = False
    return array


class _Scan:
    """A function from the state, the sequences and the body's captures to the state, the rows and its writes.

    JAX replays it as its own scan: differentiating the emitted loop would cost a whole sequence at each turn.
    """

    def __init__(
        self, body: Function, states: int, sequences: int, row: list[Value], length: int, reverse: bool, has_count: bool
    ) -> None:
        self.body, self.states, self.sequences, self.row = body, states, sequences, row
        self.length, self.reverse, self.has_count = length, reverse, has_count

    def _split(self, arguments: Sequence[Any]) -> tuple[list[Any], list[Any], dict[Buffer, Any]]:
        end = self.states + self.sequences
        return (
            list(arguments[: self.states]),
            list(arguments[self.states : end]),
            dict(zip(self.body.captured, arguments[end:])),
        )

    def emit(self, arguments: list[Value]) -> list[Value]:
        state, sequences, captured = self._split(arguments)
        stacked = [ops.constant(0, value.dtype, (self.length, *value.shape)) for value in self.row]
        if not self.length:
            return [*state, *stacked, *(captured[buffer] for buffer in self.body.written)]

        start = ops.constant(0, ops.INDEX)
        stop = arguments[-1] if self.has_count else ops.constant(self.length, ops.INDEX)

        def turn(call: Any, values: list[Value]) -> list[Value]:
            place = values[-1]
            if self.reverse and self.has_count:
                place = ops.elementwise("stablehlo.subtract", (stop, next_count(place)))
            elif self.reverse:
                place = ops.elementwise("stablehlo.subtract", (ops.constant(self.length - 1, ops.INDEX), place))

            def corner(array: Value) -> list[Value]:
                return [place, *[ops.constant(0, ops.INDEX)] * (len(array.shape) - 1)]

            elements = [ops.reshape(ops.dynamic_slice(x, corner(x), (1, *x.shape[1:])), x.shape[1:]) for x in sequences]
            results = call([*values[: self.states], *elements])
            rows = zip(values[self.states : -1], results[self.states :])
            updated = [ops.update_slice(ys, ops.reshape(y, (1, *y.shape)), corner(ys)) for ys, y in rows]
            return [*results[: self.states], *updated, next_count(values[-1])]

        final = emit_while(
            self.body, captured, [*state, *stacked, start], lambda v: ops.compare("LT", v[-1], stop), turn
        )
        del final[self.states + len(stacked)]
        return final

    def replay(self, replayer: Any) -> Callable[..., Any]:
        body, written = replayer.function(self.body.name), self.body.written

        def run(*arguments: Any) -> list[Any]:
            state, sequences, captured = self._split(arguments)

            def turn(carried: Any, elements: Any) -> Any:
                results = body(*carried[0], *elements, *{**captured, **dict(zip(written, carried[1]))}.values())
                end = self.states + len(self.row)
                return (list(results[: self.states]), list(results[end:])), list(results[self.states : end])

            initial = state, [captured[buffer] for buffer in written]
            (state, contents), rows = lax.scan(turn, initial, sequences, self.length, self.reverse)
            return [*state, *rows, *contents]

        return run
