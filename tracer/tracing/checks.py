"""Errors that only show at run time. The program returns the number of the first, and the caller raises it."""

import numpy as np

from tracer.errors import at_user_line
from tracer.ir.tensors import Shape
from tracer.tracing import ops
from tracer.tracing.frames import Buffer, Frame, Value, active_frame, current_frame

STATUS = np.dtype(np.int32)
TOO_WIDE = "a traced Python int has 64 bits, and this one needs more. Use floats, or reduce it with % on the way"


def require(holds: Value, error: type[Exception], message: str) -> None:
    """Make the call raise `error` unless all of `holds` is true. `ir.convention` lists the possible classes."""
    require_as_worded(holds, (error.__name__, at_user_line(message)))


def require_as_worded(holds: Value, entry: tuple[str, str]) -> None:
    frame = current_frame()
    program = frame.program
    if program.status is None:
        *_, outermost = frame.lineage()
        program.status = Buffer(outermost, outermost.constant(np.zeros((), STATUS), ()))
    if entry not in program.errors:
        program.errors.append(entry)
    if holds.shape:
        holds = ops.reduce(holds, "stablehlo.and", True, range(len(holds.shape)))
    status = program.status.read()
    now = ops.select(holds, status, ops.constant(program.errors.index(entry) + 1, STATUS))
    program.status.write(ops.select(is_clear(status), now, status))


def is_clear(status: Value) -> Value:
    return ops.compare("EQ", status, ops.constant(0, STATUS))


class GuardedBuffer(Buffer):
    """Memory whose shape and contents are right only if `holds`. Using either is checked, and ignoring it is free."""

    __slots__ = ("_checked_in", "_entry", "_holds", "_shape")

    def __init__(self, contents: Value, holds: Value, error: type[Exception], message: str) -> None:
        super().__init__(current_frame(), contents)
        self._holds, self._entry = Buffer(self.frame, holds), (error.__name__, at_user_line(message))
        self._checked_in: set[Frame] = set()

    def unchecked(self) -> tuple[Value, Value]:
        """The contents, and whether they are right."""
        return super().read(), self._holds.read()

    def _check(self) -> None:
        frame = active_frame.get()
        if frame and self.frame in frame.lineage() and self._checked_in.isdisjoint(frame.lineage()):
            self._checked_in.add(frame)
            require_as_worded(self._holds.read(), self._entry)

    @property
    def shape(self) -> Shape:
        self._check()
        return self._shape

    @shape.setter
    def shape(self, shape: Shape) -> None:
        self._shape = shape

    def read(self) -> Value:
        self._check()
        return super().read()
