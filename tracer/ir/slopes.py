"""JAX functions whose derivatives are right where JAX's own are NaN, or where their values were corrected."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero


@jax.custom_jvp
def _first(value: Any, model: Any) -> Any:
    return value


_first.defjvp(lambda primals, tangents: (_first(*primals), tangents[1]))


def with_slopes_of(model: Any, value: Any) -> Any:
    """`value`, whose derivatives of every order are those of `model`."""
    return _first(lax.stop_gradient(value), model)


def with_power_rule(raise_to: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`raise_to`, such that a whole power has derivatives of every order at 0. JAX's reach `0 * 0**-1` in the end."""
    power: Any = jax.custom_jvp(lambda base, exponent: raise_to(base, exponent))

    def push_forward(primals: Any, tangents: Any) -> Any:
        (base, exponent), (of_base, of_exponent) = primals, tangents
        result, terms = power(base, exponent), []
        if not isinstance(of_base, SymbolicZero):
            lower = power(jnp.where((base == 0) & (exponent == 0), 1, base), exponent - 1)
            terms.append(of_base * (exponent * lower))
        if not isinstance(of_exponent, SymbolicZero):  # a negative base has no logarithm, and seldom needs one
            terms.append(of_exponent * (jnp.log(jnp.where(base == 0, 1, base)) * result))
        return result, sum(terms[1:], terms[0])

    power.defjvp(push_forward, symbolic_zeros=True)
    return lambda base, exponent: power(base, exponent)


power = with_power_rule(lax.pow)


def _change_of_modulus(z: Any, change: Any, modulus: Any) -> Any:
    return z.real / modulus * change.real + z.imag / modulus * change.imag


_singular_modulus: Any = jax.custom_jvp(lambda z: lax.abs(z))
_singular_modulus.defjvps(lambda change, modulus, z: _change_of_modulus(z, change, modulus))
_modulus: Any = jax.custom_jvp(lambda z: lax.abs(z))


@_modulus.defjvp  # type: ignore[untyped-decorator]
def _push_modulus_forward(primals: Any, tangents: Any) -> Any:
    (z,), (change,) = primals, tangents
    nonzero = jnp.where(z == 0, 1, z)
    return _singular_modulus(z), _change_of_modulus(jnp.where(z == 0, 0, z), change, _singular_modulus(nonzero))


def absolute(x: Any) -> Any:
    """At a complex 0 its slope is taken to be 0. Second derivatives that build on that are NaN, not silently wrong."""
    return _modulus(x) if x.dtype.kind == "c" else lax.abs(x)
