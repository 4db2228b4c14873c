"""Errors that only show at run time. The program returns the number of the first, and the caller raises it."""

import numpy as np

from tracer.errors import at_user_line
from tracer.tracing import ops
from tracer.tracing.frames import Buffer, Value, current_frame

STATUS = np.dtype(np.int32)


def require(holds: Value, error: type[IndexError | OverflowError | ValueError], message: str) -> None:
    """Make the call raise `error` unless all of `holds` is true."""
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
