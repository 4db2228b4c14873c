"""The errors that users see, and the line of their code to blame."""

import functools
import sys
import sysconfig
import traceback
from pathlib import Path
from types import FrameType

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_library_folders = [str(Path(__file__).parent)]


def mark_library(package_file: str) -> None:
    """Declare that the package whose `__init__.py` is `package_file` is built on the tracer.

    Errors then blame its caller's line, and its globals are taken to be constant.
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


def user_line() -> tuple[str, int] | None:
    """The innermost line on the stack that is not a library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_library_file(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def user_line_of(error: BaseException) -> tuple[str, int] | None:
    """The innermost line of an error's traceback that is not a library's."""
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return next((line for line in reversed(lines) if not is_library_file(line[0])), None)


def at_user_line(message: str, line: tuple[str, int] | None = None) -> str:
    line = line or user_line()
    return message if line is None else f"{message} (at {line[0]}:{line[1]})"


class TraceError(TypeError):
    """The function does something that a compiled program cannot do."""

    def __init__(self, message: str, line: tuple[str, int] | None = None) -> None:
        super().__init__(at_user_line(message, line))


class MemoryLimitError(MemoryError, ValueError):
    """An array or a program cannot fit in memory. Nothing was allocated for it."""


class ModuleError(ValueError):
    """A module is not valid StableHLO, or cannot be run."""
