"""Reading the state of an object, whichever language its class is written in."""

import array
import collections
import copyreg
import ctypes
import enum
import functools
import gc
import inspect
import io
import operator
import pickle
import struct
import threading
import types
import weakref
from typing import Any

import numpy as np

from tracer.captures.origins import is_users
from tracer.tracing.array import TracedArray

MISSING = object()

COLLECTIONS = (list, tuple, dict, set, frozenset, collections.deque)
# These hold other objects, and never come to hold different ones.
HOLDERS: tuple[type, ...] = (
    *(types.MethodType, functools.partial, property, staticmethod, classmethod, slice, types.MappingProxyType),
    *(operator.itemgetter, operator.attrgetter, operator.methodcaller),
    *(type({}.keys()), type({}.values()), type({}.items())),
)
# All that these have beside their attributes is fixed, or is read in some other way.
_UNDERSTOOD = (
    *(*COLLECTIONS, *HOLDERS, int, float, complex, str, bytes, enum.Enum),
    *(np.ndarray, array.array, bytearray, types.SimpleNamespace, weakref.ref),
)
# Modules and classes whose instances never change, or else serve only to report progress and to schedule work.
_INERT = """
    datetime decimal.Decimal fractions pathlib re.Pattern re.Match _struct zoneinfo typing _abc builtins.code
    builtins.ellipsis builtins.NotImplementedType builtins.object types.GenericAlias types.UnionType numpy.dtypes
    builtins.PyCapsule numpy.finfo numpy.iinfo sympy.core sympy.functions builtins.SuperLU
    scipy.sparse.linalg._dsolve._superlu
    logging loguru tqdm rich wandb matplotlib IPython ipykernel _pytest _io _csv tempfile
    _thread.lock _thread.RLock threading.Thread threading.Condition threading.Semaphore threading.BoundedSemaphore
    asyncio concurrent multiprocessing.pool multiprocessing.synchronize
"""
_INERT_PREFIXES = tuple(f"{name}." for name in _INERT.split())
# Objects from these modules stand for data that is kept elsewhere, whatever they may pickle.
_HANDLES = ("h5py.", "shelve.", "dbm.", "multiprocessing.managers.")
_C_DATA = (ctypes._SimpleCData, ctypes.Array, ctypes.Structure)
_POINTER = struct.calcsize("P")


def is_inert(cls: type) -> bool:
    is_number = issubclass(cls, np.number | np.bool_ | np.datetime64)
    return is_number or (f"{cls.__module__}.{cls.__name__}.".startswith(_INERT_PREFIXES) and not _is_shadow(cls))


def is_handle(cls: type) -> bool:
    return f"{cls.__module__}.".startswith(_HANDLES)


def _is_shadow(cls: type) -> bool:
    """Whether the class is the user's, in a module that is only named like a library."""
    return cls.__module__ != "builtins" and is_users(cls)


def instance_dict(item: Any) -> dict[str, Any]:
    if type(item).__dictoffset__:
        return object.__getattribute__(item, "__dict__")  # type: ignore[no-any-return]
    return vars(item) if issubclass(type(item), threading.local) else {}


def views_of(container: Any) -> tuple[Any, ...]:
    """Live sequences of all that a collection holds. Those of a dict pass by any methods of its subclass."""
    if not isinstance(container, dict):
        return (container,)
    base: Any = collections.OrderedDict if isinstance(container, collections.OrderedDict) else dict
    return base.keys(container), dict.values(container)


def is_compiled_code(item: Any) -> bool:
    """Whether an object can be called, and has no other methods."""
    members = vars(type(item)).items()
    return callable(item) and not any(callable(member) and name[0] != "_" for name, member in members)


def _declared_slots(cls: type) -> list[str]:
    return copyreg._slotnames(cls)  # type: ignore[attr-defined, no-any-return]


def slot_names(cls: type) -> list[str]:
    """Without those that a subclass has hidden, as behind a property."""
    return [name for name in _declared_slots(cls) if isinstance(_member(cls, name), types.MemberDescriptorType)]


def _member(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def holds_attribute(item: Any, name: str) -> bool:
    """Whether the attribute is stored in the object, so that reading it runs no code."""
    cls = type(item)
    if issubclass(cls, type) or isinstance(cls.__getattribute__, types.FunctionType):
        return False
    return name in (slot_names(cls) if inspect.isdatadescriptor(_member(cls, name)) else instance_dict(item))


@functools.lru_cache(1024)
def _cached_properties(cls: Any) -> frozenset[str]:
    members = (pair for base in cls.__mro__[:-1] for pair in vars(base).items())
    return frozenset(name for name, member in members if type(member) is functools.cached_property)


def cached_properties(item: Any) -> frozenset[str]:
    cls: Any = type(item)
    return _cached_properties(cls)


def has_native_state(cls: type) -> bool:
    """Whether an instance is larger than its attributes need, as those of classes in C, C++ or Rust are."""
    pointers = len(_declared_slots(cls)) + (cls.__dictoffset__ > 0) + (cls.__weakrefoffset__ > 0)
    is_larger = cls.__basicsize__ > object.__basicsize__ + pointers * _POINTER
    return is_larger and not issubclass(cls, (*_UNDERSTOOD, threading.local))


def memoised(function: Any) -> list[Any]:
    """The keys and results that a `functools.lru_cache` holds, which only the garbage collector is shown."""
    held = [item for item in gc.get_referents(function) if item is not vars(function)]
    table = next(item for item in reversed(held) if type(item) is dict)
    return [*(item for item in held if item is not table), *table.values()]


class _Pickled(pickle.Pickler):
    """The state of an object as its class would pickle it. Code and traced arrays stand for themselves."""

    def __init__(self, item: Any, code: list[Any]) -> None:
        super().__init__(file := io.BytesIO())
        self.code = code
        self.dump(item)
        self.pickled = file.getvalue()

    def reducer_override(self, item: Any) -> Any:
        if item is not int and issubclass(type(item), (type, types.FunctionType, types.ModuleType, TracedArray)):
            self.code.append(item)
            return int, (id(item),)
        return NotImplemented


def native_state(item: Any, code: list[Any] | None = None) -> bytes | None:
    """None if the object does not show its state. The functions and classes that it holds are added to `code`."""
    try:
        return _Pickled(item, [] if code is None else code).pickled
    except Exception:  # each class refuses in a way of its own
        return bytes(item) if isinstance(item, _C_DATA) else None
