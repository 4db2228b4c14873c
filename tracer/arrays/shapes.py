"""Functions that view, reshape, split and join arrays."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tracer.arrays import creation, memory_order
from tracer.arrays.dispatch import FUNCTIONS, implements
from tracer.errors import TraceError
from tracer.tracing import layouts, operands, ops
from tracer.tracing.array import TracedArray, is_python_number, wrap

_VIEWS = (
    *(np.transpose, np.matrix_transpose, np.linalg.matrix_transpose, np.swapaxes, np.moveaxis, np.rollaxis),
    *(np.squeeze, np.expand_dims, np.flip, np.fliplr, np.flipud, np.rot90, np.diagonal, np.linalg.diagonal),
    *(np.broadcast_to, np.lib.stride_tricks.sliding_window_view),
)
_LISTS_OF_VIEWS = (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit, np.unstack)


def _view(function: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    a = operands.traced(a)
    if not a.shape and function in (np.transpose, np.squeeze, np.flip):
        return a
    return a.viewed(lambda ghost: function(ghost, *args, **kwargs))


def _views(function: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    a = operands.traced(a)
    a.region = a.geometry()  # the pieces must be views of the very ghost that `viewed` starts from
    pieces = function(a.region.ghost, *args, **kwargs)
    if function is np.unstack and a.ndim == 1:
        return tuple(a)
    return type(pieces)(a.viewed(lambda _, piece=piece: piece) for piece in pieces)


def _view_of_each(function: Any, *arrays: Any) -> Any:
    results = [_view(function, a) if operands.holds_traced(a) else function(a) for a in arrays]
    return results[0] if len(results) == 1 else tuple(results)


FUNCTIONS.update({function: functools.partial(_view, function) for function in _VIEWS})
FUNCTIONS.update({function: functools.partial(_views, function) for function in _LISTS_OF_VIEWS})
FUNCTIONS.update({f: functools.partial(_view_of_each, f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)})


def _on_stand_ins(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Answer a question about shapes and dtypes."""

    def stand_in(item: Any) -> Any:
        if not operands.holds_traced(item):
            return item
        item = operands.operand(item)
        return item.dtype.type(0).item() if item.kind == "number" else np.broadcast_to(item.dtype.type(0), item.shape)

    return function(*map(stand_in, args), **kwargs)


_QUESTIONS = (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj, np.can_cast, np.iterable)
_INDICES_FROM = (np.diag_indices_from, np.tril_indices_from, np.triu_indices_from)
FUNCTIONS.update({function: functools.partial(_on_stand_ins, function) for function in _QUESTIONS + _INDICES_FROM})


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    return isinstance(element, TracedArray) and element.kind != "array"


@implements(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(a if np.shape(a) == shape else np.broadcast_to(a, shape) for a in map(operands.operand, arrays))


@implements(np.reshape)
def reshape(a: Any, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Any:
    a = operands.traced(a)
    shape = tuple(map(operator.index, shape)) if np.iterable(shape) else operator.index(shape)
    if order == "A":
        order = "F" if layouts.copy_layout(a, "A") else "C"
    if not copy:
        try:
            return a.viewed(lambda ghost: ghost.reshape(shape, order=order, copy=False))
        except ValueError:
            if copy is False:
                raise
    return a.copy(order).viewed(lambda ghost: ghost.reshape(shape, order=order, copy=False))


@implements(np.ravel)
def ravel(a: Any, order: Any = "C") -> Any:
    a = operands.traced(a)
    layout = layouts.copy_layout(a, order)
    a = np.transpose(a, layout.order) if layout else a
    return reshape(a, -1, copy=layouts.layout_of(a) is not None or None)


def _part(which: str, val: Any) -> Any:
    val = operands.traced(val)
    if val.dtype.kind != "c":
        if which == "real":
            return val
        return TracedArray(wrap(ops.constant(0, val.dtype, val.shape)).buffer, None, val.kind, writeable=False)
    if val.kind != "array":
        return wrap(ops.part(val.read(), which), val.kind)
    return TracedArray(val.buffer, val.geometry()._replace(part=which), "array", val.writeable)


FUNCTIONS[np.real] = functools.partial(_part, "real")
FUNCTIONS[np.imag] = functools.partial(_part, "imag")


def _joined_dtype(arrays: list[Any], dtype: Any) -> Any:
    return np.result_type(*set(map(operands.dtype_of, arrays))) if dtype is None else np.dtype(dtype)


@implements(np.concatenate)
def concatenate(arrays: Any, axis: int | None = 0, *, dtype: Any = None) -> Any:
    arrays = list(map(operands.operand, arrays))
    if axis is None:  # Python's numbers may then be among them, and take the others' dtype
        common = operands.promoted(*arrays)
        arrays = [np.ravel(wrap(operands.assignable(a, common, ())) if is_python_number(a) else a) for a in arrays]
    shapes = [operands.shape_of(a) for a in arrays]
    if () in shapes:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis or 0, len(shapes[0]))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"cannot concatenate arrays of shapes {shapes} along axis {axis}")
    dtype = _joined_dtype(arrays, dtype)
    value = ops.concatenate([operands.value_of(a, dtype) for a in arrays], axis)
    return layouts.laid_out(value, layouts.result_layout(arrays, len(value.shape)))


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    arrays = [operands.operand(a) for a in arrays]
    if len({operands.shape_of(a) for a in arrays}) > 1 or not operands.shape_of(arrays[0]):
        normalize_axis_index(axis, np.ndim(arrays[0]) + 1)
        return wrap(operands.stack(arrays, _joined_dtype(arrays, dtype)))
    joined = concatenate([np.expand_dims(a, axis) for a in arrays], axis, dtype=dtype)
    return memory_order.as_numpys(joined, lambda *arrays: np.stack(arrays, axis), *arrays)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    arrays = [_view_of_each(np.atleast_1d, a) for a in tup]
    return concatenate(arrays, min(arrays[0].ndim - 1, 1), dtype=dtype)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return concatenate([_view_of_each(np.atleast_2d, a) for a in tup], 0, dtype=dtype)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return concatenate([_view_of_each(np.atleast_3d, a) for a in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return concatenate([np.reshape(a, (-1, 1)) if np.ndim(a) < 2 else a for a in map(operands.operand, tup)], 1)


@implements(type(np.r_).__getitem__)
def join_by_index(joiner: Any, key: Any) -> Any:
    """`np.r_[key]` and `np.c_[key]`."""
    parts = key if type(key) is tuple else (key,)
    if any(type(part) is str or (type(part) is slice and operands.holds_traced(part)) for part in parts):
        raise TraceError("beside traced values, np.r_ and np.c_ take no strings or traced ranges: use np.concatenate")
    items = [np.r_[part] if type(part) is slice else operands.operand(part) for part in parts]
    dtype = operands.promoted(*items)
    arrays = [creation.array(item, dtype) for item in items]
    if joiner is np.r_:
        return concatenate([_view_of_each(np.atleast_1d, a) for a in arrays])
    return concatenate([np.reshape(a, (-1, 1)) if a.ndim < 2 else a for a in arrays], -1)


@implements(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return concatenate([operands.operand(arr), operands.operand(values)], axis)


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    v = operands.traced(v)
    if v.ndim != 1:
        if v.ndim != 2:
            raise ValueError("Input must be 1- or 2-d.")
        return np.diagonal(v, k)
    size = len(v) + abs(k)
    before = k if k >= 0 else -k * size
    after = size * size - before - max((len(v) - 1) * (size + 1) + 1, 0)
    return wrap(ops.reshape(ops.pad(v.read(), ops.constant(0, v.dtype), [before], [after], [size]), (size, size)))
