"""Matrix and tensor products, as `dot_general`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tracer.arrays import memory_order
from tracer.arrays.dispatch import implements
from tracer.tracing import foreign, operands, ops
from tracer.tracing.array import TracedArray, is_traced, wrap
from tracer.tracing.frames import Value

_MOST_LABELS = 26  # NumPy's plain `einsum` takes 2**labels steps even on miniatures


def _factors(*items: Any) -> tuple[list[Value], Any]:
    """The operands in their common dtype, which is also given. Booleans are multiplied as integers."""
    items = tuple(map(operands.operand, items))
    dtype = np.result_type(*map(operands.dtype_of, items))
    return [operands.value_of(item, ops.INDEX if dtype.kind == "b" else dtype) for item in items], dtype


def _contract(left: Value, right: Value, axes: tuple[Sequence[int], Sequence[int]], dtype: Any, batch: int = 0) -> Any:
    if [left.shape[axis] for axis in axes[0]] != [right.shape[axis] for axis in axes[1]]:
        raise ValueError(f"shapes {left.shape} and {right.shape} are not aligned on axes {axes[0]} and {axes[1]}")
    return wrap(ops.convert(ops.dot(left, right, axes, (range(batch), range(batch))), dtype))


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any) -> Any:
    (left, right), dtype = _factors(a, b)
    if not left.shape or not right.shape:
        raise ValueError("matmul: an operand is a scalar; use `*`")
    has_two_batch_axes = max(len(left.shape), len(right.shape)) > 3
    if len(right.shape) <= 2 or len(left.shape) == 1:
        result = _contract(left, right, ([len(left.shape) - 1], [max(len(right.shape) - 2, 0)]), dtype)
    else:
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (ops.broadcast(value, batch + value.shape[-2:]) for value in (left, right))
        result = _contract(left, right, ([len(batch) + 1], [len(batch)]), dtype, len(batch))
    return memory_order.as_numpys(result, np.matmul, a, b) if has_two_batch_axes else result


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    (left, right), dtype = _factors(a, b)
    axes = ([len(left.shape) - 1], [max(len(right.shape) - 2, 0)]) if left.shape and right.shape else ([], [])
    return _contract(left, right, axes, dtype)


@implements(np.inner)
def inner(a: Any, b: Any) -> Any:
    return tensordot(a, b, (-1, -1) if np.ndim(a) and np.ndim(b) else 0)


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    (left, right), dtype = _factors(a, b)
    of_left, of_right = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    pairs = normalize_axis_tuple(of_left, len(left.shape)), normalize_axis_tuple(of_right, len(right.shape))
    return _contract(left, right, pairs, dtype)


@implements(np.vdot)
def vdot(a: Any, b: Any) -> Any:
    return dot(np.ravel(a).conj(), np.ravel(b))


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(a: Any, b: Any, axis: int = -1) -> Any:
    rows, columns = np.moveaxis(a, axis, -1).conj()[..., None, :], np.moveaxis(b, axis, -1)[..., None]
    return matmul(rows, columns)[..., 0, 0][()]


@implements(np.outer, np.linalg.outer)
def outer(a: Any, b: Any) -> Any:
    return np.multiply.outer(np.ravel(a), np.ravel(b))


@implements(np.einsum)
def einsum(*arguments: Any, optimize: Any = False, dtype: Any = None) -> Any:
    is_text = isinstance(arguments[0], str)
    places = range(1, len(arguments)) if is_text else range(0, len(arguments) - 1, 2)
    arrays = {place: operands.traced(arguments[place]) for place in places}
    dtype = np.result_type(*(array.dtype for array in arrays.values())) if dtype is None else dtype
    if len(arrays) == 1 and (view := _einsum_view(arguments, places[0], arrays[places[0]])) is not None:
        return view

    def with_each(change: Callable[[Any], Any]) -> list[Any]:
        return [change(arguments[place]) if place in places else item for place, item in enumerate(arguments)]

    cast = with_each(lambda item: operands.traced(item).astype(dtype))
    result = foreign.call_jax(jnp.einsum, "einsum", cast, {}, key=np.einsum)
    labels = set(filter(str.isalpha, arguments[0])) if is_text else set().union(*arguments[1::2])
    if result.ndim < 2 or (not optimize and len(labels) > _MOST_LABELS):
        return result
    if optimize:  # the path depends on the real sizes
        optimize = np.einsum_path(*with_each(lambda item: np.broadcast_to(0, np.shape(item))), optimize=optimize)[0]
    small = with_each(lambda item: memory_order.miniature(operands.operand(item), 2))
    return memory_order.like(np.einsum(*small, optimize=optimize), result)


def _einsum_view(arguments: Sequence[Any], place: int, array: TracedArray) -> TracedArray | None:
    """NumPy gives a view where one operand is only transposed or has a diagonal taken."""

    def arrange(ghost: Any) -> Any:
        return np.einsum(*arguments[:place], ghost, *arguments[place + 1 :])

    ghost = array.geometry().ghost
    return array.viewed(arrange) if is_traced(array) and np.may_share_memory(arrange(ghost), ghost) else None
