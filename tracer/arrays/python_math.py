"""`round`, and the functions of Python's `math` module, on traced numbers. They raise as Python's do."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.arrays import dispatch, python_numbers
from tracer.arrays.python_numbers import INT64, as_number, extremes, range_of
from tracer.errors import TraceError, is_called_by_library
from tracer.tracing import checks
from tracer.tracing.array import TracedArray, is_traced

_DOMAIN = "math domain error"
_MOST_DIGITS = 22  # 10**22 is the last power of ten that a float holds exactly


def _real(item: Any) -> Any:
    """An argument as a Python int or float."""
    if isinstance(item, np.ndarray) and item.ndim:
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    if isinstance(item, complex):
        raise TypeError("must be real number, not complex")
    if isinstance(item, TracedArray) and item.kind != "number":
        return np.real(item).item()
    return item if isinstance(item, int | float) else float(item)


def _unfailing(ufunc: Any, *numbers: Any) -> Any:
    return as_number(ufunc(*(python_numbers.convert(number, float) for number in numbers)))


def _checked(function: Any, ufunc: Any, may_overflow: bool, *numbers: Any) -> Any:
    """Python's rule: it is an error to make NaN of numbers, or infinity of finite ones."""
    if not any(map(is_traced, numbers)):
        return function(*numbers)
    result, ranges = _unfailing(ufunc, *numbers), list(map(range_of, numbers))
    # Each domain is one interval. That of `pow` is too, if the base is positive.
    is_within_domain = extremes(function, ranges) and (function is not math.pow or ranges[0][0] > 0)
    if is_within_domain or is_called_by_library():
        return result
    floats = [python_numbers.convert(number, float) for number in numbers]
    checks.require(
        functools.reduce(np.logical_or, map(np.isnan, floats), ~np.isnan(result)).read(), ValueError, _DOMAIN
    )
    if function is math.pow:
        python_numbers.require_finite(np.where(np.equal(floats[0], 0), result, 0), floats, ValueError, _DOMAIN)
    error = (OverflowError, "math range error") if may_overflow else (ValueError, _DOMAIN)
    python_numbers.require_finite(result, floats, *error)
    return result


def _log(*numbers: Any) -> Any:
    logarithm, *of_base = (_checked(math.log, np.log, False, number) for number in numbers)
    return logarithm / of_base[0] if of_base else logarithm


def _whole(ufunc: np.ufunc, number: Any) -> Any:
    """A number as a Python int, once `ufunc` has rounded it."""
    if isinstance(number, int):
        return +number
    rounded, known = ufunc(number), extremes(lambda end: int(ufunc(end)), [range_of(number)])
    result = as_number(rounded.astype(np.int64))
    if known and INT64[0] <= known[0] and known[1] <= INT64[1]:
        result.buffer.range = known
    elif not is_called_by_library():
        checks.require((~np.isnan(number)).read(), ValueError, "cannot convert float NaN to integer")
        checks.require(np.isfinite(number).read(), OverflowError, "cannot convert float infinity to integer")
        checks.require(((rounded >= -(2.0**63)) & (rounded < 2.0**63)).read(), OverflowError, checks.TOO_WIDE)
    return result


@dispatch.implements(round)
def _round(number: Any, digits: int | None = None) -> Any:
    if digits is None:
        return _whole(np.rint, _real(number))
    if number.kind != "number":
        return np.round(number, digits)
    if not isinstance(number, int):
        return as_number(_round_float(number, int(digits)))
    if digits >= 0:
        return +number
    unit = 10 ** -int(digits)
    units, rest = divmod(number, unit)
    return (units + (rest + units % 2 > unit // 2)) * unit  # a tie goes to the even neighbour


def _round_float(number: Any, digits: int) -> Any:
    """Python rounds the exact value. NumPy's scaling can make a tie of a number that is just beside one."""
    if abs(digits) > _MOST_DIGITS:
        raise TraceError(f"a traced float can be rounded to at most {_MOST_DIGITS} digits: use np.round")
    size, unit = np.abs(number), 10.0 ** abs(digits)
    scaled = size * unit if digits >= 0 else size / unit
    below = np.floor(scaled)
    excess = _product_less(size, unit, below, 0.5) if digits >= 0 else -_product_less(below + 0.5, unit, size, 0)
    units = below + ((excess > 0) | ((excess == 0) & (below % 2 == 1)))
    rounded = np.where(scaled < 2.0**53, units / unit if digits >= 0 else units * unit, size)
    return np.copysign(rounded, number)


def _product_less(a: Any, b: float, c: Any, d: float) -> Any:
    """`a * b - c - d` with the right sign, where that nearly cancels. Halves of floats have exact products."""

    def halves(x: Any) -> tuple[Any, Any]:
        fraction, exponent = np.frexp(x)
        high = np.ldexp(np.rint(fraction * 2**26), exponent - 26)
        return high, x - high

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    return a_high * b_high - c - d + (a_high * b_low + a_low * b_high) + a_low * b_low


def _rows(names: str, implementation: Callable[[Any, Any], Callable[..., Any]]) -> dict[Any, Callable[..., Any]]:
    return {getattr(math, name): implementation(getattr(math, name), getattr(np, name)) for name in names.split()}


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **_rows(
        "atan atan2 tanh asinh cbrt fabs copysign degrees radians isnan isinf isfinite",
        lambda _, ufunc: functools.partial(_unfailing, ufunc),
    ),
    **_rows(
        "sin cos tan asin acos acosh atanh log2 log10 log1p sqrt",
        lambda function, ufunc: functools.partial(_checked, function, ufunc, False),
    ),
    **_rows("sinh cosh exp exp2 expm1 pow", lambda function, ufunc: functools.partial(_checked, function, ufunc, True)),
    **_rows("floor ceil trunc", lambda _, ufunc: functools.partial(_whole, ufunc)),
    math.log: _log,
    math.hypot: functools.partial(_unfailing, lambda first, *others: functools.reduce(np.hypot, others, np.abs(first))),
}


def call(function: Any, *args: Any) -> Any:
    """`function(*args)`, for one of `FUNCTIONS`."""
    with contextlib.suppress(ValueError):
        function(*[0.5] * len(args))  # raises Python's own TypeError for too many arguments
    return FUNCTIONS[function](*map(_real, args))


# `math` reaches these through methods of the number, so they need no stand-in.
dispatch.FUNCTIONS.update(
    {function: functools.partial(call, function) for function in (math.floor, math.ceil, math.trunc)}
)
