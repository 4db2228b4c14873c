"""The array that a traced function sees in place of NumPy's."""

from __future__ import annotations

import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tracer.errors import TraceError, is_built_on_tracer
from tracer.ir.tensors import DType, NDArray, Shape
from tracer.tracing import views
from tracer.tracing.frames import ESCAPED, Buffer, Value, current_frame, is_tracing
from tracer.tracing.probes import is_probing
from tracer.tracing.views import View

# What the array stands for: an ndarray, an immutable NumPy scalar, or a Python number, which promotes weakly.
Kind = Literal["array", "scalar", "number"]

_METHODS_THAT_ARE_FUNCTIONS = {
    *("all", "any", "argmax", "argmin", "argpartition", "argsort", "compress", "cumprod", "cumsum"),
    *("diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted"),
    *("squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
}


class TracedArray(NDArrayOperatorsMixin):
    """Behaves as an `np.ndarray` or a scalar does, views and writes included, and emits StableHLO as it is used.

    Each instance belongs to a subclass that answers questions about its type as the plain value would.
    """

    __slots__ = ("_last_read", "buffer", "kind", "region", "writeable")
    __hash__ = None  # type: ignore[assignment]
    __iter__: Any = None  # without this, Python would iterate over a scalar by indexing it

    # Set by `tracer.arrays`, which implements NumPy's functions on top of this class.
    call: Callable[..., Any]
    call_ufunc: Callable[..., Any]

    def __new__(cls, buffer: Buffer, view: View | None = None, kind: Kind = "array", writeable: bool = True) -> Any:
        return object.__new__(_Array if kind == "array" else _scalar_class(kind, buffer.dtype))

    def __init__(self, buffer: Buffer, view: View | None = None, kind: Kind = "array", writeable: bool = True) -> None:
        self.buffer = buffer
        self.region = view  # None for the whole buffer
        self.kind = kind
        self.writeable = writeable
        self._last_read: tuple[Value, Value] | None = None

    @property
    def shape(self) -> Shape:
        return self.buffer.shape if self.region is None else self.region.ghost.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self.region, self._last_read = self.viewed(lambda ghost: ghost.reshape(shape, copy=False)).region, None

    @property
    def dtype(self) -> DType:
        return np.finfo(self.buffer.dtype).dtype if self.region and self.region.part else self.buffer.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def read(self) -> Value:
        """The contents as they are now."""
        buffer = self.buffer
        if buffer.known is not None:
            known = self.known()
            return current_frame().constant(known, known.shape)
        contents = buffer.read()
        if self.region is None:
            return contents
        if self._last_read is None or self._last_read[0] is not contents:
            self._last_read = contents, views.read(self.buffer, self.region)
        return self._last_read[1]

    def write(self, value: Value) -> None:
        if not self.writeable:
            raise ValueError("assignment destination is read-only")
        if self.region is None:
            self.buffer.write(value)
        elif self.size:
            self.buffer.make_traced()
            views.write(self.buffer, self.region, value)

    def geometry(self) -> View:
        return self.region or views.whole(self.buffer)

    def viewed(self, arrange: Callable[[NDArray], NDArray]) -> TracedArray:
        """The view that `arrange` makes of an ndarray."""
        view = self.geometry()
        ghost = arrange(view.ghost)
        buffer = self.buffer if self.kind == "array" else Buffer(current_frame(), self.buffer.read())
        return TracedArray(buffer, view.rearranged(ghost), "array", self.writeable and ghost.flags.writeable)

    def known(self, use: str = "a NumPy array") -> NDArray:
        """The elements themselves, if nothing traced went into them."""
        memory, view = self.buffer.known, self.region
        if memory is None:
            if not self.buffer.frame.is_open:
                raise TraceError(ESCAPED)
            message = f"a traced value cannot become {use}: it is only known at run time. {_REMEDIES[use]}"
            raise TraceError(message) if is_tracing() else self.buffer.frame.program.refusal(message)
        if view is not None:
            strides = [stride * memory.itemsize for stride in view.ghost.strides]
            offset = view.offset * memory.itemsize if view.ghost.size else 0
            memory = np.ndarray(view.ghost.shape, memory.dtype, memory, offset, strides)
            memory = getattr(memory, view.part) if view.part else memory
            memory.flags.writeable = self.writeable
        return memory

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(self.known(), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.known("a Python condition"))

    def __repr__(self) -> str:
        if self.buffer.known is not None:
            return repr(self.known())
        return f"TracedArray({self.dtype}[{', '.join(map(str, self.shape))}])"

    def __format__(self, spec: str) -> str:
        return repr(self) if self.buffer.known is None else format(self.known(), spec)

    def __reduce__(self) -> NoReturn:
        raise TraceError("a traced value cannot be pickled")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return TracedArray.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return TracedArray.call(function, *args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        return TracedArray.call(operator.getitem, self, index)

    def __getattr__(self, name: str) -> Any:
        plain, caller = self.__class__, sys._getframe(1)
        if name == "__array_struct__" and self.kind == "number":
            self.known()  # NumPy asks for this first, and without `__array__` it would make an array of objects
        if name == "__jax_array__":
            raise TraceError(_USE_JAX_CALL)
        if name in _METHODS_THAT_ARE_FUNCTIONS and (hasattr(plain, name) or not is_probing(caller)):
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if name.startswith("_") or not hasattr(plain, name):
            raise AttributeError(f"'{plain.__name__}' object has no attribute '{name}'")
        if self.buffer.known is not None:
            return getattr(self.known(), name)
        if is_built_on_tracer(caller.f_code.co_filename):
            raise AttributeError(name)

        def refuse(*args: Any, **kwargs: Any) -> NoReturn:
            raise TraceError(f"{plain.__name__}.{name} is not supported on traced arrays")

        return refuse if callable(getattr(plain, name)) else refuse()

    @property
    def T(self) -> Any:
        return np.transpose(self)

    @property
    def mT(self) -> Any:
        return np.matrix_transpose(self)

    @property
    def real(self) -> Any:
        return np.real(self)

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        return np.imag(self)

    @imag.setter
    def imag(self, value: Any) -> None:
        self.imag[...] = value

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def flat(self) -> Any:
        return _Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    def view(self, dtype: Any = None) -> Any:
        if dtype is None or np.dtype(dtype) == self.dtype:
            return self[...]
        return self.known("an array of another dtype").view(dtype)

    def conjugate(self, out: Any = None, /) -> Any:
        if out is None and self.dtype.kind != "c":
            return self
        result: Any = np.conjugate(self, out)
        return result.item() if self.kind == "number" else result

    conj = conjugate

    def flatten(self, order: Any = "C") -> Any:
        return np.ravel(self, order).copy()

    def copy(self, order: Any = "C") -> Any:
        return self.astype(self.dtype, order)

    def __copy__(self) -> Any:
        return self.copy("K") if self.kind == "array" else self

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        return TracedArray.call(np.ndarray.astype, self, dtype, *args, **options)

    def clip(self, min: Any = None, max: Any = None, *args: Any, **options: Any) -> Any:
        return np.clip(self, min, max, *args, **options)

    def choose(self, *choices: Any, **options: Any) -> Any:
        return np.choose(self, choices[0] if len(choices) == 1 else choices or options.pop("choices"), **options)

    def fill(self, value: Any) -> None:
        self[...] = value

    def put(self, indices: Any, values: Any, mode: Any = "raise") -> None:
        TracedArray.call(np.put, self, indices, values, mode)

    def sort(self, axis: int = -1, *args: Any, **options: Any) -> None:
        self[...] = np.sort(self, operator.index(axis), *args, **options)

    def partition(self, kth: Any, axis: int = -1, *args: Any, **options: Any) -> None:
        self[...] = np.partition(self, kth, operator.index(axis), *args, **options)

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """Unlike `np.resize`, this keeps the order in memory and fills up with zeros."""
        shape = tuple(
            map(operator.index, shape[0] if len(shape) == 1 and np.iterable(shape[0]) else shape or self.shape)
        )
        flags = self.geometry().ghost.flags
        if not (flags.c_contiguous or flags.f_contiguous):
            raise ValueError("resize only works on single-segment arrays")
        order: Any = "C" if flags.c_contiguous else "F"
        if math.prod(shape) != self.size:
            if self.size != math.prod(self.buffer.shape) or self.buffer.frame is not current_frame():
                raise TraceError("only an array that was made here, and is no view, can change its size: use np.resize")
            self.buffer.make_traced()
            kept = np.ravel(self, order)[: math.prod(shape)]
            padded: Any = np.pad(kept, (0, math.prod(shape) - kept.size))
            self.buffer, self.region = padded.buffer, None
        self.region = self.viewed(lambda ghost: ghost.reshape(shape, order=order, copy=False)).region
        self._last_read = None

    def item(self, *index: Any) -> Any:
        number = TracedArray.call(np.ndarray.item, self, *index)
        if is_traced(number) and self.dtype.kind in "iu" and self.dtype != np.int64:
            number.buffer.range = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        return number

    def tolist(self) -> Any:
        if self.buffer.known is not None:
            return self.known().tolist()
        return [self[i].tolist() for i in range(self.shape[0])] if self.shape else self.item()


class _Protocols:
    """The special methods that only some plain types have. Python looks for them in the class."""

    def __len__(self: Any) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]  # type: ignore[no-any-return]

    def __iter__(self: Any) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self: Any, item: Any) -> bool:
        return bool(np.any(self == item))

    def __setitem__(self, index: Any, value: Any) -> None:
        TracedArray.call(operator.setitem, self, index, value)

    def __hash__(self: Any) -> int:
        return hash(self.known("a key of a dict or set")[()])

    def __index__(self: Any) -> int:
        return operator.index(self.known("a Python integer"))

    def __int__(self: Any) -> int:
        return int(self.known("a Python integer"))

    def __float__(self: Any) -> float:
        return float(self.known("a Python number"))

    def __complex__(self: Any) -> complex:
        return complex(self.known("a Python number"))

    def __round__(self, digits: int | None = None) -> Any:
        return TracedArray.call(round, self, digits)

    def __floor__(self) -> Any:
        return TracedArray.call(math.floor, self)

    def __ceil__(self) -> Any:
        return TracedArray.call(math.ceil, self)

    def __trunc__(self) -> Any:
        return TracedArray.call(math.trunc, self)


def _imitation(plain: type, **more: Any) -> Any:
    """The subclass for a plain type. `isinstance` goes by `__class__` too, and so takes its instances for plain."""
    methods = {name: item for name, item in vars(_Protocols).items() if inspect.isfunction(item)}
    methods = {name: item for name, item in methods.items() if getattr(plain, name, None)}
    namespace = {"__slots__": (), "__module__": __name__, "__class__": property(lambda _: plain), **methods, **more}
    return type("TracedArray", (TracedArray,), namespace)


_Array = _imitation(np.ndarray)


@functools.cache
def _scalar_class(kind: Kind, dtype: DType) -> Any:
    """The tracer needs a scalar to have all that an array has. What the plain one lacks is hidden from `hasattr`."""
    plain = type(dtype.type(0).item()) if kind == "number" else dtype.type
    hidden = {name for name in dir(np.ndarray) if not hasattr(plain, name)} - {"__deepcopy__"}
    look_up = object.__getattribute__

    def get_attribute(self: TracedArray, name: str) -> Any:
        if name in hidden and is_probing(sys._getframe(1)):
            raise AttributeError(name)
        return look_up(self, name)

    return _imitation(plain, __getattribute__=get_attribute)


class _Flat:
    """`ndarray.flat`."""

    def __init__(self, array: TracedArray) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return np.ravel(self._array)[index].copy()

    def __setitem__(self, index: Any, values: Any) -> None:
        values = [values] if isinstance(index, int | np.integer) else values  # so that it is refused if it is too large
        self._array.put(np.arange(len(self))[index] if isinstance(index, slice) else index, values)


_USE_JAX_CALL = (
    "JAX's functions do not take traced arrays. Use NumPy's, or write tracer.jax_call(jnp.sin, x) for jnp.sin(x)"
)
_REMEDIES = {
    "a NumPy array": "For np.float64(x), write x.astype(np.float64). To index a plain array with it, or write it to "
    "one, make that tracer.asarray(array) or pass it as an argument. Compiled code such as SciPy's cannot be traced, "
    "and JAX's needs tracer.jax_call",
    "an array of another dtype": "Use .astype, .real or .imag",
    "a key of a dict or set": "Index an array with it, or pass it as a Python int, which is not traced",
    "a Python condition": "In place of `if` or `while`, use np.where, tracer.cond or tracer.while_loop",
    "a Python integer": "Shapes, slices and `range` need Python ints, so pass such an argument as int(n). "
    "For a traced count use tracer.fori_loop",
    "a Python number": "Use .astype in place of float(), and close over a float that must stay plain. To write it "
    "to a plain array, make that tracer.asarray(array) or pass it as an argument",
}


def is_python_number(item: Any) -> bool:
    return type(item) in (bool, int, float, complex) or (isinstance(item, TracedArray) and item.kind == "number")


def is_traced(item: Any) -> bool:
    """Whether `item` is an array or a number that is only known at run time."""
    return isinstance(item, TracedArray) and item.buffer.known is None


def wrap(value: Value, kind: Kind | None = None) -> Any:
    """A new array that holds `value`. As in NumPy's results, no axes make a scalar.

    It is typed as Any, since NumPy's annotations do not know that its functions take traced arrays.
    """
    return TracedArray(Buffer(current_frame(), value), None, kind or ("array" if value.shape else "scalar"))
