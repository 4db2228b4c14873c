"""Making `np.zeros(n)` give an array that takes traced writes, for which NumPy has no protocol.

During a trace, the variables through which the user's functions reach NumPy hold a stand-in. NumPy itself is
untouched, so libraries never see it, and on any thread that is not tracing the stand-in is NumPy.
"""

import collections
import contextlib
import functools
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracer.arrays import dispatch
from tracer.captures.reach import Reach
from tracer.errors import TraceError
from tracer.tracing.array import TracedArray
from tracer.tracing.frames import is_tracing

_MODULES = {"numpy", "numpy.linalg", "numpy.fft", "numpy.random"}
_FUNCTION_TYPES = (types.FunctionType, types.BuiltinFunctionType, type(np.sum))
RANDOM_NUMBERS = (
    "the function draws random numbers from a generator outside it, and compiling would freeze them. "
    "Pass the numbers in as an argument, or seed a generator inside the function"
)


class _Module(types.ModuleType):
    def __init__(self, module: types.ModuleType) -> None:
        super().__init__(module.__name__)
        self.__wrapped__ = module

    def __getattr__(self, name: str) -> Any:
        item = getattr(self.__wrapped__, name)
        if not is_tracing():
            return item
        if isinstance(getattr(item, "__self__", None), np.random.RandomState):
            raise TraceError(RANDOM_NUMBERS)
        return _stand_in(item) if is_from_numpy(item) else item


class _TypeStandIn(type):
    """`np.ndarray`, which counts traced arrays among its instances."""

    __wrapped__: Any

    def __instancecheck__(cls, item: Any) -> bool:
        return item.kind == "array" if isinstance(item, TracedArray) else isinstance(item, cls.__wrapped__)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return dispatch.call_numpy(cls.__wrapped__, args, kwargs)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.__wrapped__, name)


def is_from_numpy(item: Any) -> bool:
    """Whether `item` has a stand-in, or is one."""
    if isinstance(item, types.ModuleType):
        return item.__name__ in _MODULES
    return (
        item is np.ndarray
        or isinstance(item, _TypeStandIn)
        or (isinstance(item, _FUNCTION_TYPES) and str(item.__module__).partition(".")[0] == "numpy")
    )


@functools.cache
def _stand_in(item: Any) -> Any:
    if isinstance(item, types.ModuleType):
        return _Module(item)
    if isinstance(item, type):
        return _TypeStandIn(item.__name__, (), {"__wrapped__": item})

    @functools.wraps(item)
    def function(*args: Any, **kwargs: Any) -> Any:
        return dispatch.call(item, *args, **kwargs) if is_tracing() else item(*args, **kwargs)

    return function


_lock = threading.Lock()
_traces_using: collections.Counter[Any] = collections.Counter()


@contextlib.contextmanager
def standing_in(reach: Reach) -> Iterator[None]:
    """Put stand-ins in the variables within reach that hold NumPy or its functions."""
    with _lock:
        slots = [slot for slot in reach.variables() if is_from_numpy(slot.get())]
        for identity, get, put in slots:
            if not _traces_using[identity]:
                put(_stand_in(get()))
            _traces_using[identity] += 1
    try:
        yield
    finally:
        with _lock:
            for identity, get, put in slots:
                _traces_using[identity] -= 1
                if not _traces_using[identity]:
                    del _traces_using[identity]
                    put(get().__wrapped__ if is_from_numpy(get()) else get())
