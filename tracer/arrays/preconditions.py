"""The values that NumPy's functions refuse, and for which their traced forms would give some result all the same."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tracer.arrays import compound, long_tail  # noqa: F401, as they fill the rows that are wrapped here
from tracer.arrays.dispatch import FUNCTIONS
from tracer.tracing import checks, operands
from tracer.tracing.array import is_traced

# What has to hold, and the error if it does not.
Conditions = Iterator[tuple[Any, type[Exception], str]]


def _before(*functions: Any) -> Callable[[Callable[..., Conditions]], None]:
    """Check conditions, which take the arguments by NumPy's names, before each call of these functions."""

    def register(conditions: Callable[..., Conditions]) -> None:
        for function in functions:
            FUNCTIONS[function] = functools.partial(_checked, function, FUNCTIONS[function], conditions)

    return register


def _checked(function: Any, implementation: Any, conditions: Any, /, *args: Any, **kwargs: Any) -> Any:
    for holds, error, message in conditions(**inspect.signature(function).bind(*args, **kwargs).arguments):
        if is_traced(holds):
            checks.require(holds.read(), error, message)
        elif not np.all(holds):
            raise error(message)
    return implementation(*args, **kwargs)


def _length(array: Any, axis: int | None) -> int:
    return int(np.size(operands.operand(array), axis))


def _within(places: Any, low: int, high: int) -> Any:
    """True for a slice or a mask, which name no place outside."""
    if isinstance(places, slice) or operands.dtype_of(places := operands.operand(places)).kind == "b":
        return True
    return np.greater_equal(places, low) & np.less_equal(places, high)


@_before(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, **_: Any) -> Conditions:
    if weights is not None:
        totals = np.sum(operands.operand(weights), axis if np.shape(weights) == np.shape(a) else None)
        yield totals != 0, ZeroDivisionError, "Weights sum to zero, can't be normalized"


@_before(np.quantile, np.nanquantile)
def _quantile(q: Any, **_: Any) -> Conditions:
    yield _within(q, 0, 1), ValueError, "Quantiles must be in the range [0, 1]"


@_before(np.percentile, np.nanpercentile)
def _percentile(q: Any, **_: Any) -> Conditions:
    yield _within(q, 0, 100), ValueError, "Percentiles must be in the range [0, 100]"


@_before(np.digitize)
def _digitize(bins: Any, **_: Any) -> Conditions:
    bins = operands.operand(bins)
    rises, falls = np.any(bins[1:] > bins[:-1]), np.any(bins[1:] < bins[:-1])
    yield ~(rises & falls), ValueError, "bins must be monotonically increasing or decreasing"


@_before(np.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None, **_: Any) -> Conditions:
    if np.ndim(bins):
        edges = operands.operand(bins)
        yield ~(edges[1:] < edges[:-1]), ValueError, "`bins` must increase monotonically, when an array"
    elif range is None:
        yield np.isfinite(operands.operand(a)), ValueError, "the autodetected range is not finite"
    else:
        yield ~np.greater(*range), ValueError, "max must be larger than min in range parameter"
        yield np.isfinite(operands.operand(range)), ValueError, "the supplied range is not finite"


@_before(np.insert)
def _insert(arr: Any, obj: Any, axis: int | None = None, **_: Any) -> Conditions:
    size = _length(arr, axis)
    yield _within(obj, -size, size), IndexError, f"an index is out of bounds for an axis with size {size}"


@_before(np.delete)
def _delete(arr: Any, obj: Any, axis: int | None = None) -> Conditions:
    size = _length(arr, axis)
    yield _within(obj, -size, size - 1), IndexError, f"an index is out of bounds for an axis with size {size}"


@_before(np.partition, np.argpartition)
def _partition(a: Any, kth: Any, axis: int | None = -1, **_: Any) -> Conditions:
    size = _length(a, axis)
    yield not size or _within(kth, -size, size - 1), ValueError, f"kth is out of bounds for an axis with size {size}"
