"""Reading and writing the part of a buffer that a strided view covers.

A view is described as NumPy describes it, by an offset and strides, so a view of a view is still one slice.
"""

import functools
import math
import mmap
import os
from typing import Any, NamedTuple

import numpy as np
from jax.extend.mlir import ir

from tracer.errors import MemoryLimitError
from tracer.ir import tensors
from tracer.ir.tensors import NDArray, Shape
from tracer.tracing import ops
from tracer.tracing.frames import Buffer, Value, current_frame
from tracer.tracing.windows import Window, dense_strides, find_window

_SMALLEST_MAPPED = 1 << 30


class Shift(NamedTuple):
    """A traced part of a view's offset: `turns * stride`, where `turns` is below `limit`."""

    turns: Buffer
    limit: int
    stride: int


class View(NamedTuple):
    # An array of meaningless bytes, one per element, on which NumPy works out the shape, strides and offset.
    ghost: NDArray
    offset: int
    shifts: tuple[Shift, ...] = ()
    part: str | None = None  # "real" or "imag"

    def rearranged(self, ghost: NDArray) -> "View":
        """The view that `ghost`, a NumPy view of this one's, stands for."""
        return View(ghost, self.offset + address(ghost) - address(self.ghost), self.shifts, self.part)

    def indexed(self, index: tuple[Any, ...]) -> "View":
        """`rearranged(ghost[index])`, for ints and slices. Asking NumPy for addresses would take most of the time."""
        ghost, offset = self.ghost[(*index, ...)], self.offset
        for item, size, stride in zip(index, self.ghost.shape, self.ghost.strides):
            offset += stride * (item % size if type(item) is int else item.indices(size)[0])
        return View(ghost, offset, self.shifts, self.part)


def address(array: NDArray) -> int:
    return int(array.__array_interface__["data"][0])


def place_in(memory: NDArray, array: NDArray) -> tuple[int, Shape, str | None] | None:
    """The offset, strides and part of a NumPy view of `memory`. None if it takes the bytes for another dtype."""
    size = memory.itemsize
    offset, remainder = divmod(address(array) - address(memory), size)
    is_part = memory.dtype.kind == "c" and array.dtype == np.finfo(memory.dtype).dtype
    is_whole = array.dtype == memory.dtype and not remainder
    if any(stride % size for stride in array.strides) or not (is_part or is_whole):
        return None
    part = ("imag" if remainder else "real") if is_part else None
    return offset, tuple(stride // size for stride in array.strides), part


def strided(buffer: Buffer, shape: Shape, offset: int, strides: Shape, part: str | None) -> View:
    return _strided(_span(buffer.shape, buffer.strides), offset, shape, strides)._replace(part=part)


def whole(buffer: Buffer) -> View:
    return _whole(buffer.shape, buffer.strides)


@functools.lru_cache(64)
def _whole(shape: Shape, gapped: Shape | None) -> View:
    return _strided(_span(shape, gapped), 0, shape, gapped or dense_strides(shape))


def _span(shape: Shape, gapped: Shape | None) -> int:
    return gapped[0] * shape[0] if gapped else math.prod(shape)


def _strided(span: int, offset: int, shape: Shape, strides: Shape) -> View:
    offset = offset if math.prod(shape) else 0
    return View(np.ndarray(shape, np.uint8, _address_space(span).data, offset, strides), offset)


def _address_space(span: int) -> NDArray:
    """Nothing writes to it. Mapped for reading alone, it may exceed the memory, as a dump may have to."""
    if span < _SMALLEST_MAPPED or os.name != "posix":
        return np.empty(span, np.uint8)
    try:
        return tensors.marked_writable(np.frombuffer(mmap.mmap(-1, span, mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8))
    except (OSError, OverflowError):
        raise MemoryLimitError(f"an array of {span:,} elements is too large to trace on this machine") from None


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


def element(vector: Value, position: int) -> Value:
    if current_frame().program.sketch is not None and isinstance(vector.ir, ir.BlockArgument):
        return _UnreadElement(vector, position)
    value = ops.reshape(ops.static_slice(vector, (position,), (1,), (1,)), ())
    value.origin = ("element", vector, position)
    return value


class _UnreadElement(Value):
    """An element of a parameter, whose ops are written at its first use. In a sketch, a table may take its place."""

    __slots__ = ()

    def __init__(self, vector: Value, position: int) -> None:
        self.shape, self.dtype, self.origin = (), vector.dtype, ("element", vector, position)

    def __getattr__(self, name: str) -> Any:
        if name != "ir":
            raise AttributeError(name)
        (_, vector, position), tensor_type = self.origin, current_frame().program.tensor_type
        with ir.InsertionPoint.at_block_begin(vector.ir.owner):  # which comes before any use, wherever that is
            bounds = {"start_indices": position, "limit_indices": position + 1, "strides": 1}
            attributes = {name: ir.DenseI64ArrayAttr.get([bound]) for name, bound in bounds.items()}
            piece = ir.Operation.create("stablehlo.slice", [tensor_type((1,), self.dtype)], [vector.ir], attributes)
            self.ir = ir.Operation.create("stablehlo.reshape", [tensor_type((), self.dtype)], [piece.result]).result
        return self.ir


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
    shifts: Any = view.shifts and tuple(shift[1:] for shift in view.shifts)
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
    if box.shape == shape and not _is_reordered(window):
        return box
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
    if not view.shifts:
        return [ops.constant(start, ops.INDEX) for start in window.starts]
    corner = []
    for axis, start in enumerate(window.starts):
        moves = [(shift.turns.read(), step) for shift, (on, step) in zip(view.shifts, window.shifts) if on == axis]
        corner.append(_weighted_sum(moves, start, ()))
    return corner


def _positions(buffer: Buffer, view: View) -> Value:
    """Each element's place in the flattened buffer."""
    shape = view.ghost.shape
    terms = [(ops.iota(shape, axis), stride) for axis, stride in enumerate(view.ghost.strides)]
    terms += [(ops.broadcast(shift.turns.read(), shape), shift.stride) for shift in view.shifts]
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
