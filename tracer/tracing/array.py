"""The array that a traced function sees in place of NumPy's."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tracer.errors import TraceError
from tracer.ir.tensors import DType, NDArray, Shape
from tracer.tracing import views
from tracer.tracing.frames import ESCAPED, Buffer, Value, current_frame
from tracer.tracing.views import View

# What the array stands for: an ndarray, an immutable NumPy scalar, or a Python number, which promotes weakly.
Kind = Literal["array", "scalar", "number"]

_METHODS_THAT_ARE_FUNCTIONS = {
    *("all", "any", "argmax", "argmin", "argpartition", "argsort", "choose", "cumprod", "cumsum"),
    *("diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted"),
    *("squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
}


class TracedArray(NDArrayOperatorsMixin):
    """Behaves as an `np.ndarray` or a scalar does, views and writes included, and emits StableHLO as it is used."""

    __slots__ = ("_last_read", "buffer", "kind", "region", "writeable")
    __hash__ = None  # type: ignore[assignment]

    # Set by `tracer.arrays`, which implements NumPy's functions on top of this class.
    call: Callable[..., Any]
    call_ufunc: Callable[..., Any]

    def __init__(self, buffer: Buffer, view: View | None = None, kind: Kind = "array", writeable: bool = True) -> None:
        self.buffer = buffer
        self.region = view  # None for the whole buffer
        self.kind = kind
        self.writeable = writeable
        self._last_read: tuple[Value, Value] | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` also accepts, so that a function's tests of types go as they do in a plain call."""
        if self.kind == "number":
            return type(self.dtype.type(0).item())
        return np.ndarray if self.kind == "array" else self.dtype.type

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
            raise TraceError(f"a traced value cannot become {use}: it is only known at run time. {_REMEDIES[use]}")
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

    def __index__(self) -> int:
        return operator.index(self.known("a Python integer"))

    def __int__(self) -> int:
        return int(self.known("a Python integer"))

    def __float__(self) -> float:
        return float(self.known("a Python number"))

    def __complex__(self) -> complex:
        return complex(self.known("a Python number"))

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

    def __setitem__(self, index: Any, value: Any) -> None:
        TracedArray.call(operator.setitem, self, index, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, item: Any) -> bool:
        return bool(np.any(self == item))

    def __round__(self, digits: int | None = None) -> Any:
        return np.rint(self).astype(int) if digits is None else np.round(self, digits)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS_THAT_ARE_FUNCTIONS:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'TracedArray' object has no attribute '{name}'")
        if self.buffer.known is None:
            raise _NoAttribute(f"ndarray.{name} is not supported on traced arrays")
        return getattr(self.known(), name)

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

    def conjugate(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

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

    def clip(self, min: Any = None, max: Any = None, **options: Any) -> Any:
        return np.clip(self, min, max, **options)

    def fill(self, value: Any) -> None:
        self[...] = value

    def put(self, indices: Any, values: Any, mode: Any = "raise") -> None:
        TracedArray.call(np.put, self, indices, values, mode)

    def sort(self, *args: Any, **options: Any) -> None:
        self[...] = np.sort(self, *args, **options)

    def item(self, *index: Any) -> Any:
        return TracedArray.call(np.ndarray.item, self, *index)

    def tolist(self) -> Any:
        if self.buffer.known is not None:
            return self.known().tolist()
        return [row.tolist() for row in self] if self.shape else self.item()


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


class _NoAttribute(TraceError, AttributeError):
    pass


_REMEDIES = {
    "a NumPy array": "For np.float64(x), write x.astype(np.float64). To index a plain array with it, or write it to "
    "one, make that tracer.asarray(array) or pass it as an argument. Compiled code such as SciPy's cannot be traced, "
    "and JAX's needs tracer.jax_call",
    "an array of another dtype": "Use .astype, .real or .imag",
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
