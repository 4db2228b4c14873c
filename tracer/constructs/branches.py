"""A branch that is chosen at run time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tracer.captures.state import without_side_effects
from tracer.errors import TraceError
from tracer.tracing import calls, operands, ops, trees
from tracer.tracing.array import TracedArray, is_traced
from tracer.tracing.calls import Spec
from tracer.tracing.frames import Value, current_frame
from tracer.tracing.functions import BY_PRODUCT, Function, trace_function, values_of


class _Branch(NamedTuple):
    function: Function
    node: trees.Node
    leaves: list[Any]


def cond(pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *args: Any) -> Any:
    """`true_fun(*args) if pred else false_fun(*args)`, for a traced `pred`. Both may write to any traced array."""
    if not is_traced(pred):
        return true_fun(*args) if pred else false_fun(*args)
    if pred.size != 1:
        raise ValueError(f"cond needs one truth value, not an array of shape {pred.shape}")
    choice = ops.reshape(operands.value_of(pred, ops.BOOL), ())
    branches = [_trace_branch("if_true", true_fun, args), _trace_branch("if_false", false_fun, args)]
    if branches[0].node != branches[1].node:
        raise TraceError("the branches of cond return differently structured results")
    pairs = list(zip(*(branch.leaves for branch in branches)))
    specs = [_common_spec(*pair) for pair in pairs]
    written = list(dict.fromkeys(buffer for branch in branches for buffer in branch.function.written))
    before = {buffer: buffer.read() for branch in branches for buffer in branch.function.captured}

    frame = current_frame()
    types = [*(spec[:2] for spec in specs), *((buffer.shape, buffer.dtype) for buffer in written)]
    op = frame.create("stablehlo.if", [choice], types, regions=2)
    for region, (function, _, _) in zip(op.regions, branches):
        with frame.region(region, []):
            outputs = function.emit_call([before[buffer] for buffer in function.captured])
            after = {**before, **dict(zip(function.written, outputs[len(specs) :]))}
            converted = [ops.convert(value, spec.dtype) for value, spec in zip(outputs, specs)]
            ops.end_region([*converted, *(after[buffer] for buffer in written)])
    results = values_of(op, types)
    for buffer, value in zip(written, results[len(specs) :]):
        buffer.write(value)
    leaves = [
        a if a is b and _is_outside(a) else spec.holding(value) for (a, b), spec, value in zip(pairs, specs, results)
    ]
    return trees.unflatten(branches[0].node, leaves)


def _trace_branch(name: str, branch: Callable[..., Any], args: tuple[Any, ...]) -> _Branch:
    flattened = []

    def body(_: list[Value]) -> list[Value]:
        with without_side_effects(branch, args, "a branch of cond"):
            flattened.append(trees.flatten(branch(*args), trace_ints=True))
        return [operands.value_of(leaf) for leaf in flattened[-1][0]]

    function = trace_function(name, body, [], traits=BY_PRODUCT)
    return _Branch(function, flattened[-1][1], flattened[-1][0])


def _common_spec(first: Any, second: Any) -> Spec:
    a, b = calls.spec_of(first), calls.spec_of(second)
    dtype = operands.promoted(first, second)
    if a.shape != b.shape or any(spec.dtype != dtype for spec in (a, b) if spec.kind != "number"):
        raise TraceError(f"one branch of cond returns {a.dtype}{list(a.shape)} and the other {b.dtype}{list(b.shape)}")
    # A write to the result could not reach an array from outside, as it would in NumPy.
    is_new = not any(isinstance(leaf, np.ndarray) and _is_outside(leaf) for leaf in (first, second))
    layout = a.layout if a.layout == b.layout else None  # it decides whether `ravel` gives a view or a copy
    return Spec(a.shape, dtype, b.kind if a.kind == "number" else a.kind, layout, is_new)


def _is_outside(leaf: Any) -> bool:
    return not isinstance(leaf, TracedArray) or leaf.buffer.frame.is_open
