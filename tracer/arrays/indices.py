"""Working out which elements an index refers to."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from tracer.errors import TraceError
from tracer.ir.tensors import Shape
from tracer.tracing import checks, layouts, operands, ops, scalars
from tracer.tracing.array import TracedArray, is_traced, wrap
from tracer.tracing.frames import Value
from tracer.tracing.views import Shift


class Located(NamedTuple):
    """A view with the basic part of an index applied, and the arrays that index its axes from `axis` on."""

    view: TracedArray
    arrays: list[Any]
    axis: int = 0
    is_element: bool = False

    @property
    def has_traced_mask(self) -> bool:
        return any(array.dtype.kind == "b" for array in self.arrays)

    @property
    def end(self) -> int:
        return self.axis + sum(array.ndim if array.dtype.kind == "b" else 1 for array in self.arrays)

    def flattened(self) -> Value:
        """The view's contents, with the indexed axes merged."""
        shape = self.view.shape
        merged = math.prod(shape[self.axis : self.end])
        return ops.reshape(self.view.read(), (*shape[: self.axis], merged, *shape[self.end :]))

    def write_flattened(self, value: Value) -> None:
        self.view.write(ops.reshape(value, self.view.shape))

    def layout(self) -> layouts.Layout | None:
        """Of the elements that the integer arrays pick. NumPy makes the axes of those arrays the slowest."""
        rank = max(array.ndim for array in self.arrays)
        picks_elements = self.view.size == math.prod(self.view.shape[self.axis : self.end])
        of_arrays = layouts.result_layout(self.arrays, rank) if picks_elements else None
        order = [self.axis + axis for axis in (of_arrays.order if of_arrays else range(rank))]
        for axis in layouts.by_stride(self.view.geometry().ghost):
            if not self.axis <= axis < self.end:
                order.append(axis if axis < self.axis else axis - len(self.arrays) + rank)
        return None if order == sorted(order) else layouts.Layout(tuple(order))

    def _index_shape(self) -> Shape:
        try:
            return np.broadcast_shapes(*(array.shape for array in self.arrays))
        except ValueError:
            shapes = " ".join(str(array.shape) for array in self.arrays)
            raise IndexError(f"shape mismatch: indexing arrays could not be broadcast together: {shapes}") from None

    def picked_shape(self) -> Shape:
        return (*self.view.shape[: self.axis], *self._index_shape(), *self.view.shape[self.end :])

    def positions(self) -> Any:
        """Where the integer arrays point along the merged axis."""
        if 0 in (shape := self._index_shape()):  # NumPy checks only the indices that it uses
            return np.zeros(shape, np.int64)
        total = None
        for array, size in zip(self.arrays, self.view.shape[self.axis :]):
            total = in_range(array, size) if total is None else total * size + in_range(array, size)
        return total


def in_range(index: Any, size: int) -> Any:
    """Integer indices, with the negative ones counted from the end. Those out of range are an IndexError."""
    if not is_traced(index):
        outside = index[(index < -size) | (index >= size)]
        if outside.size:
            raise IndexError(f"index {outside[0]} is out of bounds for an axis with size {size}")
        return np.where(index < 0, index.astype(np.int64) + size, index.astype(np.int64))
    known = None if index.shape else scalars.bounds(index.read())
    index = index.astype(np.int64)
    if known is None or known[0] < 0:
        index = np.where(index < 0, index + size, index)
    if known is None or known[0] < -size or known[1] >= size:
        message = f"an index is out of bounds for an axis with size {size}"
        checks.require(((index >= 0) & (index < size)).read(), IndexError, message)
    return index


def locate(array: TracedArray, index: Any) -> Located:
    items = [_classify(item) for item in (index if isinstance(index, tuple) else (index,))]
    has_ellipsis = any(item is Ellipsis for item in items)
    used = sum(map(_axes_used, items))
    if used > array.ndim:
        raise IndexError(f"too many indices for array: array is {array.ndim}-dimensional, but {used} were indexed")
    basic: list[Any] = []
    shifts, arrays = [], []
    indexed_axes: list[int] = []  # of the view
    advanced_places: list[int] = []  # in the index: NumPy counts ints as arrays too, once there is an array
    strides = array.geometry().ghost.strides if any(map(operands.holds_traced, items)) else ()
    source = result = first_axis = 0  # the next axis of the array, and of the view
    for place, item in enumerate(items):
        width = array.ndim - used if item is Ellipsis else _axes_used(item)
        made = 1 if item is None else width
        if isinstance(item, np.ndarray | TracedArray | int):
            first_axis = first_axis if advanced_places else result
            advanced_places.append(place)
        if type(item) is int:
            basic, made = [*basic, item], 0
        elif isinstance(item, TracedArray) and not item.shape and item.dtype.kind != "b":
            size = array.shape[source]
            shifts.append(Shift(in_range(item, size).buffer, size, strides[source]))
            basic, made = [*basic, 0], 0
        elif isinstance(item, np.ndarray | TracedArray):
            basic += [slice(None)] * width or [None]
            made = width or 1
            arrays += _as_index_arrays(item, array.shape[source : source + width])
            indexed_axes += range(result, result + made)
        elif isinstance(item, slice) and operands.holds_traced(item):
            start, covered, count = _moving_slice(item, array.shape[source])
            shifts.append(Shift(start.buffer, count, strides[source]))
            basic.append(covered)
        else:
            basic.append(item)
        source, result = source + width, result + made
    view: Any = array.viewed(lambda ghost: ghost[(*basic, *([] if has_ellipsis else [...]))])
    if shifts:
        view.region = view.region._replace(shifts=(*view.region.shifts, *(s for s in shifts if s.limit > 1)))
    if not arrays:
        return Located(view, [], 0, not view.shape and not has_ellipsis)
    if len(arrays) > 1 and any(array.dtype.kind == "b" for array in arrays):
        raise TraceError("a traced mask cannot be combined with other index arrays")
    axis = first_axis if advanced_places[-1] - advanced_places[0] < len(advanced_places) else 0
    return Located(np.moveaxis(view, indexed_axes, range(axis, axis + len(indexed_axes))), arrays, axis)


def _classify(item: Any) -> Any:
    if item is None or item is Ellipsis or type(item) in (int, slice):
        return item
    if issubclass(type(item), int | np.integer) and type(item) is not bool:
        return int(item)
    array = operands.operand(item) if operands.holds_traced(item) else np.asarray(item)
    if not array.size and not hasattr(item, "dtype"):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError("only integers, slices, `...`, None and integer or boolean arrays are valid indices")
    return array


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if hasattr(item, "dtype") and item.dtype.kind == "b" else 1


def _as_index_arrays(item: Any, sizes: tuple[int, ...]) -> list[Any]:
    if item.dtype.kind != "b":
        return [item]
    if item.shape != sizes:
        raise IndexError(f"a boolean index of shape {item.shape} does not match the indexed axes, of shape {sizes}")
    return [np.atleast_1d(item)] if is_traced(item) else list(np.nonzero(np.atleast_1d(item)))


def _moving_slice(item: slice, size: int) -> tuple[TracedArray, slice, int]:
    """For a slice such as `i : i + 3`: its start, the same slice from 0, and how many starts are possible."""
    step = 1 if item.step is None else operator.index(item.step)
    ends = [scalars.linear_form(end.read()) for end in (item.start, item.stop) if is_traced(end)]
    if len(ends) < 2 or ends[0][1:3] != ends[1][1:3] or step < 1:
        raise TraceError(
            "a slice with traced bounds needs a fixed length, as in `a[i : i + 3]`. "
            "For `a[:i]`, use a mask such as `np.where(np.arange(n) < i, a, 0)`"
        )
    length = max(ends[1].offset - ends[0].offset, 0)
    start, count = item.start.astype(np.int64), size - length + 1
    known = scalars.bounds(start.read())
    if known is None or known[0] < 0 or known[1] >= count:
        # NumPy would cut the slice short, and a compiled array cannot change its shape.
        start = np.where(start + length < 0, start + size, start)
        message = f"a traced slice of length {length} reaches past an end of an axis with size {size}"
        checks.require(((start >= 0) & (start < count)).read(), IndexError, message)
    return wrap(start.read()), slice(0, length, step), count
