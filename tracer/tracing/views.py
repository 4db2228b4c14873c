"""Reading and writing the part of a buffer that a strided view covers.

A view is described as NumPy describes it, by an offset and strides, so a view of a view is still one slice.
"""

import math
from typing import NamedTuple

import numpy as np

from tracer.ir.tensors import NDArray, Shape
from tracer.tracing import ops
from tracer.tracing.frames import Buffer, Value
from tracer.tracing.windows import Window, dense_strides, find_window


class Shift(NamedTuple):
    """A traced part of a view's offset: `index * stride`, where the index is below `count`."""

    index: Buffer
    count: int
    stride: int


class View(NamedTuple):
    # An array of meaningless bytes, one per element, on which NumPy works out the shape, strides and offset.
    ghost: NDArray
    memory: NDArray
    shifts: tuple[Shift, ...] = ()
    part: str | None = None  # "real" or "imag"

    @property
    def offset(self) -> int:
        return address(self.ghost) - address(self.memory)


def address(array: NDArray) -> int:
    return int(array.__array_interface__["data"][0])


def strided(buffer: Buffer, offset: int, shape: Shape, strides: Shape) -> View:
    size = buffer.strides[0] * buffer.shape[0] if buffer.strides else math.prod(buffer.shape)
    memory = np.empty(size, np.uint8)  # never touched, so it costs address space alone
    return View(np.ndarray(shape, np.uint8, memory.data, offset if math.prod(shape) else 0, strides), memory)


def whole(buffer: Buffer) -> View:
    return strided(buffer, 0, buffer.shape, buffer.strides or dense_strides(buffer.shape))


def read(buffer: Buffer, view: View) -> Value:
    contents, shape, window = buffer.read(), view.ghost.shape, _window(buffer, view)
    if window is None:
        value = ops.gather(ops.reshape(contents, (math.prod(buffer.shape),)), _positions(buffer, view))
    else:
        value = _arrange(_cut(contents, window, view), window, shape)
        if not shape and not view.shifts and buffer.shape:
            position = sum(start * stride for start, stride in zip(window.starts, dense_strides(window.base)))
            value.origin = ("element", contents, position)
    return ops.part(value, view.part) if view.part else value


def write(buffer: Buffer, view: View, value: Value) -> None:
    if view.part:
        old = read(buffer, view._replace(part=None))
        value = ops.make_complex(*(value if view.part == part else ops.part(old, part) for part in ("real", "imag")))
    window = _window(buffer, view)
    if window is None:
        flat = ops.reshape(buffer.read(), (math.prod(buffer.shape),))
        value = ops.scatter(flat, _positions(buffer, view), value)
    else:
        value = _disarrange(value, window)
        if window.sizes != window.base:
            value = _paste(ops.reshape(buffer.read(), window.base), window, view, ops.reshape(value, window.sizes))
    buffer.write(ops.reshape(value, buffer.shape))


def _window(buffer: Buffer, view: View) -> Window | None:
    shifts = tuple(shift[1:] for shift in view.shifts)
    return find_window(buffer.shape, buffer.strides, view.offset, view.ghost.shape, view.ghost.strides, shifts)


def _extent(window: Window) -> Shape:
    return tuple((size - 1) * step + 1 for size, step in zip(window.sizes, window.steps))


def _cut(contents: Value, window: Window, view: View) -> Value:
    if window.sizes == window.base:
        return contents
    contents = ops.reshape(contents, window.base)
    if not view.shifts:
        return ops.static_slice(contents, window.starts, window.sizes, window.steps)
    covered = ops.dynamic_slice(contents, _corner(window, view), _extent(window))
    return ops.static_slice(covered, [0] * len(window.base), window.sizes, window.steps)


def _paste(contents: Value, window: Window, view: View, box: Value) -> Value:
    corner, extent = _corner(window, view), _extent(window)
    if extent != window.sizes:
        none, gaps = [0] * len(extent), [step - 1 for step in window.steps]
        chosen = ops.pad(ops.constant(True, shape=box.shape), ops.constant(False), none, none, gaps)
        spread = ops.pad(box, ops.constant(0, box.dtype), none, none, gaps)
        box = ops.select(chosen, spread, ops.dynamic_slice(contents, corner, extent))
    return ops.update_slice(contents, box, corner)


def _arrange(box: Value, window: Window, shape: Shape) -> Value:
    if _is_reordered(window) or math.prod(window.sizes) != math.prod(shape):
        box = ops.transpose(ops.reshape(box, window.sorted_sizes), window.permutation)
        box = ops.reverse(box, window.reversed_axes)
    is_broadcast = math.prod(box.shape) != math.prod(shape)
    return ops.broadcast(box, shape, window.view_axes) if is_broadcast else ops.reshape(box, shape)


def _disarrange(value: Value, window: Window) -> Value:
    if not _is_reordered(window):
        return value
    value = ops.reshape(value, tuple(value.shape[axis] for axis in window.view_axes))
    return ops.transpose(ops.reverse(value, window.reversed_axes), np.argsort(window.permutation).tolist())


def _is_reordered(window: Window) -> bool:
    return bool(window.reversed_axes) or list(window.permutation) != sorted(window.permutation)


def _corner(window: Window, view: View) -> list[Value]:
    corner = []
    for axis, start in enumerate(window.starts):
        moves = [(shift.index.read(), step) for shift, (on, step) in zip(view.shifts, window.shifts) if on == axis]
        corner.append(_weighted_sum(moves, start, ()))
    return corner


def _positions(buffer: Buffer, view: View) -> Value:
    """Each element's place in the flattened buffer."""
    shape = view.ghost.shape
    terms = [(ops.iota(shape, axis), stride) for axis, stride in enumerate(view.ghost.strides)]
    terms += [(ops.broadcast(shift.index.read(), shape), shift.stride) for shift in view.shifts]
    addresses = _weighted_sum(terms, view.offset, shape)
    if not buffer.strides:
        return addresses
    terms = []
    for stride, dense in zip(buffer.strides, dense_strides(buffer.shape)):
        divisor = ops.constant(stride, ops.INDEX, shape)
        terms.append((ops.elementwise("stablehlo.divide", (addresses, divisor)), dense))
        addresses = ops.elementwise("stablehlo.remainder", (addresses, divisor))
    return _weighted_sum(terms, 0, shape)


def _weighted_sum(terms: list[tuple[Value, int]], start: int, shape: Shape) -> Value:
    total = ops.constant(start, ops.INDEX, shape) if start or not terms else None
    for index, weight in terms:
        if weight != 1:
            index = ops.elementwise("stablehlo.multiply", (index, ops.constant(weight, ops.INDEX, shape)))
        total = index if total is None else ops.elementwise("stablehlo.add", (total, index))
    assert total is not None
    return total
