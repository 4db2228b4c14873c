"""NumPy's order of complex numbers, in JAX: by real part, and then by imaginary part.

JAX's own functions lose a NaN in either part, and from 0.12 its complex maximum has no derivative.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np


def _less(a: Any, b: Any) -> Any:
    by_real_part = (a.real < b.real) & ~jnp.isnan(a.imag) & ~jnp.isnan(b.imag)
    return by_real_part | ((a.real == b.real) & (a.imag < b.imag))


def _at_most(a: Any, b: Any) -> Any:
    return _less(a, b) | (a == b)


UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.less: _less,
    np.less_equal: _at_most,
    np.greater: lambda a, b: _less(b, a),
    np.greater_equal: lambda a, b: _at_most(b, a),
    np.maximum: lambda a, b: jnp.where(jnp.isnan(a) | _at_most(b, a), a, b),
    np.minimum: lambda a, b: jnp.where(jnp.isnan(a) | _at_most(a, b), a, b),
    np.fmax: lambda a, b: jnp.where(jnp.isnan(b) | _at_most(b, a), a, b),
    np.fmin: lambda a, b: jnp.where(jnp.isnan(b) | _at_most(a, b), a, b),
}


def argsort(a: Any, axis: int | None) -> Any:
    """Numbers come first, then those with a NaN in the imaginary part, in the real part, and in both."""
    if axis is None:
        a, axis = a.ravel(), 0
    return jnp.lexsort((a.imag, a.real, jnp.isnan(a.imag), jnp.isnan(a.real)), axis)
