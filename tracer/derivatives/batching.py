"""Mapping a traced function over an axis."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec
from numpy.lib.array_utils import normalize_axis_index

from tracer.constructs.sharded import on_shards
from tracer.derivatives.replay import Replayer
from tracer.derivatives.transformed import TracedCall
from tracer.errors import TraceError
from tracer.tracing import operands, trees
from tracer.tracing.array import wrap
from tracer.tracing.calls import Spec
from tracer.tracing.frames import Frame, current_frame


def vmap(function: Callable[..., Any], in_axes: Any, out_axes: Any, /, *args: Any, **kwargs: Any) -> Any:
    leaves, node = trees.flatten((args, kwargs))
    axes = _axis_of_each_leaf((tuple(in_axes) if isinstance(in_axes, list) else in_axes, 0), (args, kwargs))
    if len(axes) != len(leaves):
        raise TraceError("vmap was given one container twice: pass a copy")
    mapped = {i: normalize_axis_index(axis, np.ndim(leaves[i])) for i, axis in enumerate(axes) if axis is not None}
    batches = [np.moveaxis(leaves[i], axis, 0) for i, axis in mapped.items()]
    if len({len(batch) for batch in batches}) != 1:
        raise ValueError(f"vmap needs mapped axes of one size, and has {[len(batch) for batch in batches]}")

    frames: list[Frame] = []
    mesh = current_frame().mesh()

    @functools.wraps(function)
    def of_elements(*elements: Any) -> Any:
        frames.append(current_frame())
        frames[-1].is_mapped, frames[-1].turns = True, len(batches[0])
        replaced = dict(zip(mapped, elements))
        args, kwargs = trees.unflatten(node, [replaced.get(i, leaf) for i, leaf in enumerate(leaves)])
        return function(*args, **kwargs)

    specs = [Spec(batch.shape[1:], batch.dtype, "array" if batch.ndim > 1 else "scalar") for batch in batches]
    call = TracedCall(of_elements, batches, specs, order=0)
    if any(buffer is not current_frame().program.status for buffer in call.function.written):
        raise TraceError(f"under vmap, {call.name} may only write to the arguments that are mapped")
    result_axes = _axis_of_each_leaf(out_axes, call.like_result([np.empty(0)] * len(call.result_specs)))
    others = [0] * (call.output_count - len(result_axes))

    def rule(replayer: Replayer) -> Callable[..., list[Any]]:
        def batched(*inputs: Any) -> list[Any]:
            first = [None if axis is None else 0 for axis in result_axes]
            function = jax.vmap(call.replayed(replayer, inputs), out_axes=first + others)
            if limit := frames[-1].batch_limit:
                function = _in_chunks(function, limit, first + others)
                function = function if mesh is None else _over_devices(function, mesh, first + others)
            outputs = function(*inputs[: call.count])
            return [*outputs[:-1], _first_error(outputs[-1])] if call.function.written else list(outputs)

        return batched

    # The status of the run-time checks, which comes last, is one number for the whole batch.
    is_mapped = [axis is not None for axis in result_axes + others[len(call.function.written) :]] + [False]
    types = [
        ((len(batches[0]), *shape) if flag else shape, dtype)
        for (shape, dtype), flag in zip(call.output_types(), is_mapped)
    ]
    values = call.function.store(call.apply_when_needed("batched", rule, (is_mapped, frames[-1].batch_limit), types))
    for number, place in call.outcome.mutated.items():
        operands.destination(batches[number]).write(values[place])
    return call.like_result(
        [np.moveaxis(wrap(v), 0, axis) if axis else wrap(v) for v, axis in zip(values, result_axes)]
    )


def _first_error(statuses: Any) -> Any:
    """Of the numbers that the run-time checks gave for the elements, the first that is not 0."""
    return statuses[jnp.argmax(statuses != 0)] if len(statuses) else jnp.zeros((), statuses.dtype)


def _in_parts(batches: Sequence[Any], count: int) -> list[Any]:
    """Equal parts along a new first axis. The last is filled up with the last element, which is known to be valid."""
    size = len(batches[0])
    places = np.minimum(np.arange(count * math.ceil(size / count)), size - 1)
    return [
        (batch if len(places) == size else batch[places]).reshape(count, len(places) // count, *batch.shape[1:])
        for batch in batches
    ]


def _in_chunks(function: Callable[..., Any], limit: int, axes: Sequence[Any]) -> Callable[..., Any]:
    def chunked(*batches: Any) -> Any:
        size = len(batches[0])
        if size <= limit:
            return list(function(*batches))
        outputs = jax.lax.map(lambda chunk: function(*chunk), _in_parts(batches, math.ceil(size / limit)))
        return [part[0] if axis is None else jax.lax.collapse(part, 0, 2)[:size] for part, axis in zip(outputs, axes)]

    return chunked


def _over_devices(function: Callable[..., Any], mesh: Any, axes: Sequence[Any]) -> Callable[..., Any]:
    specs = [PartitionSpec() if axis is None else PartitionSpec(mesh.axis_names) for axis in axes]

    def spread(*batches: Any) -> Any:
        padded = [jax.lax.collapse(parts, 0, 2) for parts in _in_parts(batches, mesh.size)]
        outputs = on_shards(function, mesh, specs)(*padded)
        return [output if axis is None else output[: len(batches[0])] for output, axis in zip(outputs, axes)]

    return spread


def _axis_of_each_leaf(axes: Any, tree: Any) -> list[int | None]:
    """Spread `axes`, a tree whose structure is the top of `tree`'s, over the leaves."""
    if axes is None or isinstance(axes, int):
        return [axes] * len(trees.flatten(tree)[0])
    (given_keys, given), (keys, children) = (trees.contents(item) or (None, ()) for item in (axes, tree))
    if len(given) != len(children) or set(given_keys or ()) != set(keys or ()):
        raise ValueError(f"the axes {axes} do not match the structure of what vmap maps")
    in_order = [dict(zip(given_keys, given))[key] for key in keys] if keys and given_keys else given
    return [axis for pair in zip(in_order, children) for axis in _axis_of_each_leaf(*pair)]
