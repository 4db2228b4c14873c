"""The order of an array's axes in memory, which decides whether NumPy's reshape gives a view or a copy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tracer.ir.tensors import ELEMENT_TYPES, NDArray, Shape
from tracer.tracing import ops, views
from tracer.tracing.array import TracedArray, wrap
from tracer.tracing.frames import Buffer, Value, current_frame


class Layout(NamedTuple):
    order: Shape  # the axes, from the slowest to the fastest
    gaps: tuple[bool, ...] = ()  # in that order: whether an axis skips memory, if any does


def layout_of(array: NDArray | TracedArray) -> Layout | None:
    """None stands for C order without gaps."""
    if isinstance(array, TracedArray):
        if array.region is None:
            return None
        array = array.region.ghost
    if array.flags.c_contiguous:
        return None
    if array.flags.f_contiguous:
        return fortran(array.ndim)
    order = by_stride(array) if all(array.strides) else tuple(range(array.ndim))
    gaps, dense = [], array.itemsize
    for axis in reversed(order):
        gaps.append(array.shape[axis] > 1 and array.strides[axis] != dense)
        dense = array.strides[axis] * array.shape[axis] if array.shape[axis] > 1 else dense
    return Layout(order, tuple(reversed(gaps)) if any(gaps) else ())


def is_row_major(array: Any) -> bool:
    """Whether no axis is slower in memory than one before it."""
    if isinstance(array, TracedArray) and array.region is not None:
        array = array.region.ghost
    if type(array) is not np.ndarray or array.ndim < 2:
        return True
    strides = [abs(stride) for stride, size in zip(array.strides, array.shape) if size > 1 and stride]
    return strides == sorted(strides, reverse=True)


def fortran(ndim: int) -> Layout | None:
    return Layout(tuple(reversed(range(ndim)))) if ndim > 1 else None


def by_stride(array: NDArray) -> Shape:
    return tuple(sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])))


def result_layout(operands: Sequence[Any], ndim: int) -> Layout | None:
    """The layout that NumPy gives the result of an elementwise function."""
    if all(map(is_row_major, operands)):
        return None
    arrays: list[Any] = [
        item.geometry().ghost if isinstance(item, TracedArray) else np.asarray(item) for item in operands
    ]
    samples: list[Any] = [array[(*[slice(2)] * array.ndim, ...)] for array in arrays]
    dtypes: list[Any] = [None] * len(samples) + [np.uint8]
    allocated = np.nditer([*samples, None], ["zerosize_ok"], op_dtypes=dtypes)
    return layout_of(allocated.operands[-1]) if allocated.operands[-1].ndim == ndim else None


def copy_layout(array: Any, order: str | None) -> Layout | None:
    """The layout of `array.copy(order)`."""
    order = (order or "K").upper()
    layout = layout_of(array) if isinstance(array, np.ndarray | TracedArray) else None
    if order == "F" or (order == "A" and layout == fortran(np.ndim(array))):
        return fortran(np.ndim(array))
    return Layout(layout.order) if layout and order == "K" else None


def laid_out(value: Value, layout: Layout | None) -> Any:
    """A new array that holds `value`, with the given layout."""
    if layout is None:
        return wrap(value, "array")
    buffer = Buffer(current_frame(), ops.transpose(value, layout.order))
    if layout.gaps:
        strides, dense = [], 1
        for size, gap in zip(reversed(buffer.shape), reversed(layout.gaps)):
            strides.append(dense + gap if size > 1 else dense)
            dense = strides[-1] * size
        buffer.strides = tuple(reversed(strides))
    array = TracedArray(buffer).viewed(lambda ghost: ghost.transpose(np.argsort(layout.order).tolist()))
    array._last_read = buffer.read(), value
    return array


def adopt(array: NDArray) -> Any:
    """A traced array with the contents of a new NumPy array, ready to have traced values written to it."""
    if type(array) is not np.ndarray or array.dtype not in ELEMENT_TYPES:
        return array
    order = by_stride(array) if layout_of(array) else None
    buffer = Buffer(current_frame(), np.require(array if order is None else array.transpose(order), None, ["C", "W"]))
    whole = TracedArray(buffer)
    return whole if order is None else whole.viewed(lambda ghost: ghost.transpose(np.argsort(order).tolist()))


def view_into(buffer: Buffer, array: NDArray) -> Any:
    """The traced array for `array`, which is a NumPy view of the known buffer."""
    assert buffer.known is not None
    if (place := views.place_in(buffer.known, array)) is None:
        return array
    return TracedArray(buffer, views.strided(buffer, array.shape, *place), "array", array.flags.writeable)
