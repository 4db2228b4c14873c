"""Numbers that an integer array cannot hold. NumPy wraps the elements of arrays, but refuses many single numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.ir.tensors import DType
from tracer.tracing import checks, operands, ops, scalars
from tracer.tracing.array import is_python_number, is_traced
from tracer.tracing.frames import Value

_PLAIN = (list, tuple, int, float, np.integer, np.floating)


def check_element(item: Any, dtype: DType) -> None:
    """As `array[0] = item` does: it refuses Python's numbers and, for a signed dtype, NumPy's scalars too."""
    if dtype.kind not in "iu":
        return
    if is_traced(item):
        if item.kind == "number" or (item.kind == "scalar" and dtype.kind == "i"):
            _require_fit(item.read(), dtype)
    elif operands.holds_traced(item):
        for part in item:
            check_element(part, dtype)
    elif isinstance(item, _PLAIN):
        np.array([item], dtype)


def check_array(item: Any, dtype: DType) -> None:
    """As `np.array(item, dtype)` does, which casts a NumPy scalar unless that is in a list."""
    if not isinstance(item, np.generic):
        check_element(item, dtype)


def check_operand(item: Any, dtype: DType) -> None:
    """As a ufunc does, which only refuses Python's ints."""
    if dtype.kind in "iu" and is_python_int(item):
        check_element(item, dtype)


def is_python_int(item: Any) -> bool:
    return is_python_number(item) and isinstance(item, int) and not isinstance(item, bool)


def _refuses(call: Callable[[Any, int], Any]) -> bool:
    try:
        call(np.zeros(1, np.int8), 128)
    except OverflowError:
        return True
    return False


# NumPy's newer releases treat a Python int in these as a ufunc does.
IS_CHECKED_BY_WHERE = _refuses(lambda array, number: np.where(True, array, number))
IS_CHECKED_BY_AT = _refuses(lambda array, number: np.add.at(array, [0], number))


def _require_fit(value: Value, dtype: DType) -> None:
    match value.origin:
        case ("op", "stablehlo.convert", (source,), _) if source.dtype == np.uint64 and value.dtype == np.int64:
            value = source  # `item()` gives an int64, which may have wrapped
    if value.dtype == dtype or np.can_cast(value.dtype, dtype):
        return
    limits, known = np.iinfo(dtype), scalars.bounds(value)
    if known and limits.min <= known[0] and known[1] <= limits.max:
        return
    if value.dtype.kind in "fc":
        value = ops.convert(value, np.dtype(np.float64))
        checks.require(ops.compare("EQ", value, value), ValueError, "cannot convert float NaN to integer")
        low = ops.compare("GE", ops.elementwise("stablehlo.ceil", [value]), ops.constant(float(limits.min)))
        high = ops.compare("LT", value, ops.constant(float(limits.max + 1)))  # a power of two, and so exact
    else:
        own = np.iinfo(value.dtype)
        low = ops.compare("GE", value, ops.constant(max(limits.min, own.min), value.dtype))
        high = ops.compare("LE", value, ops.constant(min(limits.max, own.max), value.dtype))
    checks.require(
        ops.elementwise("stablehlo.and", (low, high)), OverflowError, f"a number is out of bounds for {dtype}"
    )
