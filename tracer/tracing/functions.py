"""Tracing a body into a `func.func`, and calling it."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from jax.extend.mlir import ir

from tracer.errors import TraceError
from tracer.ir import editing, tensors
from tracer.ir.merging import unused_name
from tracer.ir.tensors import DType, Shape
from tracer.tracing.frames import Buffer, Frame, Program, Retrace, Value, active_frame, current_frame

_DEEPEST_NESTING = 40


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
        with program.context, program.unknown_location:
            yield
    finally:
        active_frame.reset(token)


def trace_function(
    name: str,
    body: Callable[[list[Value]], Sequence[Value]],
    parameters: Sequence[tuple[Shape, DType]],
    *,
    program: Program | None = None,
    repeats: bool = False,
    always_inline: bool = False,
) -> Function:
    """Trace `body` as a private function of the current program. One that `repeats` may be called again."""
    parent = None if program else current_frame()
    program = program or current_frame().program
    if parent and sum(1 for _ in parent.lineage()) > _DEEPEST_NESTING:
        raise TraceError(f"{name} is nested more than {_DEEPEST_NESTING} deep: XLA cannot run recursive functions")
    while True:
        op = _declare(program, symbol_name(name), always_inline)
        frame = Frame(program, parent, op, repeats)
        token = active_frame.set(frame)
        try:
            results = [*body([frame.parameter(shape, dtype) for shape, dtype in parameters]), *frame.written.values()]
            frame.create("func.return", results, ())
        except BaseException as error:
            program.symbols.erase(op)
            if isinstance(error, Retrace) and error.frame is parent:
                continue
            raise
        finally:
            frame.is_open = False
            active_frame.reset(token)
        inputs = [argument.type for argument in frame.block.arguments]
        op.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, [v.ir.type for v in results]))
        return Function(op, list(frame.captured), list(frame.written))


def _declare(program: Program, name: str, always_inline: bool) -> ir.Operation:
    attributes = {
        "sym_name": ir.StringAttr.get(unused_name(name, program.symbols)),
        "sym_visibility": ir.StringAttr.get("private"),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get([], [])),
    }
    if always_inline:
        attributes[editing.ALWAYS_INLINE] = ir.BoolAttr.get(True)
    # Callees come before their callers, so that a dump reads from the parts to the whole.
    frame = active_frame.get()
    place = ir.InsertionPoint(frame.function if frame else program.module.body)
    op = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=place).operation
    program.symbols.insert(op)
    return op
