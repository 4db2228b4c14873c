"""The elementwise ops: how NumPy spells each, and how JAX replays it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from tracer.ir import slopes


class Elementwise(NamedTuple):
    op: str
    replay: Callable[..., Any]
    # The ufuncs that this op computes, each with the kinds of dtype for which it does.
    ufuncs: dict[np.ufunc, str]


def _or_if_boolean(numeric: Callable[..., Any], boolean: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: boolean(x, y) if x.dtype == bool else numeric(x, y)


def integer_power(base: Any, exponent: Any) -> Any:
    """By repeated squaring. `jnp.power` reads only the six lowest bits of the exponent."""

    def step(_: Any, state: Any) -> Any:
        product, square, bits = state
        return jnp.where(bits & 1, product * square, product), square * square, bits >> 1

    product = lax.fori_loop(0, 8 * exponent.dtype.itemsize, step, (jnp.ones_like(base), base, exponent))[0]
    return jnp.where((exponent < 0) & (abs(base) != 1), 0, product)


def _power(base: Any, exponent: Any) -> Any:
    return (integer_power if base.dtype.kind in "iu" else slopes.power)(base, exponent)


ELEMENTWISE = [
    Elementwise("stablehlo.add", _or_if_boolean(lax.add, lax.bitwise_or), {np.add: "iufc"}),
    Elementwise("stablehlo.subtract", lax.sub, {np.subtract: "iufc"}),
    Elementwise("stablehlo.multiply", _or_if_boolean(lax.mul, lax.bitwise_and), {np.multiply: "iufc"}),
    Elementwise("stablehlo.divide", lax.div, {np.divide: "fc"}),
    Elementwise("stablehlo.remainder", lax.rem, {np.fmod: "f"}),
    Elementwise("stablehlo.negate", lax.neg, {np.negative: "iufc"}),
    Elementwise("stablehlo.power", _power, {np.power: "f", np.float_power: "f"}),
    Elementwise("stablehlo.maximum", lax.max, {np.maximum: "iuf"}),
    Elementwise("stablehlo.minimum", lax.min, {np.minimum: "iuf"}),
    Elementwise("stablehlo.abs", slopes.absolute, {np.absolute: "ifc", np.fabs: "f"}),
    Elementwise("stablehlo.sign", lax.sign, {np.sign: "i"}),
    Elementwise("stablehlo.sqrt", lax.sqrt, {np.sqrt: "f"}),
    Elementwise("stablehlo.rsqrt", lax.rsqrt, {}),
    Elementwise("stablehlo.cbrt", lax.cbrt, {np.cbrt: "f"}),
    Elementwise("stablehlo.exponential", lax.exp, {np.exp: "fc"}),
    Elementwise("stablehlo.exponential_minus_one", lax.expm1, {np.expm1: "f"}),
    Elementwise("stablehlo.log", lax.log, {np.log: "fc"}),
    Elementwise("stablehlo.log_plus_one", lax.log1p, {np.log1p: "fc"}),
    Elementwise("stablehlo.logistic", lax.logistic, {}),
    Elementwise("stablehlo.sine", lax.sin, {np.sin: "f"}),
    Elementwise("stablehlo.cosine", lax.cos, {np.cos: "f"}),
    Elementwise("stablehlo.tan", lax.tan, {np.tan: "f"}),
    Elementwise("stablehlo.tanh", lax.tanh, {np.tanh: "f"}),
    Elementwise("stablehlo.atan2", lax.atan2, {np.arctan2: "f"}),
    Elementwise("stablehlo.floor", lax.floor, {np.floor: "f"}),
    Elementwise("stablehlo.ceil", lax.ceil, {np.ceil: "f"}),
    Elementwise("stablehlo.round_nearest_afz", lax.round, {}),
    Elementwise(
        "stablehlo.round_nearest_even", lambda x: lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN), {np.rint: "f"}
    ),
    Elementwise("stablehlo.is_finite", lax.is_finite, {np.isfinite: "f"}),
    Elementwise(
        "stablehlo.and",
        lax.bitwise_and,
        {np.bitwise_and: "biu", np.logical_and: "b", np.multiply: "b", np.minimum: "b"},
    ),
    Elementwise(
        "stablehlo.or", lax.bitwise_or, {np.bitwise_or: "biu", np.logical_or: "b", np.add: "b", np.maximum: "b"}
    ),
    Elementwise("stablehlo.xor", lax.bitwise_xor, {np.bitwise_xor: "biu", np.logical_xor: "b"}),
    Elementwise("stablehlo.not", lax.bitwise_not, {np.invert: "biu", np.logical_not: "b"}),
    Elementwise("stablehlo.shift_left", lax.shift_left, {np.left_shift: "iu"}),
    Elementwise("stablehlo.shift_right_arithmetic", lax.shift_right_arithmetic, {np.right_shift: "i"}),
    Elementwise("stablehlo.shift_right_logical", lax.shift_right_logical, {np.right_shift: "u"}),
    Elementwise("stablehlo.popcnt", lax.population_count, {np.bitwise_count: "u"}),
    Elementwise("stablehlo.count_leading_zeros", lax.clz, {}),
    Elementwise("stablehlo.real", jnp.real, {}),
    Elementwise("stablehlo.imag", jnp.imag, {}),
    Elementwise("stablehlo.complex", lax.complex, {}),
    Elementwise("stablehlo.select", lax.select, {}),
    Elementwise("stablehlo.clamp", lax.clamp, {}),
    Elementwise("chlo.asin", lax.asin, {}),
    Elementwise("chlo.acos", lax.acos, {}),
    Elementwise("chlo.atan", lax.atan, {}),
    Elementwise("chlo.sinh", lax.sinh, {}),
    Elementwise("chlo.cosh", lax.cosh, {}),
    Elementwise("chlo.asinh", lax.asinh, {}),
    Elementwise("chlo.acosh", lax.acosh, {}),
    Elementwise("chlo.atanh", lax.atanh, {}),
    Elementwise("chlo.square", lax.square, {}),
    Elementwise("chlo.erf", lax.erf, {}),
    Elementwise("chlo.erfc", lax.erfc, {}),
    Elementwise("chlo.lgamma", lax.lgamma, {}),
]

# The directions of `stablehlo.compare`, with their ufuncs and replays.
COMPARISONS: dict[str, tuple[np.ufunc, Callable[..., Any]]] = {
    "EQ": (np.equal, lax.eq),
    "NE": (np.not_equal, lax.ne),
    "LT": (np.less, lax.lt),
    "LE": (np.less_equal, lax.le),
    "GT": (np.greater, lax.gt),
    "GE": (np.greater_equal, lax.ge),
}

# Marks a `select` or `gather` that leaves elements out, so that what was computed from them reaches no derivative.
SELECTION = "tracer.selection"

ELEMENTWISE_OPS = frozenset({row.op for row in ELEMENTWISE} | {"stablehlo.compare", "stablehlo.convert"})


def direction_of(comparison: Any) -> str:
    return str(re.findall(r"[A-Z]{2}", str(comparison.attributes["comparison_direction"]))[0])
