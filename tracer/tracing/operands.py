"""Turning whatever a user passes to NumPy into traced arrays and values."""

import warnings
from typing import Any

import numpy as np

from tracer.errors import TraceError
from tracer.ir.tensors import DType, Shape
from tracer.tracing import checks, ops, scalars
from tracer.tracing.array import Kind, TracedArray, is_python_number, is_traced, wrap
from tracer.tracing.frames import Value

_SEQUENCES = (list, tuple)
_LARGEST_UINT64 = 2**64 - 1


def holds_traced(item: Any) -> bool:
    """Whether `item` is traced, or is a nest of sequences with something traced in it."""
    if isinstance(item, TracedArray):
        return item.buffer.known is None
    if type(item) is slice:
        return is_traced(item.start) or is_traced(item.stop)
    if isinstance(item, _SEQUENCES):
        for part in item:
            if type(part) is not int and holds_traced(part):
                return True
    return False


def operand(item: Any) -> Any:
    """`item` as a traced array, a NumPy array or a Python number."""
    if isinstance(item, TracedArray) or is_python_number(item):
        return item
    if isinstance(item, np.ma.MaskedArray | np.matrix):
        raise TraceError(f"{type(item).__name__} cannot be traced, as its arithmetic is not an ndarray's")
    if holds_traced(item):
        return wrap(stack([operand(part) for part in item]))
    return np.asarray(item)


def traced(item: Any) -> Any:
    """`item` as a traced array, which is `item` itself if it is one."""
    item = operand(item)
    return item if isinstance(item, TracedArray) else wrap(value_of(item), kind_of(item))


def strongly_typed(item: Any) -> Any:
    """An operand, with a Python number as NumPy's, whose dtype counts in promotion."""
    if not is_python_number(item):
        return item
    return wrap(value_of(item)) if is_traced(item) else np.asarray(item)


def destination(array: Any) -> TracedArray:
    if not isinstance(array, TracedArray):
        raise TraceError(
            "cannot write a traced value into a plain NumPy array. Pass the array as an argument, "
            "copy it with tracer.asarray, or write `a = a + b` for `a += b`"
        )
    if array.kind != "array":
        raise TypeError("a scalar cannot be written to")
    return array


def kind_of(item: Any) -> Kind:
    if isinstance(item, TracedArray):
        return item.kind
    return "number" if is_python_number(item) else "scalar" if isinstance(item, np.generic) else "array"


def shape_of(item: Any) -> Shape:
    return getattr(item, "shape", ())


def dtype_of(item: Any) -> DType:
    dtype: DType = item.dtype if hasattr(item, "dtype") else np.asarray(item).dtype
    return dtype


def promoted(*items: Any) -> DType:
    """`np.result_type` of operands, with Python numbers weak whether or not they are traced."""
    return np.result_type(*(dtype_of(item).type(0).item() if is_python_number(item) else item.dtype for item in items))


def value_of(item: Any, dtype: DType | None = None, shape: Shape | None = None) -> Value:
    """The contents of an operand, converted and broadcast."""
    if is_traced(item):
        value = item.read()
        if item.buffer.range and item.buffer.range[1] == _LARGEST_UINT64 and dtype != np.uint64:
            # The Python int that `item` makes of a uint64 has its bits in an int64.
            checks.require(ops.compare("GE", value, ops.constant(0, value.dtype)), OverflowError, checks.TOO_WIDE)
        value = value if dtype is None else ops.convert(value, dtype)
    else:
        array = np.asarray(item, dtype)
        if array.size == 1 and shape is not None:
            return ops.constant(array, shape=shape)
        value = ops.constant(array)
    return value if shape is None else ops.broadcast(value, shape)


def assignable(item: Any, dtype: DType, shape: Shape) -> Value:
    """What `array[...] = item` writes to an array of this dtype and shape."""
    item = operand(item)
    given = shape_of(item)
    extra = max(len(given) - len(shape), 0)
    if any(size != 1 for size in given[:extra]) or any(a not in (1, b) for a, b in zip(given[::-1], shape[::-1])):
        raise ValueError(f"could not broadcast input array from shape {given} into shape {shape}")
    if is_traced(item):
        warn_if_imaginary_part_is_lost(item, dtype)
    return value_of(item.reshape(given[extra:]) if extra else item, dtype, shape)


def warn_if_imaginary_part_is_lost(array: TracedArray, dtype: DType) -> None:
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)


def stack(items: list[Any], dtype: DType | None = None) -> Value:
    """Operands of one shape, joined along a new first axis."""
    shapes = {shape_of(item) for item in items}
    if len(shapes) != 1:
        raise ValueError(f"all input arrays must have the same shape, not {sorted(shapes)}")
    dtype = np.result_type(*set(map(dtype_of, items))) if dtype is None else dtype
    values = [value_of(item, dtype) for item in items]
    if shapes == {()}:
        return scalars.stack(values)
    return ops.concatenate([ops.reshape(value, (1, *value.shape)) for value in values], 0)
