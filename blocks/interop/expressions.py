"""Qiskit's parameter expressions as arithmetic on numbers, which may be traced, and the other way."""

import contextlib
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from blocks.circuits.values import Array
from blocks.extras import require

_UNARY = {name: getattr(np, name.lower()) for name in ["sin", "cos", "tan", "asin", "acos", "atan", "exp", "log"]}
_UNARY |= {"Abs": np.abs, "sign": np.sign, "conjugate": np.conj}
_BINARY = {"Add": operator.add, "Mul": operator.mul, "Pow": operator.pow}
# A power of two that is so large that no offset shows in a slope.
_STEP = 2.0**100


def evaluate(expression: Any, values: Mapping[str, Array]) -> Array:
    """A number, or an expression in the parameters with these names."""
    symbols = sorted(getattr(expression, "parameters", ()), key=str)
    if not symbols:
        if not np.isfinite(number := float(expression)):
            raise ValueError(f"an angle is {number}")
        return number
    if missing := [symbol.name for symbol in symbols if symbol.name not in values]:
        raise ValueError(f"a gate's definition has the parameter {missing[0]}, which its circuit does not")
    if expression.is_symbol():
        return values[symbols[0].name]
    # Nearly all are linear, which needs no SymPy. Otherwise a slope is no number, or Qiskit has no derivative.
    slopes = None
    with contextlib.suppress(TypeError, RuntimeError, ZeroDivisionError):
        offset = float(expression.bind(dict.fromkeys(symbols, 0)))
        slopes = [float(expression.gradient(symbol)) for symbol in symbols]
    if slopes is None:
        require("sympy", "qiskit")
        return _evaluate_tree(expression.sympify(), values)
    terms = [slope * values[symbol.name] for slope, symbol in zip(slopes, symbols)]
    return functools.reduce(operator.add, [*terms, offset] if offset else terms)


def _evaluate_tree(node: Any, values: Mapping[str, Array]) -> Array:
    if node.is_number:
        return int(node) if node.is_Integer else float(node)
    if node.is_Symbol:
        return values[node.name]
    name, operands = type(node).__name__, [_evaluate_tree(operand, values) for operand in node.args]
    if name in _BINARY:
        return functools.reduce(_BINARY[name], operands)
    if name not in _UNARY:
        raise ValueError(f"the function {name} in the angle {node} is not supported")
    return _UNARY[name](*operands)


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
        sum((float(column[i]) * symbols[i] for i in np.flatnonzero(column).tolist()), float(offset))
        for column, offset in zip(slopes.T, offsets)
    ]
