"""Reducing and accumulating along axes."""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.array_utils import normalize_axis_tuple

from tracer.arrays import memory_order, overflow
from tracer.arrays.dispatch import FUNCTIONS, implements
from tracer.arrays.ufuncs import METHODS, OPS, in_jax, selection
from tracer.errors import TraceError
from tracer.ir.tensors import DType, Shape
from tracer.tracing import foreign, layouts, operands, ops
from tracer.tracing.array import TracedArray, wrap
from tracer.tracing.frames import Value

_ASSOCIATIVE = {
    *(np.add, np.multiply, np.maximum, np.minimum, np.logical_and, np.logical_or, np.logical_xor),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor),
}
_RUNNING = {np.add: lax.cumsum, np.multiply: lax.cumprod, np.maximum: lax.cummax, np.minimum: lax.cummin}


def _axes(axis: Any, ndim: int) -> Shape:
    return tuple(range(ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, ndim)))


def _result_dtype(ufunc: np.ufunc, array: TracedArray, dtype: Any) -> DType:
    return np.asarray(ufunc.reduce(np.ones(1, array.dtype), dtype=dtype)).dtype


def neutral_element(ufunc: np.ufunc, dtype: DType) -> Any:
    if ufunc.identity is not None:
        return np.array(ufunc.identity).astype(dtype)
    infinity = complex(np.inf, np.inf) if dtype.kind == "c" else np.inf
    lowest, highest = (-infinity, infinity) if dtype.kind in "fc" else (False, True)
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array(lowest if ufunc is np.maximum else highest, dtype)


def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    array = operands.traced(array)
    axes, dtype = _axes(None if axis == 0 and not array.shape else axis, array.ndim), _result_dtype(ufunc, array, dtype)
    if ufunc.identity is None and initial is None and (where is not True or 0 in (array.shape[a] for a in axes)):
        raise ValueError(f"{ufunc.__name__} has no identity, so an empty or masked reduction needs `initial`")
    if ufunc in _ASSOCIATIVE and (ufunc, dtype.kind) in OPS:
        value, neutral = operands.value_of(array, dtype), neutral_element(ufunc, dtype)
        if where is not True:
            chosen = operands.value_of(operands.operand(where), ops.BOOL, value.shape)
            value = selection(chosen, value, ops.constant(neutral, shape=value.shape))
        value = ops.reduce(value, OPS[ufunc, dtype.kind], neutral, axes) if axes else value
    elif ufunc in (np.maximum, np.minimum):
        value = _complex_extreme(ufunc, array.astype(dtype), axes, where)
    elif not axes and where is True:
        value = operands.value_of(array, dtype)
    elif len(axes) == 1 and where is True and initial is None:
        value = np.take(accumulate(ufunc, array, axes[0], dtype), -1, axes[0]).read()
    else:
        raise TraceError(f"numpy.{ufunc.__name__}.reduce of traced {dtype} arrays takes one axis and no other options")
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    layout = layouts.copy_layout(array, "K")
    if layout and len(kept) > 1:
        result = layouts.laid_out(value, layouts.Layout(tuple(kept.index(a) for a in layout.order if a in kept)))
    else:
        result = wrap(value)
    if initial is not None:
        overflow.check_element(initial, dtype)
        result = ufunc(operands.traced(initial).astype(dtype), result)
    return np.expand_dims(result, axes) if keepdims and axes else result


def _complex_extreme(ufunc: np.ufunc, array: Any, axes: Shape, where: Any) -> Value:
    """The real parts decide, and then the imaginary ones. An element with a NaN beats all others."""
    neutral = neutral_element(ufunc, array.real.dtype)
    real = reduce(ufunc, np.where(np.isnan(array), np.nan, array.real), axes, None, True, neutral, where)
    imag = reduce(ufunc, array.imag, axes, None, True, neutral, where & ((array.real == real) | np.isnan(real)))
    return ops.make_complex(*(np.squeeze(part, axes).read() for part in (real, imag)))


def accumulate(ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    array = operands.traced(array)
    if not array.ndim:
        raise TypeError("cannot accumulate on a scalar")
    if len(axes := _axes(axis, array.ndim)) != 1:
        raise ValueError("accumulate does not allow multiple axes")
    (axis,), dtype = axes, _result_dtype(ufunc, array, dtype)

    def running(elements: Any) -> Any:
        if ufunc in _RUNNING and dtype.kind != "b" and (ufunc, dtype.kind) in OPS:
            return _RUNNING[ufunc](elements, axis)
        return jnp.frompyfunc(in_jax(ufunc, dtype), 2, 1).accumulate(elements, axis=axis)

    result = foreign.call_jax(running, f"running_{ufunc.__name__}", [array.astype(dtype)], {}, key=(ufunc, axis))
    return memory_order.as_numpys(result, ufunc.accumulate, array, axis, dtype)


METHODS.update(reduce=reduce, accumulate=accumulate)


def _with_dtype(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
    return reduce(ufunc, a, axis, dtype, **options)


def _cumulative(ufunc: np.ufunc, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    return accumulate(ufunc, np.ravel(a) if axis is None or not np.ndim(a) else a, axis or 0, dtype)


REDUCTIONS: dict[Any, np.ufunc] = {
    np.sum: np.add,
    np.prod: np.multiply,
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
    np.all: np.logical_and,
    np.any: np.logical_or,
}
FUNCTIONS.update({function: functools.partial(_with_dtype, ufunc) for function, ufunc in REDUCTIONS.items()})
FUNCTIONS[np.cumsum] = functools.partial(_cumulative, np.add)
FUNCTIONS[np.cumprod] = functools.partial(_cumulative, np.multiply)


@implements(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = False, where: Any = True) -> Any:
    a = operands.traced(a)
    result = np.mean(np.ones(1, a.dtype), dtype=dtype).dtype
    total = np.sum(a, axis, np.float32 if result == np.float16 else result, keepdims=keepdims, where=where)
    count = math.prod(a.shape[axis] for axis in _axes(axis, a.ndim))
    if where is not True:
        count = np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
    return (total / count).astype(result, copy=False)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.sum(operands.traced(a).astype(bool), axis, keepdims=keepdims)


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)
