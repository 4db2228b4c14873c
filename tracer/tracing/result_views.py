"""Results that are views of an argument or of another result, so that they can be views after the call too."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tracer.ir.tensors import NDArray, Shape
from tracer.tracing.array import TracedArray
from tracer.tracing.views import View


class ResultView(NamedTuple):
    """In terms of its base's indices, since each call may bring other strides."""

    base: int  # its number among the parameters and then the results
    first: Shape  # the index of the view's first element
    steps: list[NDArray]  # what a step along each of its axes adds to that
    shape: Shape
    part: str | None
    writeable: bool

    def of(self, base: NDArray) -> NDArray:
        index: Any = (*(slice(start, None) for start in self.first), ...)
        rest = base[index]
        strides = [int(step @ base.strides) for step in self.steps]
        return as_strided(
            getattr(rest, self.part) if self.part else rest, self.shape, strides, writeable=self.writeable
        )


def views_among(results: Sequence[Any], parameters: Sequence[TracedArray]) -> dict[int, ResultView]:
    """By the result's number. A view at a traced offset, or of an array that is not at hand, is left out."""
    arrays = {n: item for n, item in enumerate([*parameters, *results]) if _is_array(item) and item.size}
    bases = {item.buffer: n for n, item in reversed(arrays.items()) if n < len(parameters) or _is_whole(item)}
    return {
        number - len(parameters): _view_of(base, arrays[base].geometry(), item)
        for number, item in arrays.items()
        if (base := bases.get(item.buffer)) is not None and item is not arrays[base] and not item.geometry().shifts
    }


def _is_array(item: Any) -> bool:
    return isinstance(item, TracedArray) and item.kind == "array"


def _is_whole(array: TracedArray) -> bool:
    view = array.geometry()
    return view.ghost.flags.c_contiguous and array.size == math.prod(array.buffer.shape) and not view.part


def _view_of(number: int, base: View, array: TracedArray) -> ResultView:
    def index_at(offset: int) -> NDArray:
        index, rest = np.zeros(base.ghost.ndim, int), offset - base.offset
        for axis in np.argsort(base.ghost.strides)[::-1]:
            if base.ghost.shape[axis] > 1:
                index[axis], rest = divmod(rest, base.ghost.strides[axis])
        return index

    view = array.geometry()
    first = index_at(view.offset)
    steps = [
        index_at(view.offset + stride * (size > 1)) - first for size, stride in zip(array.shape, view.ghost.strides)
    ]
    return ResultView(number, tuple(first), steps, array.shape, view.part, array.writeable)
