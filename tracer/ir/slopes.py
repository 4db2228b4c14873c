"""JAX functions whose derivatives are right where JAX's own are NaN, or where their values were corrected."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.extend.core
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import ad, batching, mlir


def with_rules(
    compute: Callable[..., Any], *rules: Callable[..., Any] | None, is_real: bool = False, thereafter: Any = None
) -> Any:
    """An elementwise function of arrays of one type. Its result has that type too, or the real one if `is_real`.

    Each rule takes the change of one operand, the result and the operands, and gives its part of the result's change.
    Once a derivative is taken, `thereafter` gives the result, and so the rules for the next one.

    It is a primitive because JAX 0.10 forgets a `custom_jvp` inside a loop once it has taken one derivative.
    """
    primitive = jax.extend.core.Primitive(compute.__name__)

    def result_type(first: Any, *others: Any) -> Any:
        return first.update(dtype=np.finfo(first.dtype).dtype if is_real else first.dtype, weak_type=False)

    def push_forward(operands: Sequence[Any], changes: Sequence[Any]) -> Any:
        result = (thereafter or primitive.bind)(*operands)
        pairs = ((rule, change) for rule, change in zip(rules, changes) if not isinstance(change, ad.Zero))
        terms = [rule(change, result, *operands) for rule, change in pairs if rule is not None]
        return result, sum(terms[1:], terms[0]) if terms else ad.Zero(jax.typeof(result).to_tangent_aval())

    def batch(operands: Sequence[Any], axes: Sequence[int | None]) -> Any:
        moved = (x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes))
        return primitive.bind(*jnp.broadcast_arrays(*moved)), 0

    primitive.def_impl(compute)
    primitive.def_abstract_eval(result_type)
    mlir.register_lowering(primitive, mlir.lower_fun(compute, multiple_results=False))
    ad.primitive_jvps[primitive] = push_forward
    batching.primitive_batchers[primitive] = batch
    return primitive.bind


# `with_slopes_of(model, value)` is `value`, whose derivatives of every order are those of `model`.
with_slopes_of = with_rules(lambda model, value: value, lambda change, *_: change, None)


def with_power_rule(raise_to: Callable[[Any, Any], Any]) -> Any:
    """`raise_to`, such that a whole power has derivatives of every order at 0. JAX's reach `0 * 0**-1` in the end."""

    def in_base(change: Any, result: Any, base: Any, exponent: Any) -> Any:
        return change * (exponent * power(jnp.where((base == 0) & (exponent == 0), 1, base), exponent - 1))

    def in_exponent(change: Any, result: Any, base: Any, exponent: Any) -> Any:
        return change * (jnp.log(jnp.where(base == 0, 1, base)) * result)

    power = with_rules(raise_to, in_base, in_exponent)
    return power


power = with_power_rule(lax.pow)


def _change_of_modulus(change: Any, modulus: Any, z: Any) -> Any:
    return z.real / modulus * change.real + z.imag / modulus * change.imag


def _guarded_change_of_modulus(change: Any, modulus: Any, z: Any) -> Any:
    return _change_of_modulus(change, _singular_modulus(jnp.where(z == 0, 1, z)), jnp.where(z == 0, 0, z))


_singular_modulus = with_rules(lax.abs, _change_of_modulus, is_real=True)
_modulus = with_rules(lax.abs, _guarded_change_of_modulus, is_real=True, thereafter=_singular_modulus)


def absolute(x: Any) -> Any:
    """At a complex 0 its slope is taken to be 0. Second derivatives that build on that are NaN, not silently wrong."""
    return _modulus(x) if x.dtype.kind == "c" else lax.abs(x)
