"""Python's arithmetic on traced Python numbers. It raises where NumPy's gives NaN or infinity, or wraps round.

A number keeps the range that it is known to lie in, so that what follows from a loop's counter needs no checks.
"""

import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracer.arrays.ufuncs import call_ufunc
from tracer.errors import RefusedValueError, TraceError, is_called_by_library
from tracer.tracing import checks, operands, ops, scalars
from tracer.tracing.array import TracedArray, is_traced, wrap
from tracer.tracing.checks import TOO_WIDE

Range = tuple[Any, Any]  # the least and the greatest value

INT64: Range = (-(2**63), 2**63 - 1)

_EXACT_IN_FLOAT = 2**53
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_NEVER_FAIL_ON_FLOATS = (operator.add, operator.sub, operator.mul, operator.neg, operator.pos)
_SHIFTS = (operator.lshift, operator.rshift)
# The low 64 bits of what these give depend on no other bits of their operands.
_MODULAR = (operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor)
_ZERO_TO_NEGATIVE = "zero cannot be raised to a negative or complex power"


def apply(operation: Any, ufunc: np.ufunc, numbers: Sequence[Any]) -> Any:
    """`operation(*numbers)`, of which one or more is traced. NumPy calls the operation `ufunc`.

    An int that has passed 64 bits is refused when it is used, unless only its low bits are, as in a hash.
    """
    if not any(map(_is_guarded, numbers)) or not all(isinstance(number, int) for number in numbers):
        return _apply(operation, ufunc, numbers)
    others = [range_of(number) for number in numbers if not _is_guarded(number)]
    is_masked = operation is operator.and_ and any(low >= 0 for low, _ in others)
    is_reduced = operation is operator.mod and not is_traced(n := numbers[1]) and n > 0 and n.bit_count() == 1
    if not (is_reduced or operation in _MODULAR):
        return _apply(operation, ufunc, numbers)
    low_bits, conditions = zip(*map(_unguarded, numbers))
    result = _apply(operation, ufunc, low_bits)
    if is_masked or is_reduced:
        return result
    result, fits = _unguarded(result)
    return _guarded(result, functools.reduce(np.logical_and, conditions, fits), INT64)


def _is_guarded(number: Any) -> bool:
    return is_traced(number) and isinstance(number.buffer, checks.GuardedBuffer)


def _guarded(low_bits: Any, fits: Any, known: Range) -> Any:
    buffer = checks.GuardedBuffer(low_bits.read(), fits.read(), OverflowError, TOO_WIDE)
    buffer.range = known
    return TracedArray(buffer, None, "number")


def _unguarded(number: Any) -> tuple[Any, Any]:
    """An int's low 64 bits, and whether it has no others."""
    if not _is_guarded(number):
        return number, True
    low_bits, fits = number.buffer.unchecked()
    return wrap(low_bits, "number"), wrap(fits)


def _apply(operation: Any, ufunc: np.ufunc, numbers: Sequence[Any]) -> Any:
    types = [number.__class__ for number in numbers]
    if operation in _NEVER_FAIL_ON_FLOATS and set(types) == {float} and not all(map(range_of, numbers)):
        return as_number(call_ufunc(ufunc, "__call__", numbers, {}))  # the commonest case, and quicker so
    if operation is operator.invert:
        types = [int if kind is bool else kind for kind in types]  # Python warns of ~True
    result_type = type(operation(*(kind(1) for kind in types)))  # raises Python's own TypeError
    if operation in _COMPARISONS:
        return as_number(_compare(operation, ufunc, *numbers))
    if operation is operator.pow and result_type is int and range_of(numbers[1])[1] < 0:
        result_type = float
    work_type = complex if complex in types else result_type
    converted = [convert(number, work_type) for number in numbers]
    if work_type is int and not all(is_traced(number) or INT64[0] <= number <= INT64[1] for number in numbers):
        raise TraceError(TOO_WIDE)
    if operation is operator.pow and work_type is int:
        result = _integer_power(*converted)
    else:
        result = as_number(call_ufunc(ufunc, "__call__", converted, {}))
    if result_type is bool or is_called_by_library():
        return result
    ranges = [range_of(number) for number in numbers]
    if operation in _DIVISIONS and _may_be_zero(numbers[1]):
        _require(converted[1] != 0, ZeroDivisionError, "division by zero")
    elif operation in _SHIFTS and ranges[1][0] < 0:
        _require(converted[1] >= 0, ValueError, "negative shift count")
    elif operation is operator.pow:
        _check_power(numbers[0], numbers[1], result)
    elif operation is operator.abs and work_type is complex:
        require_finite(result, converted, OverflowError, "absolute value too large")
    if result_type is int:
        return _with_width_check(operation, ufunc, converted, ranges, result)
    if result_type is float and None not in ranges and _is_monotonic(operation, ranges):
        result.buffer.range = extremes(operation, ranges)
    return result


def as_number(scalar: Any) -> Any:
    return wrap(scalar.read(), "number") if is_traced(scalar) else scalar


def convert(number: Any, kind: type) -> Any:
    """As `kind(number)` does, for a `kind` that is no narrower."""
    if not is_traced(number):
        return kind(number)
    return number if number.__class__ is kind else wrap(operands.value_of(number, np.dtype(kind)), "number")


def range_of(number: Any) -> Any:
    """None for a complex number, and for a float that may be anything."""
    if not is_traced(number):
        return None if isinstance(number, complex) else (number, number)
    buffer = number.buffer
    if buffer.range or buffer.dtype.kind in "fc":
        return buffer.range
    return (0, 1) if buffer.dtype.kind == "b" else scalars.bounds(number.read()) or INT64


def extremes(function: Callable[..., Any], ranges: Sequence[Range | None]) -> Range | None:
    """The range of a function's values at the ends of its operands' ranges, if those are all real and finite."""
    if None not in ranges:
        with contextlib.suppress(ArithmeticError, ValueError):
            values = [function(*corner) for corner in itertools.product(*ranges)]  # type: ignore[arg-type]
            if all(not isinstance(value, complex) and math.isfinite(value) for value in values):
                return min(values), max(values)
    return None


def require_finite(result: Any, numbers: Sequence[Any], error: type[Exception], message: str) -> None:
    """Raise `error` where finite numbers have an infinite result."""
    _require(~(np.isinf(result) & all_finite(numbers)), error, message)


def all_finite(numbers: Sequence[Any]) -> Any:
    first, *others = map(np.isfinite, numbers)
    return first & others[0] if others else first


def _require(holds: Any, error: type[Exception], message: str) -> None:
    if is_traced(holds):
        checks.require(holds.read(), error, message)
    elif not holds:  # the call may never come this way, as in a branch that is not taken
        checks.require(ops.constant(False), error, message)


def _may_be_zero(number: Any) -> bool:
    if not is_traced(number):
        return bool(number == 0)
    known = range_of(number)
    return known is None or bool(known[0] <= 0 <= known[1])


def _is_monotonic(operation: Any, ranges: list[Range]) -> bool:
    """Whether it never falls, or never rises, as one float grows. Its extremes are then at the ends of the ranges."""
    if operation is operator.truediv:
        return not ranges[1][0] <= 0 <= ranges[1][1]
    if operation is operator.pow:
        return bool(ranges[0][0] > 0)
    return operation in _NEVER_FAIL_ON_FLOATS


def _magnitude(known: Range) -> Any:
    return max(map(abs, known))


def _compare(operation: Any, ufunc: np.ufunc, left: Any, right: Any) -> Any:
    """Python compares an int with a float exactly, where NumPy would round the int first."""
    pair = (left, right)
    is_wide = [isinstance(n, int) and _magnitude(range_of(n)) > _EXACT_IN_FLOAT for n in pair]
    if all(isinstance(n, int) for n in pair):
        if not all(is_traced(n) or INT64[0] <= n <= INT64[1] for n in pair):
            return operation(*(0 if is_traced(n) else n for n in pair))
        return ufunc(left, right)
    if not any(is_wide) or any(not is_traced(n) and abs(n) < _EXACT_IN_FLOAT for n in pair):
        return ufunc(left, right)
    whole = pair[is_wide.index(True)]
    rounded = convert(whole, float)
    if is_traced(whole):
        low_bits = np.bitwise_and(whole, 2**11 - 1)  # without them, it is exact as a float
        lost = np.subtract(whole, low_bits).astype(float) - rounded + low_bits
    else:
        lost = float(whole - int(rounded))
    near = [rounded if wide else n for n, wide in zip(pair, is_wide)]
    return np.where(np.equal(*near), ufunc(*(lost if wide else 0.0 for wide in is_wide)), ufunc(*near))


def _integer_power(base: Any, exponent: Any) -> Any:
    """Unsigned integers give the same bits, and NumPy's check of the exponent's sign does not apply to them."""
    if not is_traced(exponent):
        return as_number(np.power(_unsigned(base), exponent).astype(np.int64))
    return as_number(np.power(_unsigned(base), _unsigned(exponent)).astype(np.int64))


def _unsigned(number: Any) -> Any:
    return operands.strongly_typed(number).astype(np.uint64)


def _check_power(base: Any, exponent: Any, result: Any) -> None:
    bases, exponents = range_of(base), range_of(exponent)
    may_be_negative = exponents is None or exponents[0] < 0
    base, power = (convert(n, complex if isinstance(result, complex) else float) for n in (base, exponent))
    if isinstance(result, complex):
        if may_be_negative and _may_be_zero(base):
            is_allowed = np.equal(power.imag, 0) & ~np.less(power.real, 0)
            _require(np.not_equal(base, 0) | is_allowed, ZeroDivisionError, _ZERO_TO_NEGATIVE)
        _require(np.isfinite(result) | ~all_finite([base, power]), OverflowError, "complex exponentiation")
        return
    if may_be_negative and (bases is None or bases[0] <= 0 <= bases[1]):
        _require(~(np.equal(base, 0) & np.less(power, 0) & np.isfinite(power)), ZeroDivisionError, _ZERO_TO_NEGATIVE)
    if isinstance(result, int):
        if may_be_negative:
            message = "an int to a negative power is a float, and a traced number cannot change its type: write 2.0**n"
            _require(np.greater_equal(power, 0), RefusedValueError, message)
        return
    is_whole = isinstance(exponent, int) or (not is_traced(exponent) and exponent.is_integer())
    if not is_whole and (bases is None or bases[0] < 0):
        message = (
            "a negative number to a fractional power is complex, and a traced number cannot change its type: "
            "write (x + 0j) ** y"
        )
        _require(~(np.less(base, 0) & np.isfinite(base) & (np.floor(power) < power)), RefusedValueError, message)
    is_root = exponents is not None and 0 <= exponents[0] <= exponents[1] <= 1
    nears_zero = may_be_negative and (bases is None or bases[0] <= 0 <= bases[1])
    if not is_root and (nears_zero or not extremes(math.pow, [bases, exponents])):
        require_finite(result, [base, power], OverflowError, "Numerical result out of range")


def _with_width_check(operation: Any, ufunc: np.ufunc, numbers: Sequence[Any], ranges: list[Range], result: Any) -> Any:
    """The result with its range, and guarded if it may have wrapped round."""
    low, high = _integer_range(operation, ranges)
    result.buffer.range = max(low, INT64[0]), min(high, INT64[1])
    if result.buffer.range == (low, high):
        return result
    floats = [convert(number, float) for number in numbers]
    if operation is operator.lshift:
        ufunc, floats = np.multiply, [floats[0], np.exp2(np.minimum(floats[1], 65))]
    # Wrapping changes a number by 2**64 or more, and rounding changes one that fits by far less.
    return _guarded(result, np.abs(ufunc(*floats) - result) < 2.0**63, result.buffer.range)


def _integer_range(operation: Any, ranges: list[Range]) -> Range:
    """Where the exact result lies, if there is no error. Past 64 bits, it only tells that the result may be so."""
    first, last = ranges[0], ranges[-1]
    if operation in _SHIFTS or operation is operator.pow:
        last = (min(max(last[0], 0), 65), min(max(last[1], 0), 65))
    if operation is operator.pow:
        largest = max(_magnitude(first), 1) ** last[1]
        return (-largest if first[0] < 0 else min(first[0], 1)), largest
    if operation is operator.mod:
        return min(last[0] + 1, 0), max(last[1] - 1, 0)
    if operation is operator.abs:
        return max(first[0], -first[1], 0), _magnitude(first)
    if operation is operator.floordiv and last[0] <= 0 <= last[1]:
        return -_magnitude(first), _magnitude(first)
    if operation in (operator.and_, operator.or_, operator.xor):
        limit = 2 ** max((end if end >= 0 else ~end).bit_length() for end in (*first, *last))
        masks = [high for low, high in ranges if low >= 0]
        if operation is operator.and_ and masks:
            return 0, min(masks)
        return (0 if len(masks) == 2 else -limit), limit - 1
    return extremes(operation, [first, last][: len(ranges)])  # type: ignore[return-value]
