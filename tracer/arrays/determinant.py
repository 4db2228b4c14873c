"""The determinant in JAX, with derivatives that hold at singular matrices too. Matrices are [..., n, n]."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# A block of this size is expanded term by term. The derivatives up to this order are right at any rank, and those of
# every order are if the rank is short by no more than this.
_EXPANDED = 4


@jax.custom_jvp
def determinant(a: Any) -> Any:
    """As NumPy computes it, so that it is zero just where `inv` fails."""
    sign, logarithm = jnp.linalg.slogdet(a)
    return sign * jnp.exp(logarithm).astype(a.dtype)


@determinant.defjvp
def _change(matrices: Any, changes: Any) -> Any:
    smooth = _expanded if matrices[0].shape[-1] <= _EXPANDED else _round_singular_values
    return determinant(*matrices), jax.jvp(smooth, matrices, changes)[1]


def _expanded(a: Any) -> Any:
    """The sum over all permutations, which divides by nothing."""
    size = a.shape[-1]
    orders = np.array(list(itertools.permutations(range(size))), int)
    signs = [(-1) ** sum(i > j for i, j in itertools.combinations(order, 2)) for order in orders]
    terms = jnp.broadcast_to(np.array(signs, a.dtype), (*a.shape[:-2], len(signs)))
    for row in range(size):
        terms *= a[..., row, :][..., orders[:, row]]
    return terms.sum(-1)


def _round_singular_values(a: Any) -> Any:
    """The determinant near `a`, in bases that make `a` diagonal and that are held fixed.

    There the matrix is [[P, Q], [R, T]], with the least singular values in T. Its determinant is
    det(P) det(T - R P⁻¹ Q), which divides by none of those.
    """
    a, of_rows = _balanced(a, -1)
    a, of_columns = _balanced(a, -2)
    fixed = lax.stop_gradient(a)
    u, values, vh = jnp.linalg.svd(fixed)
    change = u.mT.conj() @ (a - fixed) @ vh.mT.conj()  # zero, but with the derivative of `a`
    large, small = values[..., :-_EXPANDED], values[..., -_EXPANDED:].astype(a.dtype)
    top = change[..., :-_EXPANDED, :] / jnp.where(large > 0, large, 1)[..., None].astype(a.dtype)
    p, q = top[..., :-_EXPANDED] + np.eye(large.shape[-1], dtype=a.dtype), top[..., -_EXPANDED:]
    r, t = change[..., -_EXPANDED:, :-_EXPANDED], change[..., -_EXPANDED:, -_EXPANDED:]
    rest = t + small[..., None] * np.eye(_EXPANDED, dtype=a.dtype) - r @ jnp.linalg.solve(p, q)
    sign, logarithm = jnp.linalg.slogdet(p)
    size = jnp.exp(of_rows + of_columns + jnp.log(large).sum(-1) + logarithm)
    return jnp.linalg.slogdet(u @ vh)[0] * sign * size.astype(a.dtype) * _expanded(rest)


def _balanced(a: Any, axis: int) -> tuple[Any, Any]:
    """With rows or columns of like sizes, whose digits the SVD then keeps. Also the log of the scales' product."""
    largest = jnp.abs(lax.stop_gradient(a)).max(axis, keepdims=True)
    scales = jnp.where(largest > 0, largest, 1)
    return a / scales.astype(a.dtype), jnp.log(scales).sum((-2, -1))
