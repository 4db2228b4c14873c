"""A trace that leaves out its costly parts until they are needed.

Many programs differ only in some tables, such as those that describe a circuit. In a sketch, the tables are hidden
arguments, and a function that a library shares between programs is only a name. So is a derivative of such a function.
If an executable for an equal sketch is at hand, nothing more is traced, differentiated or compiled.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jax.extend.mlir import ir

from tracer.ir import editing
from tracer.ir.tensors import DType, NDArray, Shape, dtype_of, shape_of
from tracer.tracing.frames import Buffer, Program, Value, active_frame, current_frame
from tracer.tracing.functions import BY_PRODUCT, Function, trace_function, values_of

Types = Sequence[tuple[Shape, DType]]
Body = Callable[[list[Value]], Sequence[Value]]

# Once the shared parts are estimated to have run for this many seconds, a program of their own pays for itself.
SECONDS_TO_SPECIALISE = 0.4
# This attribute marks a gather whose indices are a table, and so are all in bounds.
BY_TABLE = "tracer.by_table"


@dataclass
class Sketch:
    """What a program's module leaves out."""

    tables: list[NDArray] = field(default_factory=list)  # the last arguments of the entry point
    seconds: float = 0  # that the shared parts are estimated to take in one call
    deferred: list[tuple[Function, Body]] = field(default_factory=list)  # each after those that it calls
    # Pairs of values that must have one type, though only a deferred gradient links them. They are padded together.
    alike: list[tuple[ir.Value, ir.Value]] = field(default_factory=list)
    notes: list[Any] = field(default_factory=list)  # see `note`
    # Whether a JAX function was called whose derivative rules, unlike its ops, do not show in the module.
    has_hidden_rules: bool = False
    uses_of_context: int = 1  # the count of sketches that have been written in its MLIR context
    order: int = 0  # how many times what is being traced will be differentiated


def open_sketch() -> Sketch | None:
    """The sketch, if what is traced here may be left out of it.

    A shared function loops as often as a table says, and such a loop has no derivative beyond that of its own rule.
    """
    frame = active_frame.get()
    sketch: Sketch | None = None if frame is None else frame.program.sketch
    return sketch if sketch is not None and sketch.order <= 1 else None


@contextlib.contextmanager
def differentiating(order: int) -> Iterator[None]:
    """Around the trace of a function that is to be differentiated this many more times."""
    sketch = current_frame().program.sketch or Sketch()
    sketch.order += order
    try:
        yield
    finally:
        sketch.order -= order


def derivative_order() -> int:
    """How many times what is traced here will be differentiated, as far as that decides what a sketch leaves out."""
    return min((current_frame().program.sketch or Sketch()).order, 2)


def note(fact: Any) -> None:
    """Record something that a derivative depends on and the module does not show. Its `repr` tells sketches apart."""
    if (sketch := current_frame().program.sketch) is not None:
        sketch.notes.append(fact)


def runs_in_a_call() -> int:
    """How often one call of the program is expected to run what is being traced."""
    return math.prod(frame.turns for frame in current_frame().lineage())


def count_seconds(seconds: float) -> None:
    """Count a shared part that takes this long each time that what is being traced runs."""
    if (sketch := current_frame().program.sketch) is not None:
        sketch.seconds += seconds * runs_in_a_call()


def counted_seconds() -> float:
    """All that has been counted so far, divided among the runs of what is being traced."""
    sketch: Sketch | None = current_frame().program.sketch
    return 0 if sketch is None else sketch.seconds / max(runs_in_a_call(), 1)


def add_table(sketch: Sketch, table: NDArray) -> Value:
    """A new hidden argument, as the current function sees it. Nothing may write to `table` afterwards."""
    *_, outermost = current_frame().lineage()
    sketch.tables.append(table)
    return Buffer(outermost, outermost.parameter(table.shape, table.dtype)).read()


def defer(sketch: Sketch, name: str, key: str, body: Body, inputs: Types, outputs: Types) -> Function:
    """A function whose body is traced by `fill_in`. Until then it holds `key`, which must tell all about that body."""

    def placeholder(values: list[Value]) -> list[Value]:
        attributes = {"call_target_name": ir.StringAttr.get(key)}
        return values_of(current_frame().create("stablehlo.custom_call", values, outputs, attributes), outputs)

    function = trace_function(name, placeholder, inputs, traits=BY_PRODUCT)
    sketch.deferred.append((function, body))
    return function


def fill_in(program: Program) -> None:
    """Trace the bodies that were left out. They take all that they need as arguments, and make no run-time check."""
    sketch: Sketch = program.sketch
    # `alike` holds the results of placeholders, which are about to be erased.
    deferred, sketch.deferred, sketch.alike = sketch.deferred, [], []
    status, program.status = program.status, None
    order, sketch.order = sketch.order, 2  # so that a body leaves nothing out in its turn
    try:
        for function, body in deferred:
            _fill(function, body, program)
    finally:
        program.status, sketch.order = status, order


def _fill(function: Function, body: Body, program: Program) -> None:
    block = editing.body_of(function.op)
    placeholder = block.operations[0].operation
    traced = trace_function(function.name, body, _types_of(block.arguments), program=program, traits=BY_PRODUCT)
    if program.status is not None or editing.signature(traced.op) != editing.signature(function.op):
        raise RuntimeError(f"{function.name} has a run-time check, or results of other types than it declares")
    types, attributes = (
        [result.type for result in placeholder.results],
        {"callee": ir.FlatSymbolRefAttr.get(traced.name)},
    )
    call = ir.Operation.create("func.call", types, list(block.arguments), attributes, ip=ir.InsertionPoint(placeholder))
    editing.replace(placeholder, call.results)


def _types_of(values: Sequence[ir.Value]) -> Types:
    return [(shape_of(value.type), dtype_of(value.type)) for value in values]
