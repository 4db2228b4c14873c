"""Making, copying and converting arrays."""

import functools
import operator
from typing import Any

import numpy as np

from tracer.arrays import dispatch, overflow
from tracer.arrays.dispatch import FUNCTIONS, implements
from tracer.ir.tensors import DType, Shape
from tracer.tracing import layouts, operands, ops
from tracer.tracing.array import TracedArray, is_python_number, is_traced, wrap
from tracer.tracing.frames import Value, is_tracing


def asarray(contents: Any, dtype: Any = None) -> Any:
    """`np.asarray`, but in a trace it gives a traced array, which takes traced writes and indices.

    A NumPy array is copied for that. `contents` may be a nested list with traced values in it.
    """
    if not is_tracing():
        return np.asarray(contents, dtype)
    return array(contents, dtype, copy=None)


def unfolded(contents: Any) -> Any:
    """`asarray`, as a value that XLA will not treat as a constant.

    XLA works out whatever follows from constants while it compiles, slowly, and keeps the result however large.
    """
    if not is_tracing():
        return np.asarray(contents)
    value = operands.value_of(operands.operand(contents))
    return wrap(ops.emit("stablehlo.optimization_barrier", [value], value.shape, value.dtype))


@implements(np.ndarray.astype, np.astype)
def astype(a: TracedArray, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True) -> Any:
    dtype = np.dtype(dtype)
    if not np.can_cast(a.dtype, dtype, casting):
        raise TypeError(f"Cannot cast array data from {a.dtype!r} to {dtype!r} according to the rule '{casting}'")
    if not copy and dtype == a.dtype and a.kind != "number" and _is_in_order(a, order.upper()):
        return a
    operands.warn_if_imaginary_part_is_lost(a, dtype)
    value = ops.convert(a.read(), dtype)
    return layouts.laid_out(value, layouts.copy_layout(a, order)) if a.kind == "array" else wrap(value)


def _is_in_order(a: TracedArray, order: str) -> bool:
    if order == "K":
        return True
    view = a.geometry()
    is_c, is_f = view.ghost.flags.c_contiguous, view.ghost.flags.f_contiguous
    return (not view.part or a.size <= 1) and {"C": is_c, "F": is_f, "A": is_c or is_f}.get(order, False)


@implements(np.array)
def array(object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0) -> Any:
    if dtype is not None:
        overflow.check_array(object, np.dtype(dtype))
    a = operands.traced(object)
    a = a if a.kind == "array" else wrap(a.read(), "array")
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    is_any_order = not order or (order in "Aa" and not copy and dtype == a.dtype)
    result = astype(a, dtype, "K" if is_any_order else order, copy=bool(copy))
    return result[(None,) * (ndmin - a.ndim)] if ndmin > a.ndim else result


@implements(np.asarray, np.asanyarray)
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Any:
    return array(a, dtype, copy=copy, order=order)


FUNCTIONS[np.ascontiguousarray] = lambda a, dtype=None: array(a, dtype, copy=None, order="C", ndmin=1)
FUNCTIONS[np.asfortranarray] = lambda a, dtype=None: array(a, dtype, copy=None, order="F", ndmin=1)
FUNCTIONS[np.copy] = lambda a, order="K": array(a, order=order)


@implements(np.ndarray.item)
def item(a: TracedArray, *index: Any) -> Any:
    if not index and a.size != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    element = a[index] if len(index) > 1 else np.ravel(a)[index or 0]
    return wrap(ops.convert(element.read(), np.asarray(a.dtype.type(0).item()).dtype), "number")


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    return _filled(shape, fill_value, operands.traced(fill_value).dtype if dtype is None else dtype, None, order)


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", subok: bool = True, shape: Any = None
) -> Any:
    a = operands.operand(a)
    dtype = operands.dtype_of(a) if dtype is None else dtype
    return _filled(operands.shape_of(a) if shape is None else shape, fill_value, dtype, a, order)


def _filled(shape: Any, fill_value: Any, dtype: Any, model: Any, order: str) -> Any:
    shape = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    layout = layouts.copy_layout(model, order) if np.ndim(model) == len(shape) else None
    value = _cast(fill_value, np.dtype(dtype), shape)
    return layouts.laid_out(value, layouts.fortran(len(shape)) if order == "F" else layout)


def _cast(item: Any, dtype: DType, shape: Shape) -> Value:
    """What `np.copyto` writes. Unlike an assignment, it casts any Python float to an integer."""
    overflow.check_operand(item, dtype)
    return operands.assignable(np.float64(item) if type(item) is float else item, dtype, shape)


def _like(fill_value: int, a: Any, *args: Any, **kwargs: Any) -> Any:
    return full_like(a, fill_value, *args, **kwargs)


FUNCTIONS.update({np.zeros_like: functools.partial(_like, 0), np.empty_like: functools.partial(_like, 0)})
FUNCTIONS[np.ones_like] = functools.partial(_like, 1)


@implements(np.linspace)
def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None
) -> Any:
    start, stop = operands.operand(start), operands.operand(stop)
    real = operands.promoted(start, stop, 1.0)
    start, stop = (operands.traced(end).astype(real) for end in (start, stop))
    step = (stop - start) / max(num - endpoint, 1)
    offsets = np.multiply.outer(np.arange(num, dtype=real), step)
    # The choice keeps XLA from fusing the product into the sum, by which the middle of -1 to 1 would miss 0.
    points = np.where(np.isnan(offsets), step * offsets, offsets) + start
    if endpoint and num > 1:
        points[-1] = stop
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)
    return (points, step) if retstep else points


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        raise dispatch.unsupported(np.nonzero)
    items = [operands.operand(item) for item in (condition, *choices)]
    shape, dtype = np.broadcast_shapes(*map(operands.shape_of, items)), operands.promoted(*items[1:])
    for item in items[1:] if overflow.IS_CHECKED_BY_WHERE else ():
        overflow.check_operand(item, dtype)
    items[1:] = (np.where(True, item, dtype.type(0)) if type(item) is int else item for item in items[1:])
    values = [operands.value_of(item, wanted, shape) for item, wanted in zip(items, (ops.BOOL, dtype, dtype))]
    return layouts.laid_out(ops.select(*values), layouts.result_layout(items, len(shape)))


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    a = operands.traced(a)
    if a.dtype.kind in "iu":  # a bound may be more than the dtype holds
        low, high = _held(low, np.maximum, np.iinfo(a.dtype).min), _held(high, np.minimum, np.iinfo(a.dtype).max)
    if low is None and high is None:
        return np.positive(a)
    dtype = operands.promoted(np.empty(0, a.dtype), *(operands.operand(end) for end in (low, high) if end is not None))
    a = a if low is None else np.maximum(a, low, dtype=dtype)
    return a if high is None else np.minimum(a, high, dtype=dtype)


def _held(bound: Any, ufunc: np.ufunc, limit: int) -> Any:
    """A bound of `clip`, brought within the limit if it is a Python int. None if it is known to have no effect."""
    if not overflow.is_python_int(bound):
        return bound
    if not is_traced(bound):
        return None if ufunc(bound, limit, dtype=object) == limit else bound
    return ufunc(bound, min(limit, np.iinfo(bound.dtype).max)).item()


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    src, dst = operands.operand(src), operands.destination(dst)
    given = operands.promoted(src, dst) if is_python_number(src) else operands.dtype_of(src)
    if not np.can_cast(given, dst.dtype, casting):
        raise TypeError(f"Cannot cast array data from {operands.dtype_of(src)} to {dst.dtype} by the rule '{casting}'")
    new = wrap(_cast(src, dst.dtype, dst.shape))
    dst[...] = new if where is True else np.where(where, new, dst)
