"""The errors that users see, and the line of their code to blame."""

import contextlib
import contextvars
import functools
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_OWN_FOLDER = Path(__file__).parent
_library_folders = [str(_OWN_FOLDER)]


def mark_library(package_file: str) -> None:
    """Declare that the package whose `__init__.py` is `package_file` is built on the tracer.

    Errors then blame its caller's line, and its globals are taken to be constant. Its linear algebra and its arithmetic
    on Python numbers have no run-time checks.
    """
    _library_folders.append(str(Path(package_file).parent))
    is_built_on_tracer.cache_clear()


@functools.cache
def is_built_on_tracer(filename: str) -> bool:
    return any(Path(filename).is_relative_to(folder) for folder in _library_folders)


@functools.cache
def _is_installed(filename: str) -> bool:
    return filename.startswith("<frozen") or any(Path(filename).is_relative_to(folder) for folder in _INSTALLED)


def is_library_file(filename: str) -> bool:
    return is_built_on_tracer(filename) or _is_installed(filename)


@functools.cache
def _is_own(filename: str) -> bool:
    return Path(filename).is_relative_to(_OWN_FOLDER)


def is_called_by_library() -> bool:
    """Whether the code that called into the tracer is a marked library's."""
    frame = sys._getframe(1)
    while _is_own(frame.f_code.co_filename) and frame.f_back:
        frame = frame.f_back
    return frame.f_back is not None and is_built_on_tracer(frame.f_code.co_filename)


def user_line() -> tuple[str, int] | None:
    """The innermost line on the stack that is not a library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_library_file(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def at_user_line(message: str, line: tuple[str, int] | None = None) -> str:
    line = line or user_line()
    return message if line is None else f"{message} (at {line[0]}:{line[1]})"


# What the current trace has raised. A plain call would not have, so a handler that caught it must not be compiled.
raised_by_trace: contextvars.ContextVar[list[BaseException] | None] = contextvars.ContextVar("raised", default=None)


def record(error: BaseException) -> None:
    if (raised := raised_by_trace.get()) is not None:
        raised.append(error)


@contextlib.contextmanager
def recording_in(raised: list[BaseException] | None) -> Iterator[None]:
    """With None, the tracer may try something and catch the `TraceError`."""
    token = raised_by_trace.set(raised)
    try:
        yield
    finally:
        raised_by_trace.reset(token)


class TraceError(TypeError):
    """The function does something that a compiled program cannot do.

    The trace fails even if the function catches this.
    """

    def __init__(self, message: str, line: tuple[str, int] | None = None) -> None:
        super().__init__(at_user_line(message, line))
        record(self)


class RefusedValueError(TraceError, ValueError):
    """For the values of this call, a result would have another type or shape than the one that was compiled."""

    def __init__(self, message: str) -> None:
        ValueError.__init__(self, message)  # it has its line already, and comes after the trace


class MemoryLimitError(MemoryError, ValueError):
    """An array or a program cannot fit in memory. Nothing was allocated for it."""


class ModuleError(ValueError):
    """A module is not valid StableHLO, or cannot be run."""
