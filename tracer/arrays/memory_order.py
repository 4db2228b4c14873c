"""Giving a new array the order in memory that NumPy would, on which `reshape` and `ravel` depend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.errors import recording_in
from tracer.tracing import layouts
from tracer.tracing.array import TracedArray


def as_numpys(result: Any, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`result`, laid out as NumPy's `function` lays out its own. That must be in C order if these arguments are."""
    if not isinstance(result, TracedArray) or result.ndim < 2 or all(map(layouts.is_row_major, args)):
        return result
    try:
        with np.errstate(all="ignore"), recording_in(None):
            model = function(*map(miniature, args), **{name: miniature(item) for name, item in kwargs.items()})
    except (ValueError, IndexError, TypeError):  # such as an index that only the real array has
        return result
    return like(model, result)


def like(model: Any, result: TracedArray) -> Any:
    return layouts.laid_out(result.read(), layouts.copy_layout(model, "K")) if model.ndim == result.ndim else result


def miniature(item: Any, longest: int = 4) -> Any:
    """For an array, a small one with its axes in the same order in memory."""
    if not isinstance(item, TracedArray | np.ndarray):
        return item
    ghost = item.geometry().ghost if isinstance(item, TracedArray) else item
    shape = [min(size, longest) if stride else min(size, 1) for size, stride in zip(ghost.shape, ghost.strides)]
    small = np.ones_like(ghost, item.dtype, shape=shape)
    return np.broadcast_to(small, [min(size, longest) for size in ghost.shape])
