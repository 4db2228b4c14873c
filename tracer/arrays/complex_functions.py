"""Complex functions in JAX, with NumPy's signs of zeros.

On a branch cut, the sign of a zero says which side is meant: the root of -4 - 0j is -2j. XLA's functions ignore it.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tracer.ir.slopes import with_power_rule, with_rules, with_slopes_of

# NumPy multiplies out the whole powers below this.
_MULTIPLIED_POWERS = 100


def _with_cut(function: Any, signs: Callable[..., Any], slope: Callable[..., Any]) -> Any:
    """`signs` of x and y gives numbers with the signs of the parts of `function(x + iy)`, and `slope` its slope."""

    def corrected(z: Any) -> Any:
        result, (real, imag) = function(z), signs(z.real, z.imag)
        return lax.complex(jnp.copysign(result.real, real), jnp.copysign(result.imag, imag))

    return with_rules(corrected, lambda change, _, z: change * slope(z.real, z.imag))


def _with_zeros(function: Any, signs: Callable[..., Any]) -> Any:
    """Likewise, for a function of which only the zeros have wrong signs. None stands for a part that is right."""

    def corrected(z: Any) -> Any:
        result = function(z)
        parts = [
            part if sign is None else jnp.where(part == 0, jnp.copysign(0, sign), part)
            for part, sign in zip((result.real, result.imag), signs(z.real, z.imag))
        ]
        return with_slopes_of(result, lax.complex(*parts))

    return corrected


def _root(x: Any, y: Any) -> Any:
    return _sqrt(lax.complex(x, y))


def _slope_of_arcsine(x: Any, y: Any) -> Any:
    return 1 / (_root(1 - x, -y) * _root(1 + x, y))


_sqrt = _with_cut(jnp.sqrt, lambda x, y: (1, y), lambda x, y: 0.5 / _root(x, y))


def _whole_power(base: Any, count: Any) -> Any:
    """By NumPy's own sequence of products, which decides the signs of zeros."""
    product, square = jnp.ones_like(base), base
    for bit in range(_MULTIPLIED_POWERS.bit_length()):
        product, square = jnp.where(abs(count) >> bit & 1, product * square, product), square * square
    product = jnp.where(count < 0, 1 / product, product)
    for small, power in enumerate([jnp.ones_like(base), base, base * base, base * (base * base)]):
        product = jnp.where(count == small, power, product)
    return product


@with_power_rule
def _power(base: Any, exponent: Any) -> Any:
    is_whole = (exponent == jnp.trunc(exponent.real)) & (abs(exponent.real) < _MULTIPLIED_POWERS)
    result = jnp.where(is_whole, _whole_power(base, exponent.real.astype(np.int32)), base**exponent)
    of_zero = jnp.where(exponent.real > 0, 0, complex(np.nan, np.nan))
    return jnp.where((base == 0) & (exponent != 0), of_zero, result)


def _sign(z: Any) -> Any:
    return jnp.where(z == 0, 0, jnp.sign(z))


UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.sqrt: _sqrt,
    np.arcsin: _with_cut(jnp.arcsin, lambda x, y: (x, y), _slope_of_arcsine),
    np.arccos: _with_cut(jnp.arccos, lambda x, y: (1, -y), lambda x, y: -_slope_of_arcsine(x, y)),
    np.arcsinh: _with_cut(jnp.arcsinh, lambda x, y: (x, y), lambda x, y: _slope_of_arcsine(-y, x)),
    np.arccosh: _with_cut(jnp.arccosh, lambda x, y: (1, y), lambda x, y: 1 / (_root(x - 1, y) * _root(x + 1, y))),
    np.arctan: _with_zeros(jnp.arctan, lambda x, y: (x, y)),
    np.arctanh: _with_zeros(jnp.arctanh, lambda x, y: (x, y)),
    np.sin: _with_zeros(jnp.sin, lambda x, y: (jnp.sin(x), jnp.cos(x) * y)),
    np.cos: _with_zeros(jnp.cos, lambda x, y: (None, -jnp.sin(x) * y)),
    np.tan: _with_zeros(jnp.tan, lambda x, y: (jnp.sin(2 * x), y)),
    np.sinh: _with_zeros(jnp.sinh, lambda x, y: (x * jnp.cos(y), jnp.sin(y))),
    np.cosh: _with_zeros(jnp.cosh, lambda x, y: (None, x * jnp.sin(y))),
    np.tanh: _with_zeros(jnp.tanh, lambda x, y: (x, jnp.sin(2 * y))),
    np.exp2: _with_zeros(jnp.exp2, lambda x, y: (None, y)),
    np.expm1: _with_zeros(jnp.expm1, lambda x, y: (jnp.expm1(x) * jnp.cos(y) - y * y, y)),
    np.reciprocal: _with_zeros(jnp.reciprocal, lambda x, y: (x, -y)),
    np.sign: _sign,
    np.power: _power,
    np.float_power: _power,
}
