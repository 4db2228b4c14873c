"""OpenQASM's classical types and their arithmetic.

A value is a Python number, one of the two sized kinds below, or Qiskit's expression if it depends on an `input`.
"""

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from blocks.interop.expressions import is_symbolic, scaled

CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e, "ℇ": math.e}
# The width of an `int`, a `uint` or an `angle` that is declared without one.
MACHINE_WIDTH = 64


class Word(int):
    """An integer or a string of bits with a declared width, to which it wraps."""

    width: int
    is_signed: bool

    def __new__(cls, value: int, width: int, is_signed: bool = False) -> Self:
        lowest = -(1 << width - 1) if is_signed else 0
        word = super().__new__(cls, (value - lowest) % (1 << width) + lowest)
        word.width, word.is_signed = width, is_signed
        return word


class Angle(float):
    """A multiple of 2π / 2^width from 0 up to 2π, which is left out. `ticks` is the multiple."""

    ticks: Word

    def __new__(cls, ticks: int, width: int) -> Self:
        word = Word(ticks, width)
        angle = super().__new__(cls, math.tau * (word / (1 << width)))
        angle.ticks = word
        return angle


def number(value: Any, role: str) -> Any:
    if is_symbolic(value):
        raise ValueError(f"{role} cannot depend on an input")
    return value


def integer(value: Any, role: str) -> int:
    if not isinstance(number(value, role), int):
        raise ValueError(f"{role} must be an integer, not {value}")
    return int(value)


def real(value: Any, role: str) -> Any:
    """A finite float, or an expression in the inputs."""
    if is_symbolic(value):
        return value
    if isinstance(value, complex) or not math.isfinite(value):
        raise ValueError(f"{role} is {value}, but must be real and finite")
    return float(value)


def as_integer(value: Any, width: int | None, is_signed: bool) -> int:
    whole = value if isinstance(value, int) else int(real(number(value, "an integer"), "an integer"))
    return Word(whole, width or MACHINE_WIDTH, is_signed)


def as_float(value: Any, width: int | None) -> Any:
    value = real(value, "a float")
    if is_symbolic(value) or width not in (16, 32):
        return value
    with np.errstate(over="ignore"):
        return real(np.dtype(f"float{width}").type(value), f"a float[{width}]")


def as_angle(value: Any, width: int | None) -> Any:
    """An expression in the inputs stays a real number, as an `input angle` does."""
    if is_symbolic(value):
        return value
    width = width or MACHINE_WIDTH
    return Angle(round(real(value, "an angle") / math.tau % 1 * 2**width), width)


def unary(sign: str, value: Any) -> Any:
    if sign == "-":
        return Angle(-value.ticks, value.ticks.width) if isinstance(value, Angle) else -value
    if sign == "!" or isinstance(value, bool):
        return not number(value, "a condition")
    if isinstance(value, Angle):
        return Angle(~value.ticks, value.ticks.width)
    return _like(value, ~integer(value, "the operand of ~"))


def _like(model: Any, value: int) -> int:
    return Word(value, model.width, model.is_signed) if isinstance(model, Word) else value


def _quotient(left: Any, right: Any) -> Any:
    """Integers divide as in C, towards zero."""
    if not is_symbolic(right) and right == 0:
        raise ValueError("division by zero")
    if isinstance(left, int) and isinstance(right, int):
        return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return scaled(left, 1 / right) if is_symbolic(left) and not is_symbolic(right) else left / right


def _remainder(left: Any, right: Any) -> Any:
    """It has the sign of `left`, as in C."""
    whole = _quotient(number(left, "a remainder"), number(right, "a remainder"))
    return left - right * whole if isinstance(whole, int) else math.fmod(left, right)


def _product(left: Any, right: Any) -> Any:
    if is_symbolic(left) == is_symbolic(right):
        return left * right
    return scaled(left, right) if is_symbolic(left) else scaled(right, left)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1 and exponent > MACHINE_WIDTH:
        raise ValueError(f"{base} ** {exponent} does not fit in {MACHINE_WIDTH} bits")
    return base**exponent


_Operation = Callable[[Any, Any], Any]
_ARITHMETIC: dict[str, _Operation] = {
    "+": operator.add,
    "-": operator.sub,
    "*": _product,
    "/": _quotient,
    "%": _remainder,
    "**": _power,
}
_COMPARISONS: dict[str, _Operation] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_BITWISE: dict[str, _Operation] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def binary(sign: str, left: Any, right: Any) -> Any:
    if (angle := next((side for side in (left, right) if isinstance(side, Angle)), None)) is not None:
        return _with_angle(sign, left, right, angle.ticks.width)
    if sign in _COMPARISONS:
        return _COMPARISONS[sign](number(left, "a comparison"), number(right, "a comparison"))
    if sign in _ARITHMETIC:
        # Qiskit takes only Python's own numbers, and unary plus makes one of a bool or a `Word`.
        result = _ARITHMETIC[sign](*(side if is_symbolic(side) else +side for side in (left, right)))
        if isinstance(result, int) and result.bit_length() > MACHINE_WIDTH:
            raise ValueError(f"{left} {sign} {right} does not fit in {MACHINE_WIDTH} bits")
        return result
    bits, other = (integer(side, f"an operand of {sign}") for side in (left, right))
    if sign in _BITWISE:
        widest = max(left, right, key=lambda side: getattr(side, "width", MACHINE_WIDTH))
        return _like(widest, _BITWISE[sign](left, right))
    if sign == ">>":
        return _like(left, bits >> other)
    return (
        _like(left, bits << min(other, left.width)) if isinstance(left, Word) else binary("*", bits, _power(2, other))
    )


def _with_angle(sign: str, left: Any, right: Any, width: int) -> Any:
    """Between angles, and with an integer factor, arithmetic is that of the ticks. Otherwise an angle is a float."""
    are_angles = isinstance(left, Angle) and isinstance(right, Angle)
    if sign in _COMPARISONS or (are_angles and sign in ("+", "-", "/", *_BITWISE)):
        width = max(side.ticks.width for side in (left, right) if isinstance(side, Angle))
        first, second = (_ticks(number(side, "a comparison"), width) for side in (left, right))
        if sign in _COMPARISONS or sign == "/":
            return binary(sign, first, second)
        return Angle((_ARITHMETIC | _BITWISE)[sign](first, second), width)
    if sign == "*" and isinstance(left, int):
        left, right = right, left
    if isinstance(right, int) and sign in ("*", "/", "<<", ">>"):
        return Angle(left.ticks * right if sign == "*" else binary(sign, left.ticks, right), width)
    return binary(sign, *(float(side) if isinstance(side, Angle) else side for side in (left, right)))


def _ticks(value: Any, width: int) -> int:
    return value.ticks << width - value.ticks.width if isinstance(value, Angle) else int(as_angle(value, width).ticks)


def _rotated(word: Any, distance: Any) -> Word:
    if not isinstance(word, Word):
        raise ValueError(f"only a value of a declared width can be rotated, and {word} has none")
    bits, distance = word % (1 << word.width), integer(distance, "a distance") % word.width
    return Word(bits << distance | bits >> word.width - distance, word.width, word.is_signed)


def _analytic(name: str) -> Callable[[Any], Any]:
    """The function of that name in Qiskit, which `math` and `cmath` spell with `a` for `arc`."""

    def function(value: Any) -> Any:
        if is_symbolic(value):
            return value**0.5 if name == "sqrt" else getattr(value, name)()
        try:
            return getattr(cmath if isinstance(value, complex) else math, name.replace("arc", "a"))(value)
        except (ValueError, OverflowError):
            raise ValueError(f"{name}({value}) is not a finite real number") from None

    return function


_ANALYTIC = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "sqrt")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _analytic(name) for name in _ANALYTIC},
    "ceiling": lambda value: float(math.ceil(number(value, "`ceiling`"))),
    "floor": lambda value: float(math.floor(number(value, "`floor`"))),
    "real": lambda value: number(value, "`real`").real,
    "imag": lambda value: float(number(value, "`imag`").imag),
    "popcount": lambda value: integer(value, "the argument of `popcount`").bit_count(),
    "mod": _remainder,
    "rotl": _rotated,
    "rotr": lambda word, distance: _rotated(word, -distance),
    # The specification lacks these, but Qiskit writes them.
    **{name.replace("arc", "a"): _analytic(name) for name in _ANALYTIC if name.startswith("arc")},
    "abs": abs,
    "conj": lambda value: value.conjugate(),
    "sign": lambda value: value.sign() if is_symbolic(value) else float(np.sign(value)),
}


def call(name: str, arguments: list[Any]) -> Any:
    if name not in _FUNCTIONS:
        raise ValueError(f"'{name}' is not a built-in function")
    if len(arguments) != (count := 2 if name in ("mod", "rotl", "rotr") else 1):
        raise ValueError(f"'{name}' takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
    return _FUNCTIONS[name](*arguments)
