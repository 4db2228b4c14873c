"""The state of a trace: the module, the stack of functions being written, and the memory of arrays."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir
from jax.sharding import NamedSharding

from tracer.errors import TraceError, record, recording_in, user_line
from tracer.ir.tensors import DType, NDArray, Shape, tensor_type, write_constant

_create = ir.Operation.create


class Value:
    """An immutable tensor in the function being written."""

    __slots__ = ("dtype", "ir", "origin", "shape")

    def __init__(self, ir_value: ir.Value, shape: Shape, dtype: DType) -> None:
        self.ir = ir_value
        self.shape = shape
        self.dtype = dtype
        # How a scalar came about, for `tracing.scalars`: a kind, then that kind's details.
        self.origin: tuple[Any, ...] = ("opaque",)


def local_device(device: Any) -> Any:
    """Of a sharding, one of this process's devices."""
    return device.mesh.local_devices[0] if isinstance(device, NamedSharding) else device


class Program:
    """The module being written, and what its functions share."""

    def __init__(
        self,
        device: Any,
        passes: Callable[[], tuple[Any, ...] | None],
        max_ops: int,
        locations: bool = False,
        report: Any = None,
        context: ir.Context | None = None,
    ) -> None:
        self.device, self.mesh = local_device(device), device.mesh if isinstance(device, NamedSharding) else None
        self.passes = passes
        self.max_ops = self.ops_left = max_ops
        self.locations = locations
        self.report = report
        self.context = context or mlir.make_ir_context()
        self.unknown_location = ir.Location.unknown(self.context)
        self.module = ir.Module.create(self.unknown_location)
        self.symbols = ir.SymbolTable(self.module.operation)
        # Functions already traced or lowered, by what they were made from.
        self.cache: dict[Hashable, Any] = {}
        # The functions that JAX runs in place of replaying a function's ops, by name.
        self.replay_rules: dict[str, Callable[[Any], Callable[..., Any]]] = {}
        self.local_pipelines: dict[str, tuple[Any, ...]] = {}
        # The errors that run-time checks can report, and the buffer that holds the number of the first.
        self.errors: list[tuple[str, str]] = []
        self.status: Buffer | None = None
        self.sketch: Any = None  # a `Sketch`, if the program may share its executable with others
        self.raised: list[BaseException] = []  # by the trace, whether or not the user's code caught it
        self._types: dict[tuple[Shape, DType], ir.Type] = {}
        self._attributes: dict[str, ir.Attribute] = {}

    def tensor_type(self, shape: Shape, dtype: DType) -> ir.Type:
        found = self._types.get((shape, dtype))
        if found is None:
            found = self._types[shape, dtype] = tensor_type(shape, dtype)
        return found

    def attribute(self, text: str) -> ir.Attribute:
        found = self._attributes.get(text)
        if found is None:
            found = self._attributes[text] = ir.Attribute.parse(text)
        return found

    def location(self) -> ir.Location:
        line = user_line() if self.locations else None
        return self.unknown_location if line is None else ir.Location.file(*line, 0)

    def refusal(self, message: str) -> TraceError:
        """An error that fails this trace, even if it is caught on another thread."""
        with recording_in(self.raised):
            return TraceError(message)

    def too_long(self) -> TraceError:
        return TraceError(
            f"the trace has passed {self.max_ops:,} ops. A Python loop is unrolled, so write a long one with "
            "tracer.fori_loop, tracer.scan or tracer.while_loop, or else raise the option max_ops"
        )


class Frame:
    """One function being written. The buffers of enclosing frames that it uses become extra parameters."""

    def __init__(
        self,
        program: Program,
        parent: Frame | None,
        function: ir.Operation,
        repeats: bool,
        passes: tuple[Any, ...] | None,
    ) -> None:
        self.program = program
        self.parent = parent
        self.function = function
        self.block = function.regions[0].blocks.append()
        self.repeats = repeats
        self.passes: tuple[Any, ...] | None = parent.passes if passes is None and parent else passes
        self.is_open = True
        self.turns = 1  # how often it is expected to run each time that its caller does
        self.is_mapped = False  # by vmap
        self.batch_limit: int | None = None  # how many elements vmap does best to run through it at once
        self.captured: dict[Buffer, Value] = {}
        self.written: dict[Buffer, Value] = {}
        self._end = ir.InsertionPoint(self.block)
        self._constants: dict[Hashable, Value] = {}

    def lineage(self) -> Iterator[Frame]:
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.parent

    def mesh(self) -> Any:
        """The devices that arrays may be split over. Inside vmap it is the batch that is."""
        mesh = self.program.mesh
        return None if mesh is None or any(frame.is_mapped for frame in self.lineage()) else mesh

    def parameter(self, shape: Shape, dtype: DType) -> Value:
        argument = self.block.add_argument(self.program.tensor_type(shape, dtype), self.program.unknown_location)
        return Value(argument, shape, dtype)

    def create(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[tuple[Shape, DType]],
        attributes: dict[str, ir.Attribute] | None = None,
        regions: int = 0,
    ) -> ir.Operation:
        program = self.program
        program.ops_left -= 1
        if program.ops_left < 0:
            raise program.too_long()
        types = [program.tensor_type(shape, dtype) for shape, dtype in results]
        values = [operand.ir for operand in operands]
        return _create(name, types, values, attributes, None, regions, program.location(), self._end)

    def create_like_last(self, name: str, operands: Sequence[Value]) -> Value:
        """An op without attributes whose result has its last operand's type. Most are so, and this is quicker."""
        program, last, values = self.program, operands[-1], [operand.ir for operand in operands]
        program.ops_left -= 1
        if program.ops_left < 0:
            raise program.too_long()
        location = program.location() if program.locations else program.unknown_location
        op = _create(name, [last.ir.type], values, None, None, 0, location, self._end)
        return Value(op.result, last.shape, last.dtype)

    def constant(self, array: NDArray, shape: Shape) -> Value:
        """A constant that holds `array`, which has the given shape or is one element to repeat."""
        attribute = None if array.size == 1 else write_constant(array, shape)
        key = (array.dtype, shape, array.tobytes() if attribute is None else attribute)
        value = self._constants.get(key)
        if value is None:
            attribute = write_constant(array, shape) if attribute is None else attribute
            op = self.create("stablehlo.constant", (), [(shape, array.dtype)], {"value": attribute})
            value = self._constants[key] = Value(op.result, shape, array.dtype)
            if not shape:
                value.origin = ("constant", array.item())
        return value

    @contextlib.contextmanager
    def region(self, region: ir.Region, parameters: Sequence[tuple[Shape, DType]]) -> Iterator[list[Value]]:
        """Write into a new block of `region` for a while, and give its arguments."""
        outside = self.block, self._end, self._constants
        self.block = region.blocks.append()
        self._end, self._constants = ir.InsertionPoint(self.block), {}
        try:
            yield [self.parameter(shape, dtype) for shape, dtype in parameters]
        finally:
            self.block, self._end, self._constants = outside


active_frame: contextvars.ContextVar[Frame | None] = contextvars.ContextVar("frame", default=None)

ESCAPED = (
    "a traced value was used outside the function, loop body, branch or thread that made it. Return it from there, "
    "or write it into an array, instead of keeping it in a variable or container from outside"
)


def current_frame() -> Frame:
    frame = active_frame.get()
    if frame is None or not frame.is_open:  # a copy of the context can outlive the trace
        raise TraceError(ESCAPED)
    return frame


def is_tracing() -> bool:
    """Whether this thread is inside a function that is being traced."""
    return active_frame.get() is not None


@contextlib.contextmanager
def outside_any_trace() -> Iterator[None]:
    """A context in which code runs plainly, even during a trace."""
    token = active_frame.set(None)
    try:
        yield
    finally:
        active_frame.reset(token)


class Retrace(BaseException):
    """Asks for the function that `frame` called to be traced again. Users' `except Exception` lets it by."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        record(self)


class Buffer:
    """The memory that an array and its views share: a C-ordered tensor that each write replaces.

    Until a traced value is written to it, a buffer made from plain numbers is `known`, and NumPy works on it.
    """

    __slots__ = ("dtype", "frame", "known", "lost", "origin", "range", "shape", "strides", "value")

    def __init__(self, frame: Frame, contents: Value | NDArray) -> None:
        self.frame = frame
        self.shape: Shape = contents.shape
        self.dtype: DType = contents.dtype
        self.value: Value | None
        self.known: NDArray | None
        self.value, self.known = (contents, None) if isinstance(contents, Value) else (None, contents)
        self.strides: Shape | None = None  # in elements, where the memory has gaps
        self.lost: str | None = None  # why the contents can no longer be told
        self.origin: tuple[Any, ...] = ("opaque",)  # what inner functions may assume of the contents
        self.range: tuple[Any, Any] | None = None  # of a Python number, the least and the most that it can be

    def read(self) -> Value:
        if self.frame is active_frame.get() and self.value is not None and not self.lost:
            return self.value
        if active_frame.get() is None and self.frame.is_open:
            raise self.frame.program.refusal(ESCAPED)
        frame = current_frame()
        if self.lost:
            raise TraceError(self.lost)
        if self.value is None:
            return frame.constant(np.asarray(self.known), self.shape)
        if self not in frame.captured:
            self._check_reachable(frame)
            frame.captured[self] = frame.parameter(self.shape, self.dtype)
            frame.captured[self].origin = self.origin
        return frame.written.get(self) or frame.captured[self]

    def write(self, value: Value) -> None:
        frame = current_frame()
        if frame is self.frame:
            self.value, self.known, self.lost = value, None, None
        else:
            self.make_traced()
            self.read()  # a branch that skips the write passes the old contents on
            frame.written[self] = value

    def make_traced(self) -> None:
        """Stop following the contents with NumPy."""
        if self.known is None:
            return
        frame = current_frame()
        self._check_reachable(frame)
        self.value, self.known = self.frame.constant(self.known, self.shape), None
        for inner in frame.lineage():
            if inner is self.frame:
                break
            if inner.repeats:  # it may have taken the old contents for a constant
                raise Retrace(self.frame)

    def _check_reachable(self, frame: Frame) -> None:
        if self.frame not in frame.lineage():
            raise TraceError(ESCAPED)
