"""The table of NumPy functions that work on traced arrays, and the choice between it and NumPy itself."""

import functools
import inspect
import operator
import re
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tracer.errors import TraceError
from tracer.tracing import foreign, layouts, operands
from tracer.tracing.array import TracedArray
from tracer.tracing.frames import active_frame
from tracer.tracing.operands import destination, holds_traced

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}

WRITES_FIRST_ARGUMENT = {operator.setitem, np.copyto, np.put, np.put_along_axis, np.putmask, np.fill_diagonal, np.place}
_NOT_A_PARAMETER = re.compile("unexpected keyword argument|positional arguments? but")
_SIZED_BY_DATA = {np.nonzero, np.flatnonzero, np.argwhere, np.unique, np.extract, np.compress, np.trim_zeros}


def implements(*functions: Any) -> Callable[[F], F]:
    def register(implementation: F) -> F:
        FUNCTIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def supported_functions() -> list[str]:
    """The table's functions by their names in NumPy, such as "linalg.solve"."""
    modules = {"": np, "linalg.": np.linalg, "fft.": np.fft, "lib.stride_tricks.": np.lib.stride_tricks}
    names = {}
    for prefix, module in modules.items():
        items = (item for item in vars(module).values() if callable(item) and not isinstance(item, type))
        names.update({item: prefix + item.__name__ for item in items if item in FUNCTIONS and item not in names})
    return sorted(names.values())


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) > _out_position(function):
        names = list(inspect.signature(function).parameters)[_out_position(function) :]
        args, kwargs = args[: _out_position(function)], {**dict(zip(names, args[_out_position(function) :])), **kwargs}
    if kwargs or function in WRITES_FIRST_ARGUMENT:
        prepare_to_write(args[0] if args and function in WRITES_FIRST_ARGUMENT else kwargs.get("out"))
    if not holds_traced(args) and not holds_traced(tuple(kwargs.values())):
        return call_numpy(function, args, kwargs)
    if function not in FUNCTIONS:
        raise unsupported(function)
    out = kwargs.pop("out", None)
    try:
        result = FUNCTIONS[function](*args, **kwargs)
    except (TypeError, NotImplementedError) as error:
        if _is_our_limit(error):
            raise TraceError(f"{function.__name__} does not take these arguments on traced arrays: {error}") from error
        raise
    return result if out is None else store(out, result)


def _is_our_limit(error: Exception) -> bool:
    """Whether NumPy may well take what our function, or JAX's, did not. The user's handler is not meant for that."""
    is_from_jax = any(frame.f_code is foreign.call_jax.__code__ for frame, _ in traceback.walk_tb(error.__traceback__))
    return not isinstance(error, TraceError) and (is_from_jax or bool(_NOT_A_PARAMETER.search(str(error))))


@functools.lru_cache(1024)
def _out_position(function: Any) -> Any:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a C function that does not tell
        return np.inf
    positional = [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    return positional.index("out") if "out" in positional else np.inf


def unsupported(function: Any) -> TraceError:
    name = f"{getattr(function, '__module__', 'numpy')}.{function.__name__}"
    if function in _SIZED_BY_DATA:
        return TraceError(f"the shape of {name}'s result depends on traced values. Use a mask, or np.where(mask, a, b)")
    return TraceError(
        f"{name} is not supported on traced arrays. Write it with other functions, or use tracer.jax_call"
    )


def store(out: Any, result: Any) -> Any:
    if operands.shape_of(result) != out.shape:
        raise ValueError(
            f"the output array has shape {out.shape}, but the result has shape {operands.shape_of(result)}"
        )
    destination(out).write(operands.assignable(result, out.dtype, out.shape))
    return out


def prepare_to_write(array: Any) -> None:
    """A write from inside a loop, branch or outlined function has to happen at run time, even of plain numbers."""
    frame = active_frame.get()
    if isinstance(array, TracedArray) and frame and array.buffer.frame is not frame and array.buffer.frame.is_open:
        array.buffer.make_traced()


def call_numpy(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Let NumPy do a call that involves nothing traced, and make its results ready for traced writes."""
    given: list[tuple[Any, Any]] = []

    def unwrap(item: Any) -> Any:
        if type(item) in (list, tuple):
            return type(item)(map(unwrap, item))
        if isinstance(item, TracedArray | np.ndarray):
            given.append((item.known() if isinstance(item, TracedArray) else item, item))
            return given[-1][0]
        return item

    def rewrap(result: Any) -> Any:
        if type(result) in (list, tuple):
            return type(result)(map(rewrap, result))
        if not isinstance(result, np.ndarray):
            return result
        for plain, original in given:
            if result is plain:
                return original
            if np.may_share_memory(result, plain):
                return layouts.view_into(original.buffer, result) if isinstance(original, TracedArray) else result
        return layouts.adopt(result) if active_frame.get() else result

    return rewrap(function(*unwrap(args), **{name: unwrap(item) for name, item in kwargs.items()}))
