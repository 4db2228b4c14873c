"""Giving a new array the order in memory that NumPy would, on which `reshape` and `ravel` depend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.tracing import layouts
from tracer.tracing.array import TracedArray


def as_numpys(result: Any, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`result`, laid out as NumPy's `function` lays out its own for small arrays in the order of these."""
    if not isinstance(result, TracedArray) or result.ndim < 2 or all(map(layouts.is_row_major, args)):
        return result
    try:
        with np.errstate(all="ignore"):
            model = function(*map(_miniature, args), **{name: _miniature(item) for name, item in kwargs.items()})
    except (ValueError, IndexError, TypeError):  # such as an index that only the real array has
        return result
    return layouts.laid_out(result.read(), layouts.copy_layout(model, "K")) if model.ndim == result.ndim else result


def _miniature(item: Any) -> Any:
    if not isinstance(item, TracedArray | np.ndarray):
        return item
    ghost = item.geometry().ghost if isinstance(item, TracedArray) else item
    return np.ones_like(ghost, item.dtype, shape=[min(size, 4) for size in item.shape])
