"""Reading and writing through indices."""

import math
import operator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.array_utils import normalize_axis_index

from tracer.arrays import indices, masks, overflow
from tracer.arrays.dispatch import implements
from tracer.arrays.indices import Located
from tracer.arrays.ufuncs import METHODS, OPS, in_jax, mark_as_selection
from tracer.errors import TraceError
from tracer.ir.tensors import DType, Shape
from tracer.tracing import foreign, layouts, operands, ops, views
from tracer.tracing.array import TracedArray, is_python_number, is_traced, wrap
from tracer.tracing.frames import Value


def _locate(array: TracedArray, index: Any) -> Located:
    items = index if type(index) is tuple else (index,)
    if array.kind == "array" and all(map(_is_plain_and_basic, items)):  # the common case needs none of the rules
        view = array.geometry().indexed(items)
        return Located(TracedArray(array.buffer, view, "array", array.writeable), [], 0, not view.ghost.ndim)
    if operands.holds_traced(index):
        array.buffer.make_traced()  # or a view at a traced offset could not be read
    return indices.locate(array, index)


def _is_plain_and_basic(item: Any) -> bool:
    return type(item) is int or (type(item) is slice and not operands.holds_traced(item))


@implements(operator.getitem)
def getitem(array: TracedArray, index: Any) -> Any:
    is_whole_vector = array.region is None and array.ndim == 1 and array.buffer.strides is None
    if is_whole_vector and type(index) is int and 0 <= index < len(array):  # as the angles of a long circuit are read
        return wrap(views.element(array.read(), index))
    located = _locate(array, index)
    if located.arrays and located.has_traced_mask:
        return masks.select(located)
    if located.arrays:
        value = ops.gather(located.flattened(), operands.value_of(located.positions()), located.axis)
        if any(getattr(item, "dtype", None) == ops.BOOL for item in (index if type(index) is tuple else (index,))):
            mark_as_selection(value)
        return layouts.laid_out(value, located.layout())
    return wrap(located.view.read()) if located.is_element else located.view


@implements(operator.setitem)
def setitem(array: TracedArray, index: Any, new: Any) -> None:
    located = _locate(operands.destination(array), index)
    view = located.view
    (overflow.check_array if located.arrays else overflow.check_element)(new, view.dtype)
    if located.has_traced_mask:
        masks.assign(located, new)
    elif located.arrays:
        # NumPy finds a mistake in the new values before one in the indices.
        new = np.array(new, view.dtype) if type(new) is complex else new
        contents, update = located.flattened(), operands.assignable(new, view.dtype, located.picked_shape())
        positions = _without_overwritten(located.positions(), contents.shape[located.axis])
        located.write_flattened(ops.scatter(contents, positions, update, located.axis))
    elif located.is_element and np.ndim(new):
        raise (TypeError if view.dtype.kind == "c" else ValueError)("setting an array element with a sequence.")
    elif not _is_same_view(view, new):  # as at the end of `a[1:] += 1`
        view.write(operands.assignable(new, view.dtype, view.shape))


def _is_same_view(view: TracedArray, other: Any) -> bool:
    if not (isinstance(other, TracedArray) and other.buffer is view.buffer and view.writeable):
        return False
    first, second = view.geometry(), other.geometry()
    return first[1:] == second[1:] and view.shape == other.shape and first.ghost.strides == second.ghost.strides


def _without_overwritten(positions: Any, size: int) -> Value:
    """Of the writes to one position NumPy keeps the last, and XLA any. The others are sent out of range."""
    turns = np.arange(positions.size).reshape(positions.shape)
    if is_traced(positions):
        latest = ops.constant(-1, ops.INDEX, (size,))
        latest = ops.scatter(latest, positions.read(), ops.constant(turns), 0, "stablehlo.maximum")
        winners = wrap(ops.gather(latest, positions.read()))
    else:
        _, from_end, inverse = np.unique(positions.ravel()[::-1], return_index=True, return_inverse=True)
        winners = (positions.size - 1 - from_end)[inverse][::-1].reshape(positions.shape)
    return operands.value_of(np.where(winners == turns, positions, size + turns))


def _at(ufunc: np.ufunc, array: Any, index: Any, *others: Any) -> None:
    located = _locate(operands.destination(array), index)
    view = located.view
    if others and view.dtype.kind in "iu" and overflow.is_python_int(others[0]):
        if overflow.IS_CHECKED_BY_AT:
            overflow.check_operand(others[0], view.dtype)
        others = (operands.strongly_typed(others[0]),) if view.dtype != np.uint64 else others
    if not located.arrays or located.has_traced_mask:
        result = ufunc(array[index], *others)
        array[index] = result.astype(view.dtype) if located.is_element else result
        return
    if ufunc not in (np.add, np.subtract, np.multiply, np.maximum, np.minimum):
        raise TraceError(f"numpy.{ufunc.__name__}.at is not supported on traced arrays")
    other, positions = operands.operand(*others), located.positions()
    dtype = ufunc.resolve_dtypes((view.dtype, operands.dtype_of(other), None))[0]
    # Where it matters that each result is cast back, the updates are made in turn.
    is_narrowed = dtype.kind != view.dtype.kind or (dtype != view.dtype and ufunc in (np.maximum, np.minimum))
    update = operands.assignable(other, dtype, located.picked_shape())
    inputs = located.flattened(), operands.value_of(positions), update
    if is_narrowed or (ufunc, dtype.kind) not in OPS:
        arguments = [in_jax(ufunc, dtype), located.axis, *map(wrap, inputs)]
        located.write_flattened(foreign.call_jax(_in_turn, "update_at", arguments, {}, key=_in_turn).read())
        return
    if ufunc is np.subtract:
        ufunc, update = np.add, ops.elementwise("stablehlo.negate", [update])
    located.write_flattened(
        ops.scatter(*inputs[:2], ops.convert(update, view.dtype), located.axis, OPS[ufunc, dtype.kind])
    )


def _in_turn(combine: Any, axis: int, contents: Any, positions: Any, updates: Any) -> Any:
    def step(rows: Any, pair: Any) -> Any:
        position, update = pair
        row = combine(rows[position].astype(update.dtype), update)
        row = row.astype(np.int64) if row.dtype.kind == "f" and rows.dtype.kind in "iu" else row  # so that it wraps
        return rows.at[position].set(row.astype(rows.dtype)), None

    updates = updates.reshape(*contents.shape[:axis], positions.size, *contents.shape[axis + 1 :])
    rows = lax.scan(step, jnp.moveaxis(contents, axis, 0), (positions.ravel(), jnp.moveaxis(updates, axis, 0)))[0]
    return jnp.moveaxis(rows, 0, axis)


METHODS["at"] = _at


def added_at(array: Any, indices: Any, updates: Any) -> Any:
    """A copy of a vector after `np.add.at`, with no run-time check. The indices must be from 0 to its last."""
    vector, places, changes = map(operands.value_of, (array, indices, updates))
    return wrap(ops.scatter(vector, places, changes, 0, "stablehlo.add"))


def _as_positions(indices: Any) -> Any:
    """For `take` and `put`, booleans are 0 and 1."""
    indices = operands.operand(indices)
    return indices.astype(np.int64) if hasattr(indices, "dtype") and indices.dtype.kind in "biu" else indices


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Any:
    a = np.ravel(operands.traced(a)) if axis is None else operands.traced(a)
    axis, indices = normalize_axis_index(axis or 0, a.ndim), _as_positions(indices)
    if not a.shape[axis] and np.size(indices) and math.prod(a.shape[:axis] + a.shape[axis + 1 :]):
        raise IndexError("cannot do a non-empty take from an empty axis")
    if mode == "clip":  # which is what XLA does anyway
        return wrap(ops.gather(a.read(), operands.value_of(indices), axis))
    result = a[(slice(None),) * axis + (indices % a.shape[axis] if mode == "wrap" else indices,)]
    return result.copy()


def _along_axis(shape: Shape, indices: Any, axis: int) -> tuple[Any, ...]:
    if np.ndim(indices) != len(shape):
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    axis = normalize_axis_index(axis, len(shape))
    return tuple(indices if i == axis else grid for i, grid in enumerate(np.indices(shape, sparse=True)))


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    arr = np.ravel(operands.traced(arr)) if axis is None else operands.traced(arr)
    return arr[_along_axis(arr.shape, indices, axis or 0)]


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    operands.destination(arr)[_along_axis(arr.shape, indices, axis)] = values


def _cycled(values: Any, dtype: DType, shape: Shape) -> Any:
    """Repeated to fill the shape, for an array of this dtype."""
    overflow.check_array(values, dtype)
    if is_python_number(values):
        return values
    values = np.ravel(operands.operand(values))
    return values[np.arange(math.prod(shape)).reshape(shape) % values.size]


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    flat, ind = operands.destination(a).flatten(), np.ravel(_as_positions(ind))
    if ind.size and not flat.size:
        raise IndexError("cannot replace elements of an empty array")
    if mode != "raise":
        ind = ind % flat.size if mode == "wrap" else np.clip(ind, 0, flat.size - 1)
    if np.size(v):
        flat[ind] = _cycled(v, a.dtype, ind.shape)
    a[...] = flat.reshape(a.shape)


@implements(np.putmask)
def putmask(a: Any, mask: Any, values: Any) -> None:
    if isinstance(values, np.ndarray) and not np.can_cast(values.dtype, a.dtype):
        raise TypeError(f"Cannot cast array data from {values.dtype!r} to {a.dtype!r} according to the rule 'safe'")
    if np.size(values):
        np.copyto(a, _cycled(values, a.dtype, a.shape), "unsafe", where=np.reshape(mask, a.shape))


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    count = min(a.shape)
    if a.ndim < 2 or (a.ndim > 2 and count != max(a.shape)):
        raise ValueError("the array must have two dimensions, or more of equal length")
    if np.size(val):
        operands.destination(a)[(np.arange(count),) * a.ndim] = _cycled(val, a.dtype, (count,))
