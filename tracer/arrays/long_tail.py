"""The functions that `jax.numpy` computes for us, each lowered once per signature into an outlined function.

A row only has to say how NumPy's dtypes differ from JAX's.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tracer.arrays import complex_order, dispatch, memory_order, overflow
from tracer.arrays.dispatch import FUNCTIONS, implements
from tracer.ir.tensors import DType
from tracer.tracing import checks, foreign, operands, trees
from tracer.tracing.array import TracedArray, wrap

_PROMOTED_BY_ALL_ARRAYS = {"average", "diff", "trapezoid", "percentile", "quantile", "nanpercentile", "nanquantile"}
_NEVER_SCALAR = {"roll", "tile", "pad", "resize", "isin"}


def _same(dtype: DType) -> DType:
    return dtype


def _inexact(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


def _summed(dtype: DType) -> DType:
    return np.sum(np.ones(1, dtype)).dtype  # type: ignore[no-any-return]


def _double(dtype: DType) -> DType:
    return np.result_type(dtype, np.float64)


def _add(
    names: str,
    cast: Callable[[DType], DType] = _same,
    arrays: int = 1,
    indices: bool = False,
    using: Callable[..., Any] | None = None,
) -> None:
    """Add rows. The first `arrays` arguments get `cast` of their common dtype, and `indices` are returned as int64."""
    for name in names.split():
        find = operator.attrgetter(name)
        FUNCTIONS[find(np)] = functools.partial(_call, using or find(jnp), name, cast, arrays, indices)


def _call(function: Any, name: str, cast: Any, arrays: int, indices: bool, /, *args: Any, **kwargs: Any) -> Any:
    data, others = [operands.operand(item) for item in args[:arrays]], list(map(_as_array, args[arrays:]))
    kwargs = {key: _as_array(item) for key, item in kwargs.items()}
    if data:
        extras = (*others, *kwargs.values()) if name in _PROMOTED_BY_ALL_ARRAYS else ()
        if (weak := operands.promoted(*data)).kind in "iu" and weak != np.uint64:
            data = list(map(operands.strongly_typed, data))  # a Python int may be more than the other's dtype holds
        dtype = cast(operands.promoted(*data, *(item for item in extras if isinstance(item, np.ndarray | TracedArray))))
        data = [wrap(operands.value_of(item, dtype)) for item in data]
    result = foreign.call_jax(function, name, [*data, *others], kwargs, key=name)
    if indices:
        return trees.map_leaves(lambda leaf: leaf.astype(np.int64), result)
    if name in _NEVER_SCALAR:
        result = wrap(result.read(), "array")
    return memory_order.as_numpys(result, operator.attrgetter(name)(np), *args, **kwargs)


def call_namesake(name: str, array: Any, *args: Any, **kwargs: Any) -> Any:
    """Call the function of `jax.numpy` that has this name, such as "linalg.qr"."""
    return _call(operator.attrgetter(name)(jnp), name, _same, 1, False, array, *args, **kwargs)


def _as_array(item: Any) -> Any:
    """JAX refuses lists where NumPy takes them as arrays."""
    return operands.operand(item) if isinstance(item, list) else item


def _sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    if a.dtype.kind == "c":
        return jnp.take_along_axis(a, complex_order.argsort(a, axis), axis)
    return jnp.sort(a, axis)


def _argsort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return (complex_order.argsort if a.dtype.kind == "c" else jnp.argsort)(a, axis)


def _partition(sort: Any, a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect") -> Any:
    """A sorted array is partitioned at every place."""
    return sort(a, axis)


def _first_extreme(find: Any, extreme: Any, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    if a.dtype.kind != "c":
        return find(a, axis, keepdims=keepdims)
    is_nan = jnp.isnan(a)
    is_chosen = jnp.where(is_nan.any(axis, keepdims=True), is_nan, a == extreme(a, axis, keepdims=True))
    return jnp.argmax(is_chosen, axis, keepdims=keepdims)


def _keeping_integers(function: Any, a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
    """JAX computes these in floats. Sixteen bits of an integer at a time are exact there."""
    if a.dtype.kind in "fc":
        return function(a, b, *args, **kwargs)
    shifts = range(0, 8 * a.dtype.itemsize, 16)
    left, right = ([(x.astype(np.uint64) >> shift & 0xFFFF).astype(np.float64) for shift in shifts] for x in (a, b))
    pairs = ((i, j) for i in range(len(shifts)) for j in range(len(shifts) - i))
    parts = (function(left[i], right[j], *args, **kwargs).astype(np.uint64) << 16 * (i + j) for i, j in pairs)
    return functools.reduce(jnp.add, parts).astype(a.dtype)


def _gradient(*args: Any, **kwargs: Any) -> Any:
    result = jnp.gradient(*args, **kwargs)
    return tuple(result) if isinstance(result, list) else result


def _triangle(function: Any, m: Any, k: int = 0) -> Any:
    if m.ndim == 0:
        raise TypeError("a 0-d array has no triangle")
    return function(jnp.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m, k)


def _kron(a: Any, b: Any) -> Any:
    return jnp.kron(a.astype(np.uint8), b.astype(np.uint8)) > 0 if a.dtype == bool else jnp.kron(a, b)


def _median(function: Any, a: Any, axis: Any = None, overwrite_input: bool = False, keepdims: bool = False) -> Any:
    return (function if a.size else jnp.mean)(a, axis, keepdims=keepdims)


def _round(a: Any, decimals: int = 0) -> Any:
    """By NumPy's steps, in which the power of ten is whole, and so exact."""
    if a.dtype.kind == "c":
        return lax.complex(_round(a.real, decimals), _round(a.imag, decimals))
    if decimals == 0 or (a.dtype.kind != "f" and decimals > 0):
        return jnp.round(a, decimals)
    x, scale = a.astype(_inexact(a.dtype)), math.prod([10.0] * min(abs(decimals), 309))
    return (jnp.rint(x * scale) / scale if decimals > 0 else jnp.rint(x / scale) * scale).astype(a.dtype)


_add("tile repeat roll diagflat delete resize diff ediff1d nanmax nanmin isreal")
_add("iscomplex isposinf isneginf fft.fftshift fft.ifftshift")
_add("kron", arrays=2, using=_kron)
_add("cross linalg.cross isclose allclose array_equal isin", arrays=2)
FUNCTIONS[np.block] = lambda arrays: foreign.call_jax(jnp.block, "block", [_common(arrays)], {}, key=np.block)
_add("nansum nanprod nancumsum nancumprod linalg.trace", _summed)
_add("var std average percentile quantile nanmean nanvar nanstd nanpercentile nanquantile", _inexact)
for _name in ("median", "nanmedian"):
    _add(_name, _inexact, using=functools.partial(_median, getattr(jnp, _name)))
_add("trapezoid angle sinc unwrap i0", _inexact)
_add("gradient", _inexact, using=_gradient)
_add("cov corrcoef", _double)
_add("interp", _double, arrays=3, using=lambda x, xp, *args, **kwargs: jnp.interp(x.real, xp.real, *args, **kwargs))
for _name in ("convolve", "correlate"):
    _add(_name, arrays=2, using=functools.partial(_keeping_integers, getattr(jnp, _name)))
for _name in ("tril", "triu"):
    _add(_name, using=functools.partial(_triangle, getattr(jnp, _name)))
_add("round around", using=_round)
_add("sort", using=_sort)
_add("partition", using=functools.partial(_partition, _sort))
_add("argsort", indices=True, using=_argsort)
_add("argpartition", indices=True, using=functools.partial(_partition, _argsort))
_add("argmax", indices=True, using=functools.partial(_first_extreme, jnp.argmax, jnp.max))
_add("argmin", indices=True, using=functools.partial(_first_extreme, jnp.argmin, jnp.min))
_add("searchsorted digitize", arrays=2, indices=True)
_add("lexsort", arrays=0, indices=True)
_add("linalg.vector_norm", _inexact)
_add("fft.fft fft.fft2 fft.fftn fft.rfft fft.rfft2 fft.rfftn fft.hfft", _inexact)
_add("fft.ifft fft.ifft2 fft.ifftn fft.irfft fft.irfft2 fft.irfftn fft.ihfft", _inexact)


def _common(nest: Any) -> Any:
    """Nested lists of operands, all in their common dtype."""
    leaves, node = trees.flatten(nest, trace_ints=True)
    dtype = np.result_type(*map(operands.dtype_of, leaves))
    return trees.unflatten(node, [wrap(operands.value_of(leaf, dtype)) for leaf in leaves])


def _place_of_extreme(name: str, *args: Any, **kwargs: Any) -> Any:
    places = _call(getattr(jnp, name), name, _same, 1, True, *args, **kwargs)
    checks.require((places >= 0).read(), ValueError, "All-NaN slice encountered")  # for which JAX gives -1
    return places


FUNCTIONS.update({f: functools.partial(_place_of_extreme, f.__name__) for f in (np.nanargmax, np.nanargmin)})


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    overflow.check_array(values, operands.dtype_of(operands.operand(arr)))
    return _call(jnp.insert, "insert", _same, 1, False, arr, obj, values, axis)


@implements(np.pad)
def pad(array: Any, *args: Any, **kwargs: Any) -> Any:
    if "constant_values" in kwargs:
        fillers = list(np.ravel(operands.operand(kwargs["constant_values"])))
        overflow.check_element(fillers, operands.dtype_of(operands.operand(array)))
    return _call(jnp.pad, "pad", _same, 1, False, array, *args, **kwargs)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    return foreign.call_jax(jnp.linalg.multi_dot, "multi_dot", [_common(list(arrays))], {}, key=np.linalg.multi_dot)


@implements(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, *args: Any, **kwargs: Any) -> Any:
    result = foreign.call_jax(
        jnp.nan_to_num, "nan_to_num", [operands.traced(x), True, *args], kwargs, key=np.nan_to_num
    )
    if not copy and isinstance(x, np.ndarray):
        return dispatch.store(x, result)
    return memory_order.as_numpys(result, np.nan_to_num, x)
