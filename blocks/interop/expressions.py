"""Qiskit's parameter expressions as arithmetic on numbers, which may be traced, and the other way."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.extras import require

_UNARY = {name: getattr(np, name.lower()) for name in ["sin", "cos", "tan", "asin", "acos", "atan", "exp", "log"]}
_UNARY |= {"Abs": np.abs, "sign": np.sign, "conjugate": np.conj, "re": np.real, "im": np.imag, "arg": np.angle}
_BINARY = {"Add": operator.add, "Mul": operator.mul, "Pow": operator.pow}
# A power of two that is so large that no offset shows in a slope.
_STEP = 2.0**100
_SMALL = 2.0**-30


def is_symbolic(value: Any) -> bool:
    return bool(getattr(value, "parameters", None))


def as_weight(weight: Any) -> Array:
    if tracer.is_traced(weight):
        return weight
    if np.ndim(weight):
        raise ValueError(f"the weight {weight} is a batch of numbers: convert the operators one by one")
    try:
        number = complex(weight)
    except (TypeError, RuntimeError):
        raise ValueError(f"the weight {weight} is not a number: bind its parameters first") from None
    return number if number.imag else number.real


def evaluate(expression: Any, values: Mapping[Any, Array]) -> Array:
    """A number, or an expression in the parameters that are the keys of `values`."""
    if not is_symbolic(expression):
        if not np.isfinite(number := float(expression)):
            raise ValueError(f"an angle is {number}")
        return number
    # These include parameters that have cancelled: 0 * a + b is a symbol to Qiskit, and has two.
    symbols = sorted(expression.parameters, key=str)
    if missing := [symbol.name for symbol in symbols if symbol not in values]:
        raise ValueError(f"a gate's definition has the parameter {missing[0]}, which its circuit does not")
    if len(symbols) == 1 and expression.is_symbol():
        return values[symbols[0]]
    if form := _linear_form(expression, symbols):  # Nearly all are linear, which needs no SymPy.
        offset, slopes = form
        terms = [values[s] if slope == 1 else slope * values[s] for slope, s in zip(slopes, symbols) if slope]
        return functools.reduce(operator.add, [*terms, offset] if offset or not terms else terms)
    sympy, tree = require("sympy", "qiskit"), expression.sympify()
    tree = tree.xreplace({symbol: sympy.Symbol(symbol.name, real=True) for symbol in tree.free_symbols})
    with np.errstate(all="ignore"):
        angle = _evaluate_tree(tree, {s.name: _as_operand(values[s]) for s in symbols})
    if np.iscomplexobj(angle):
        raise ValueError(f"the angle {expression} is complex")
    if not tracer.is_traced(angle) and not np.isfinite(angle):
        raise ValueError(f"the angle {expression} is {angle} at these values")
    return angle


def _linear_form(expression: Any, symbols: Sequence[Any]) -> tuple[float, list[float]] | None:
    """Its offset and slopes, unless a slope is no number or Qiskit has no derivative."""
    first, second = np.sin(np.arange(1, 2 * len(symbols) + 1)).reshape(2, -1)
    with contextlib.suppress(TypeError, RuntimeError, ZeroDivisionError):
        points = np.zeros(len(symbols)), first + second, first, second
        offset, both, one, other = (float(expression.bind(dict(zip(symbols, x.tolist())))) for x in points)
        # Qiskit can take minutes over the derivative of a short product, so it is asked only for what looks linear.
        if math.isclose(offset + both, one + other, abs_tol=1e-9):
            return offset, [float(expression.gradient(symbol)) for symbol in symbols]
    return None


def _as_operand(value: Array) -> Array:
    """Python's floats would give a complex root of a negative number, where traced ones give NaN."""
    return value if tracer.is_traced(value) else np.float64(value)


def _evaluate_tree(node: Any, values: Mapping[str, Array]) -> Array:
    if node.is_number:
        return int(node) if node.is_Integer else as_weight(node)
    if node.is_Symbol:
        return values[node.name]
    name, operands = type(node).__name__, [_evaluate_tree(operand, values) for operand in node.args]
    if name in _BINARY:
        return functools.reduce(_BINARY[name], operands)
    if name not in _UNARY:
        raise ValueError(f"the function {name} in the angle {node} is not supported")
    return _UNARY[name](*operands)


def scaled(expression: Any, factor: complex) -> Any:
    """Qiskit takes a product with a tiny number for that number, so such a factor is applied in parts."""
    while 0 < abs(factor) < _SMALL:
        expression, factor = expression * _SMALL, factor / _SMALL
    return expression * factor


def linear_expressions(function: Callable[[Array], Array], symbols: Sequence[Any]) -> list[Any]:
    """The elements of `function(symbols)`, if at points of all sizes they are linear in the symbols, plus constants."""
    size = len(symbols)
    points = np.random.default_rng(0).uniform(-1, 1, (32, size)) * np.repeat([0.1, 1, 10, 1000], 8)[:, None]
    with np.errstate(all="ignore"):
        offsets = function(np.zeros(size))
        slopes = np.array([function(step) - offsets for step in _STEP * np.eye(size)]) / _STEP
        errors = np.abs([function(point) for point in points] - (points @ slopes + offsets))
        is_linear = np.isfinite(slopes).all() and errors <= 1e-13 * (np.abs(points) @ np.abs(slopes) + np.abs(offsets))
    if not np.all(is_linear):
        raise ValueError(
            "only angles that are linear in the parameters can stay unbound: export `ansatz(x)` for numbers x, or let "
            "each such angle be a parameter"
        )
    return [
        sum((scaled(symbols[i], float(column[i])) for i in np.flatnonzero(column).tolist()), float(offset))
        for column, offset in zip(slopes.T, offsets)
    ]
