"""Making `np.zeros(n)`, `math.sin(x)` and `max(x, y)` work with traced values, for which there is no protocol.

During a trace, the variables through which the user's functions reach these hold stand-ins. NumPy's own
functions are untouched, so libraries never see them. On a thread that is not tracing, a stand-in acts as its original.
"""

import builtins
import collections
import contextlib
import functools
import operator
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tracer.arrays import dispatch, python_math
from tracer.captures.objects import MISSING
from tracer.captures.randomness import ENTROPY_SOURCES, RANDOM_NUMBERS
from tracer.captures.reach import Reach
from tracer.captures.slots import member, variables
from tracer.errors import TraceError
from tracer.tracing.array import is_python_number, is_traced
from tracer.tracing.frames import is_tracing

_MODULES = {"numpy", "numpy.linalg", "numpy.fft", "numpy.random", "math"}
_FUNCTION_TYPES = (types.FunctionType, types.BuiltinFunctionType, type(np.sum))


class _Module(types.ModuleType):
    def __init__(self, module: types.ModuleType) -> None:
        super().__init__(module.__name__)
        self.__wrapped__ = module

    def __getattr__(self, name: str) -> Any:
        item = getattr(self.__wrapped__, name)
        if isinstance(item, np.ufunc):
            setattr(self, name, item)  # it has no stand-in, so later lookups need not come here
        if not is_tracing():
            return item
        if isinstance(getattr(item, "__self__", None), np.random.RandomState):
            raise TraceError(RANDOM_NUMBERS)
        if any(item is indexed for indexed in (np.mgrid, np.ogrid, np.r_, np.c_)):
            return _Grid(item)
        return _stand_in(item) if _has_stand_in(item) else item


class _Grid:
    def __init__(self, grid: Any) -> None:
        self._grid = grid

    def __getitem__(self, key: Any) -> Any:
        return dispatch.call(type(self._grid).__getitem__, self._grid, key)


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    @functools.wraps(builtin)
    def choose(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not is_tracing():
            return builtin(*args, **kwargs)
        items = list(args[0]) if len(args) == 1 else args
        if not any(map(is_traced, items)) or any(map(np.ndim, items)):
            return builtin(items)
        best: Any = items[0]
        for item in items[1:]:
            best = np.where(beats(item, best), item, best)[()]
        return best.item() if all(map(is_python_number, items)) else best

    return choose


_BUILTINS = {"max": _extreme(builtins.max, operator.gt), "min": _extreme(builtins.min, operator.lt)}
# By the ids of the stand-ins, which live for ever.
_originals: dict[int, Any] = {id(stand_in): MISSING for stand_in in _BUILTINS.values()}
_stand_ins: dict[Any, Any] = {getattr(owner, name): stand_in for owner, name, stand_in in ENTROPY_SOURCES}
_originals.update({id(stand_in): item for item, stand_in in _stand_ins.items()})
_ENTROPY_IDS = frozenset(map(id, _stand_ins))
_lock = threading.RLock()


def _has_stand_in(item: Any) -> bool:
    if isinstance(item, types.ModuleType):
        return item.__name__ in _MODULES
    if id(item) in _ENTROPY_IDS:
        return True
    if not isinstance(item, _FUNCTION_TYPES):
        return False
    module = str(item.__module__)  # which a wrapper of a NumPy function copies
    is_numpys = module.partition(".")[0] == "numpy" and vars(sys.modules[module]).get(item.__name__) is item
    return is_numpys or item in python_math.FUNCTIONS


def _stand_in(item: Any) -> Any:
    with _lock:  # a second stand-in for one item would die, and leave its id to some other object
        if item not in _stand_ins:
            _stand_ins[item] = _Module(item) if isinstance(item, types.ModuleType) else _function_stand_in(item)
            _originals[id(_stand_ins[item])] = item
        return _stand_ins[item]


def _function_stand_in(item: Any) -> Any:
    @functools.wraps(item)
    def function(*args: Any, **kwargs: Any) -> Any:
        if item not in python_math.FUNCTIONS:
            return dispatch.call(item, *args, **kwargs) if is_tracing() else item(*args, **kwargs)
        if not any(map(is_traced, args)):
            return item(*args, **kwargs)
        return python_math.call(item, *args)

    return function


_traces_using: collections.Counter[Any] = collections.Counter()


@contextlib.contextmanager
def standing_in(reach: Reach) -> Iterator[None]:
    """Put stand-ins in the variables within reach, and for the sources of entropy.

    The stand-in for a built-in function is a global that hides it.
    """
    slots = []
    with _lock:
        for slot in (*variables(reach), *(member(owner, name) for owner, name, _ in ENTROPY_SOURCES)):
            if (stand_in := _stand_in_for(slot.identity[1], slot.get())) is not None:
                slot.put(stand_in)
                slots.append(slot)
                _traces_using[slot.identity] += 1
    try:
        yield
    finally:
        with _lock:
            for identity, get, put in slots:
                _traces_using[identity] -= 1
                if not _traces_using[identity]:
                    del _traces_using[identity]
                    put(original_of(get()))


def _stand_in_for(name: str, item: Any) -> Any:
    item = original_of(item)
    return _BUILTINS.get(name) if item is MISSING else _stand_in(item) if _has_stand_in(item) else None


def original_of(item: Any) -> Any:
    """What a variable that holds `item` holds outside any trace."""
    return _originals.get(id(item), item)
