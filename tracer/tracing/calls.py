"""Tracing a Python call: its arguments become parameters, and its effects on them become results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tracer.errors import TraceError
from tracer.ir.tensors import DType, Shape
from tracer.tracing import operands, trees
from tracer.tracing.array import Kind, TracedArray, wrap
from tracer.tracing.frames import Value, current_frame
from tracer.tracing.functions import PLAIN, Function, Traits, trace_function
from tracer.tracing.layouts import Layout, laid_out, layout_of
from tracer.tracing.operands import destination
from tracer.tracing.result_views import ResultView, views_among


class Spec(NamedTuple):
    """All that a trace knows of an array, short of its elements."""

    shape: Shape
    dtype: DType
    kind: Kind = "array"
    layout: Layout | None = None
    writeable: bool = True

    def holding(self, value: Value) -> Any:
        if self.kind != "array":
            return wrap(value, self.kind)
        array = laid_out(value, self.layout)
        array.writeable = self.writeable
        return array


def spec_of(leaf: Any) -> Spec:
    if type(leaf) is np.ndarray:
        return Spec(leaf.shape, leaf.dtype, "array", layout_of(leaf), leaf.flags.writeable)
    if isinstance(leaf, TracedArray):
        return Spec(leaf.shape, leaf.dtype, leaf.kind, layout_of(leaf), leaf.writeable)
    if isinstance(leaf, np.ndarray):
        return spec_of(operands.operand(leaf))
    return Spec(operands.shape_of(leaf), operands.dtype_of(leaf), operands.kind_of(leaf))


def build_arguments(node: trees.Node, builder: trees.Builder) -> tuple[list[Any], dict[str, Any]]:
    """The positional and keyword arguments with the structure of `Arguments.node`."""
    return [builder.build(item) for item in node[0]], {name: builder.build(item) for name, item in node[1]}


class Arguments:
    """The arguments of one call, taken apart."""

    def __init__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        flattener = trees.Flattener()
        self.node = tuple(map(flattener.visit, args)), tuple(zip(kwargs, map(flattener.visit, kwargs.values())))
        self.leaves, self.containers, self.statics = flattener.leaves, flattener.containers, flattener.statics
        self.specs = tuple(map(spec_of, self.leaves))

    def values(self) -> list[Value]:
        return [operands.value_of(leaf) for leaf in self.leaves]


@dataclass
class Outcome:
    """What a call returns and changes, and how its outputs make that up.

    The first outputs are the leaves of the result, then those of the containers that it changed.
    """

    result: trees.Node
    result_size: int
    changed: tuple[trees.Node, ...]
    specs: list[Spec]
    reused_containers: dict[int, int]  # the outputs' containers that are the arguments'
    returned_leaves: dict[int, int]  # the outputs that are arguments
    repeated_leaves: dict[int, int]  # the outputs that are the same array as an earlier one
    mutated: dict[int, int]  # for each parameter that was written to, the output with its new contents
    returns_views: bool
    views: dict[int, ResultView] = field(default_factory=dict)  # those of them that can be made again

    def rebuild(self, arguments: Arguments, leaves: list[Any]) -> Any:
        """Change the arguments' containers as the call did, and give its result."""
        for place, number in self.returned_leaves.items():
            leaves[place] = arguments.leaves[number]
        for place, earlier in self.repeated_leaves.items():
            leaves[place] = leaves[earlier]
        reuse = self.reused_containers and {
            place: arguments.containers[number] for place, number in self.reused_containers.items()
        }
        builder = trees.Builder(leaves, reuse)
        result = builder.build(self.result)
        for node in self.changed:
            builder.build(node)
        return result

    def finish(self, arguments: Arguments, outputs: Sequence[Value]) -> Any:
        """Complete a call that is itself in a trace."""
        for number, place in self.mutated.items():
            destination(arguments.leaves[number]).write(outputs[place])
        return self.rebuild(arguments, [spec.holding(value) for spec, value in zip(self.specs, outputs)])


def run(
    function: Callable[..., Any],
    node: trees.Node,
    parameters: Sequence[TracedArray],
    leaves: Sequence[TracedArray] | None = None,
) -> tuple[list[Value], Outcome]:
    """Call `function` on the arguments that `node` builds from `leaves`: the parameters, or views of them."""
    leaves = parameters if leaves is None else leaves
    builder = trees.Builder(leaves)
    args, kwargs = build_arguments(node, builder)
    shapes = [leaf.shape for leaf in leaves]
    before = [parameter.buffer.value for parameter in parameters]
    regions = [parameter.region for parameter in parameters]  # which assigning to `shape` changes
    is_unchanged = [trees.same_contents(container) for container in builder.containers]

    try:
        result = function(*args, **kwargs)
    except ValueError as error:
        if isinstance(error.__cause__, TraceError):  # NumPy hides the reason that `plain[i] = traced` fails
            raise error.__cause__.with_traceback(error.__traceback__) from None
        raise
    except TypeError as error:
        raised = current_frame().program.raised
        if raised and error not in raised:  # and JAX the reason that it cannot take a traced array
            raise raised[0] from None
        raise
    if shapes != [leaf.shape for leaf in leaves]:
        raise TraceError("the shape of an argument cannot be changed in place: write `a = a.reshape(...)`")

    flattener = trees.Flattener()
    result_node, result_size = flattener.visit(result), len(flattener.leaves)
    changed = tuple(flattener.visit(item) for item, check in zip(builder.containers, is_unchanged) if not check())
    arrays = flattener.leaves
    returned = trees.reused(arrays, leaves)
    places = {id(item): place for place, item in reversed(list(enumerate(arrays)))}  # of each array's first use
    repeated = {place: places[id(item)] for place, item in enumerate(arrays) if places[id(item)] != place}
    specs = [Spec(*spec[:3], spec.layout and Layout(spec.layout.order)) for spec in map(spec_of, arrays)]
    new = [item for place, item in enumerate(arrays) if place not in returned and place not in repeated]
    returns_views = _share_memory(new, parameters)
    as_given = (TracedArray(item.buffer, region, item.kind) for item, region in zip(parameters, regions))
    views = views_among(arrays, list(as_given)) if returns_views else {}
    mutated = {}
    for number, parameter in enumerate(parameters):
        if parameter.buffer.value is not before[number] or parameter.buffer.lost:
            mutated[number] = places.get(id(parameter), len(arrays))
            arrays += [parameter] * (id(parameter) not in places)
    reused = trees.reused(flattener.containers, builder.containers)
    outcome = Outcome(
        result_node, result_size, changed, specs, reused, returned, repeated, mutated, returns_views, views
    )
    return [operands.value_of(item) for item in arrays], outcome


def _share_memory(results: Sequence[Any], parameters: Sequence[TracedArray]) -> bool:
    """Whether the results are views of each other, of the parameters, or of arrays from outside."""
    buffers = [item.buffer for item in results if isinstance(item, TracedArray) and item.kind == "array"]
    everything = {*buffers, *(parameter.buffer for parameter in parameters)}
    is_from_outside = any(buffer.frame is not current_frame() for buffer in buffers)
    return is_from_outside or len(everything) < len(buffers) + len(parameters)


def trace_call(
    function: Callable[..., Any],
    name: str,
    node: trees.Node,
    specs: Sequence[Spec],
    traits: Traits = PLAIN,
) -> tuple[Function, Outcome]:
    """Trace `function`, on arguments of this structure, as a function of the current program."""
    outcomes = []

    def body(values: list[Value]) -> list[Value]:
        parameters = [spec.holding(value) for spec, value in zip(specs, values)]
        outputs, outcome = run(function, node, parameters)
        outcomes.append(outcome)
        return outputs

    traced = trace_function(name, body, [spec[:2] for spec in specs], repeats=True, traits=traits)
    return traced, outcomes[-1]


def writes_to_shared_memory(arguments: Arguments, function: Function, outcome: Outcome) -> bool:
    """Whether the function was traced as if arrays were separate that are not, and it matters."""
    buffers = [leaf.buffer if isinstance(leaf, TracedArray) else None for leaf in arguments.leaves]
    reached = [*buffers, *function.captured]
    written = [*(buffers[number] for number in outcome.mutated), *function.written]
    return any(buffer is not None and reached.count(buffer) > 1 for buffer in written)


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))
