"""NumPy's functions that are written in terms of its others."""

from typing import Any

import numpy as np

from tracer.arrays.dispatch import implements
from tracer.errors import TraceError
from tracer.tracing import checks, operands, ops
from tracer.tracing.array import wrap


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    places = np.meshgrid(*(np.arange(np.size(x)) for x in xi), sparse=True, indexing=indexing)  # type: ignore[call-overload]
    grids = [np.reshape(operands.traced(x), place.shape) for x, place in zip(xi, places)]
    return tuple(grid.copy() for grid in (grids if sparse else np.broadcast_arrays(*grids)))


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x = operands.traced(x)
    total = 0 * x
    for coefficient in operands.operand(p):
        total = total * x + coefficient
    return total


@implements(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = operands.traced(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    x = x.astype(np.promote_types(x.dtype, int))
    if N is not None and N < 0:
        raise ValueError("negative dimensions are not allowed")
    factors = np.where(np.arange(len(x) if N is None else N) > 0, x[:, None], 1)
    return np.cumprod(factors, 1)[:, :: 1 if increasing else -1].copy()


@implements(np.fft.fftfreq)
def fftfreq(n: int, d: Any = 1.0) -> Any:
    return np.rint(np.fft.fftfreq(n) * n) * (1.0 / (n * d))  # by NumPy's steps, to round as it does


@implements(np.fft.rfftfreq)
def rfftfreq(n: int, d: Any = 1.0) -> Any:
    return np.rint(np.fft.rfftfreq(n) * n) * (1.0 / (n * d))


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    dtype = operands.promoted(*map(operands.operand, (*choicelist, default)))
    result = operands.traced(default).astype(dtype)
    for condition, choice in zip(reversed(condlist), reversed(choicelist), strict=True):
        result = np.where(condition, choice, result)
    return result.copy()


@implements(np.choose)
def choose(a: Any, choices: Any) -> Any:
    a, *choices = np.broadcast_arrays(operands.traced(a), *choices)
    checks.require(((a >= 0) & (a < len(choices))).read(), ValueError, "invalid entry in choice array")
    return np.take_along_axis(operands.traced(np.stack(choices)), a[None], 0)[0].copy()


@implements(np.bincount)
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    if operands.holds_traced(x):
        if not minlength:
            raise TraceError("the length of numpy.bincount's result depends on traced values: give `minlength`")
        x = operands.operand(x)
        checks.require(((x >= 0) & (x < minlength)).read(), ValueError, f"bincount needs values in range({minlength})")
    else:
        minlength = len(np.bincount(np.asarray(x), minlength=minlength))
    counts = wrap(ops.constant(0, np.dtype(np.int64 if weights is None else np.float64), (minlength,)))
    np.add.at(counts, x, 1 if weights is None else operands.traced(weights).astype(np.float64))
    return counts


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    a = np.ravel(operands.traced(a))
    if isinstance(bins, str):
        raise TraceError(f"the number of bins for {bins!r} depends on traced values: give a number")
    if np.ndim(bins) == 0:
        low, high = map(operands.traced, (np.min(a), np.max(a)) if range is None else range)
        margin = np.where(low == high, 0.5, 0)
        bins = np.linspace(low - margin, high + margin, bins + 1, dtype=operands.promoted(a, low, high, 1.0))
    edges = operands.traced(bins).copy()
    slots = np.where(a == edges[-1], len(edges) - 1, np.searchsorted(edges, a, "right"))
    weights = np.ones(a.shape, np.int64) if weights is None else np.ravel(operands.operand(weights))
    totals = wrap(ops.constant(0, weights.dtype, (len(edges) + 1,)))
    np.add.at(totals, slots, weights)
    counts = totals[1:-1].copy()
    return (counts / np.diff(edges).astype(np.float64) / counts.sum() if density else counts), edges


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    indices = operands.traced(indices).astype(np.int64)
    checks.require(((indices >= 0) & (indices < np.prod(shape))).read(), ValueError, "index is out of bounds")
    return tuple(indices // int(np.prod(shape[axis + 1 :])) % size for axis, size in enumerate(shape))
