"""Tracing a body into a `func.func`, and calling it."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jax.extend.mlir import ir

from tracer.errors import TraceError, recording_in
from tracer.ir import editing, tensors
from tracer.ir.merging import unused_name
from tracer.ir.tensors import DType, Shape
from tracer.tracing.frames import Buffer, Frame, Program, Retrace, Value, active_frame, current_frame

_DEEPEST_NESTING = 40
_SCALAR_INDEXED = "a NumPy scalar that is not traced cannot take a traced index. Index np.asarray(scalar) instead"


class Traits(NamedTuple):
    """How the passes are to treat a function."""

    is_by_product: bool = False
    inline: str | None = None
    passes: tuple[Any, ...] | None = None  # its own pipeline

    def mark(self, function: ir.Operation, program: Program) -> None:
        if self.is_by_product:
            function.attributes[editing.BY_PRODUCT] = ir.BoolAttr.get(True)
        if self.inline:
            function.attributes[editing.INLINE_HINT] = ir.StringAttr.get(self.inline)
        if self.passes is not None:
            text = ",".join(step.text() for step in self.passes if hasattr(step, "run"))
            program.local_pipelines[text] = self.passes
            function.attributes[editing.PIPELINE] = ir.StringAttr.get(text)


PLAIN, BY_PRODUCT = Traits(), Traits(is_by_product=True)


@dataclass
class Function:
    """A function in the module. After its own parameters it takes the contents of `captured`, and after its own
    results it returns the new contents of `written`."""

    op: ir.Operation
    captured: Sequence[Buffer] = ()
    written: Sequence[Buffer] = ()

    @property
    def name(self) -> str:
        return editing.name_of(self.op)

    def is_in_scope(self) -> bool:
        return all(buffer.frame.is_open for buffer in self.captured)

    def emit_call(self, operands: Sequence[Value]) -> list[Value]:
        """Call with all the operands, and give all the results."""
        frame = current_frame()
        name = self.name
        results = editing.signature(frame.program.symbols[name]).results
        types = [(tensors.shape_of(result), tensors.dtype_of(result)) for result in results]
        op = frame.create("func.call", operands, types, {"callee": ir.FlatSymbolRefAttr.get(name)})
        return values_of(op, types)

    def __call__(self, arguments: Sequence[Value]) -> list[Value]:
        return self.store(self.emit_call([*arguments, *(buffer.read() for buffer in self.captured)]))

    def store(self, results: Sequence[Value]) -> list[Value]:
        """Write the last results to their buffers, and give the function's own."""
        own = len(results) - len(self.written)
        for buffer, value in zip(self.written, results[own:]):
            buffer.write(value)
        return list(results[:own])


def values_of(op: ir.Operation, types: Sequence[tuple[Shape, DType]]) -> list[Value]:
    return [Value(result, shape, dtype) for result, (shape, dtype) in zip(op.results, types)]


def symbol_name(name: str) -> str:
    # XLA takes a function's name for its computation's, where it allows few characters.
    return re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_") or "function"


@contextlib.contextmanager
def writing(program: Program) -> Iterator[None]:
    """Start a trace of its own, even in the middle of another."""
    token = active_frame.set(None)
    try:
        with program.context, program.unknown_location, recording_in(program.raised):
            yield
    finally:
        active_frame.reset(token)


def _raise_what_was_caught(program: Program) -> None:
    for error in program.raised:
        if isinstance(error, Retrace) and not error.frame.is_open:  # an earlier one had all that traced again
            continue
        note = "The function caught this error. A plain call would not raise it, so the handler cannot be compiled."
        if note not in getattr(error, "__notes__", ()):
            error.add_note(note)
        raise error


def _is_from_indexing_a_scalar(error: BaseException, program: Program) -> bool:
    """A NumPy scalar puts an error of its own in place of the `TraceError` that its index raised."""
    return isinstance(error, IndexError) and "scalar variable" in str(error) and bool(program.raised)


def trace_function(
    name: str,
    body: Callable[[list[Value]], Sequence[Value]],
    parameters: Sequence[tuple[Shape, DType]],
    *,
    program: Program | None = None,
    repeats: bool = False,
    traits: Traits = PLAIN,
) -> Function:
    """Trace `body` as a private function of the current program. One that `repeats` may be called again."""
    parent = None if program else current_frame()
    program = program or current_frame().program
    if parent and sum(1 for _ in parent.lineage()) > _DEEPEST_NESTING:
        raise TraceError(f"{name} is nested more than {_DEEPEST_NESTING} deep: XLA cannot run recursive functions")
    while True:
        # Callees come before their callers, so that a dump reads from the parts to the whole.
        place = parent.function if parent else program.module.body
        op = editing.declare(unused_name(symbol_name(name), program.symbols), place, program.symbols)
        traits.mark(op, program)
        frame = Frame(program, parent, op, repeats, traits.passes)
        token = active_frame.set(frame)
        try:
            results = [*body([frame.parameter(shape, dtype) for shape, dtype in parameters]), *frame.written.values()]
            _raise_what_was_caught(program)
            editing.finish(op, [value.ir for value in results])
        except BaseException as error:
            program.symbols.erase(op)
            if isinstance(error, Retrace) and error.frame is parent:
                program.raised.remove(error)
                continue
            if _is_from_indexing_a_scalar(error, program):
                raise TraceError(_SCALAR_INDEXED) from error
            raise
        finally:
            frame.is_open = False
            active_frame.reset(token)
        return Function(op, list(frame.captured), list(frame.written))
