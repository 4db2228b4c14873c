"""What a library calls so that programs which differ only in their tables share one executable."""

import collections
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir

from tracer.errors import TraceError
from tracer.ir.tensors import NDArray
from tracer.tracing import operands, ops, scalars, sketch, trees
from tracer.tracing.array import is_traced, wrap
from tracer.tracing.frames import Value, current_frame

_FLOAT = np.dtype(np.float64)


def may_share(seconds: float = 0) -> bool:
    """Whether a part of the program that takes about this long should be `shared`, and not specialised.

    It should not in a dump, on a mesh, under a pipeline of the user's own, beyond a first gradient, or once the
    function has run for long enough that a program of its own pays.
    """
    frame = current_frame()
    found = sketch.open_sketch()
    if found is None or frame.passes is not None:
        return False
    return seconds * sketch.runs_in_a_call() < sketch.SECONDS_TO_SPECIALISE


def shared(function: Callable[..., Any], *args: Any, like: Any, seconds: float = 0) -> Any:
    """`function(*args)`, traced only if no executable is at hand. Call this where `may_share` allows it.

    The plain arrays in `args` become tables, which may differ between the programs that share an executable. `like` has
    the shapes and dtypes of the result, and `seconds` is an estimate of the time that the call takes.

    The function is known by its name, and its static arguments by their `repr`. So it must be a module's own function,
    in a package that called `mark_library`. It may not write to its arguments or make a run-time check.
    """
    if not inspect.isfunction(function) or "<" in function.__qualname__:
        raise TypeError(f"a shared function is known by its name, so it must be a module's own, and not {function!r}")
    if (found := sketch.open_sketch()) is None:
        raise TraceError("nothing can be shared here: ask tracer.may_share first")
    sketch.count_seconds(seconds)
    (leaves, node), (results, result_node) = trees.flatten(args), trees.flatten(like)
    values = [leaf.read() if is_traced(leaf) else sketch.add_table(found, np.array(leaf)) for leaf in leaves]

    def body(values: list[Value]) -> list[Value]:
        result = function(*trees.unflatten(node, list(map(wrap, values))))
        return list(map(operands.value_of, trees.flatten(result)[0]))

    key = f"{function.__module__}.{function.__qualname__}{node}"
    outputs = [(item.shape, item.dtype) for item in results]
    deferred = sketch.defer(found, function.__name__, key, body, ops.types_of(values), outputs)
    return trees.unflatten(result_node, list(map(wrap, deferred(values))))


def gathered(numbers: Sequence[Any], places: Sequence[int], size: int) -> Any:
    """A float64 vector of `size` zeros, but for the real `numbers` at their `places`.

    Plain numbers, and multiples of an array's elements such as `2 * x[3] + 1`, only show in tables. In a program that
    cannot be shared, those tables are constants.
    """
    found = sketch.open_sketch()

    def table(contents: NDArray) -> Value:
        return ops.constant(contents) if found is None else sketch.add_table(found, contents)

    line = np.zeros((2, size))  # each number is a scale times a source, plus an offset
    # The sources by the array that they are elements of, or by None, each with the places that it goes to.
    sources: dict[Value | None, list[tuple[int, Any]]] = collections.defaultdict(list)
    for number, place in zip(numbers, places):
        if not is_traced(number):
            line[1, place] = number
            continue
        base, line[0, place], line[1, place] = _as_line(number.read())
        if base.origin[0] == "element":
            sources[base.origin[1]].append((place, base.origin[2]))
        else:
            sources[None].append((place, base))
    scales, offsets = map(table, line)
    if not sources:
        return wrap(offsets)
    pool, indices = _pooled(sources, size)
    picked = ops.gather(pool, table(indices))
    if found is not None:
        picked.ir.owner.attributes[sketch.BY_TABLE] = ir.BoolAttr.get(True)
    zeros = ops.constant(0, _FLOAT, (size,))
    # An idle place reads some element too, which may be NaN.
    scaled = ops.elementwise(
        "stablehlo.multiply", (ops.select(ops.compare("NE", scales, zeros), picked, zeros), scales)
    )
    return wrap(ops.elementwise("stablehlo.add", (scaled, offsets)))


def _as_line(value: Value) -> tuple[Value, float, float]:
    """The value as a source, a scale and an offset. A narrower float is its own source, and so keeps its rounding."""
    base, _, scale, offset = scalars.linear_form(value)
    return (base, scale, offset) if value.dtype == _FLOAT and scale else (value, 1, 0)


def _pooled(sources: dict[Value | None, list[tuple[int, Any]]], size: int) -> tuple[Value, NDArray]:
    """One vector of all the sources, and for each place its index in that."""
    parts, indices = list[Value](), np.zeros(size, np.int32)
    for array, uses in sources.items():
        places, items = zip(*uses)
        if array is None:
            positions = {value: position for position, value in enumerate(dict.fromkeys(items))}
            array = scalars.stack([ops.convert(value, _FLOAT) for value in positions])
            items = tuple(map(positions.get, items))
        indices[list(places)] = np.add(items, sum(part.shape[0] for part in parts))
        parts.append(ops.convert(ops.reshape(array, (math.prod(array.shape),)), _FLOAT))
    return ops.concatenate(parts, 0), indices
