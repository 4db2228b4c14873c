"""The functions of `np.linalg` that can fail. JAX would give NaN, and these raise NumPy's `LinAlgError`.

Each has a part in JAX, which gives the result and whether NumPy would have given one.
"""

import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.linalg import LinAlgError

from tracer.arrays import long_tail, memory_order
from tracer.arrays.determinant import determinant
from tracer.arrays.dispatch import FUNCTIONS, implements
from tracer.errors import RefusedValueError, is_called_by_library
from tracer.tracing import checks, foreign, operands
from tracer.tracing.array import TracedArray

_SINGULAR = "Singular matrix"
_NO_SVD = "SVD did not converge"
_NO_EIGENVALUES = "Eigenvalues did not converge"

# NumPy does not export the classes of its results.
_Eig, _Eigh, _Slogdet, _Svd = (type(getattr(np.linalg, name)([[1.0]])) for name in ("eig", "eigh", "slogdet", "svd"))
# NumPy's older releases give real eigenvalues as floats.
_EIG_MAY_BE_REAL = np.linalg.eigvals([[1.0]]).dtype.kind == "f"
# The phase of an element that is smaller than this changes so fast that it would swamp the rest of a derivative.
_SMALLEST_ANCHOR = 1e-6


def _matrices(a: Any, square: bool = False) -> Any:
    a = operands.traced(a)
    if a.ndim < 2:
        raise LinAlgError(f"{a.ndim}-dimensional array given. Array must be at least two-dimensional")
    if square and a.shape[-1] != a.shape[-2]:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    return a


def _result_type(*arrays: Any) -> Any:
    if any(a.dtype == np.float16 for a in arrays):
        raise TypeError("array type float16 is unsupported in linalg")
    return np.result_type(*(a.dtype if a.dtype.kind in "fc" else np.float64 for a in arrays))


def _compute(function: Callable[..., Any], arrays: list[Any], *options: Any, failure: str = "") -> Any:
    """Call a JAX part. As in NumPy it works in double precision, on which it depends whether a matrix is singular."""
    dtype, is_library = _result_type(*arrays), is_called_by_library()
    is_checked = bool(failure) and not is_library
    work, real = dtype if is_library else np.result_type(dtype, np.float64), np.finfo(dtype).dtype
    result_types = {"f": real, "c": np.result_type(real, np.complex64)}

    def run(arrays: list[Any], *options: Any) -> Any:
        result, holds = function(*(a.astype(work) for a in arrays), *options)
        result = jax.tree.map(lambda x: x.astype(result_types.get(x.dtype.kind, x.dtype)), result)
        return result, jnp.all(holds) if is_checked else None

    result, holds = foreign.call_jax(
        run, f"linalg.{function.__name__[1:]}", [arrays, *options], {}, (function, is_library)
    )
    if is_checked:
        checks.require(holds.read(), LinAlgError, failure)
    return result


def _in_numpys_order(*functions: Any) -> Callable[[Any], Any]:
    """Like `implements`, for a result whose batch axes keep their order in memory."""

    def register(implementation: Any) -> Any:
        def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            return memory_order.as_numpys(implementation(*args, **kwargs), function, *args, **kwargs)

        FUNCTIONS.update({function: functools.partial(call, function) for function in functions})
        return implementation

    return register


def _hermitian(a: Any, upper: bool = False) -> Any:
    """NumPy reads one triangle, and so must the derivative."""
    strict = jnp.triu(a, 1) if upper else jnp.tril(a, -1)
    return strict + strict.mT.conj() + jnp.tril(jnp.triu(a.real)).astype(a.dtype)


def _is_regular(a: Any) -> Any:
    """XLA shares this factorisation with the one that the result needs."""
    return jnp.diagonal(lax.linalg.lu(lax.stop_gradient(a))[0], axis1=-2, axis2=-1) != 0


def _without_infinity(a: Any) -> Any:
    """LAPACK's SVD stops at once for NaN, and may never stop for infinity."""
    return jnp.where(jnp.isinf(a), np.nan, a)


def _fixed_phases(anchors: Any) -> Any:
    """Ones, whose derivatives keep these elements of complex vectors real. LAPACK does so, and JAX ignores that."""
    is_anchored = abs(anchors.imag) + _SMALLEST_ANCHOR < abs(anchors.real)
    angles = jnp.where(is_anchored, anchors.imag, 0) / jnp.where(is_anchored, anchors.real, 1)
    change = jnp.arctan(angles) - lax.stop_gradient(jnp.arctan(angles))
    return lax.complex(jnp.cos(change), -jnp.sin(change))


def _inv(a: Any) -> Any:
    return jnp.linalg.inv(a), _is_regular(a)


def _solve(a: Any, b: Any) -> Any:
    return jnp.linalg.solve(a, b), _is_regular(a)


def _det(a: Any) -> Any:
    return determinant(a), True


def _slogdet(a: Any) -> Any:
    return _Slogdet(*jnp.linalg.slogdet(a)), True


def _cholesky(a: Any, upper: bool) -> Any:
    """NumPy takes NaN for no error, and some builds of LAPACK do, so the rows from the first NaN on are left out."""
    a = _hermitian(a, upper)
    is_lost = jnp.cumsum(jnp.isnan(jnp.tril(a)).any(-1, keepdims=True), -2) > 0  # [..., n, 1]
    kept = jnp.where(is_lost | is_lost.mT, np.eye(a.shape[-1], dtype=a.dtype), a)
    factor = lax.linalg.cholesky(kept, symmetrize_input=False)  # all NaN if it fails
    lower = jnp.tril(jnp.where(is_lost, np.nan, factor))
    return lower.mT.conj() if upper else lower, ~jnp.isnan(factor[..., :1, :1])


def _eigh(a: Any, upper: bool, with_vectors: bool) -> Any:
    vectors, values = lax.linalg.eigh(_hermitian(a, upper), lower=not upper, symmetrize_input=False)
    holds = ~jnp.isnan(values) | (a.shape[-1] <= 2)  # LAPACK solves these by a formula, which cannot fail
    if with_vectors and a.dtype.kind == "c":
        vectors *= _fixed_phases(vectors[..., -1:, :] if upper else vectors[..., :1, :])
    return _Eigh(values, vectors) if with_vectors else values, holds


def _eig(a: Any, with_vectors: bool) -> Any:
    return _Eig(*jnp.linalg.eig(a)) if with_vectors else jnp.linalg.eigvals(a), jnp.isfinite(a)


def _svd(a: Any, full_matrices: bool, compute_uv: bool, hermitian: bool) -> Any:
    a = _hermitian(a) if hermitian else _without_infinity(a)
    result = jnp.linalg.svd(a, full_matrices and a.shape[-1] != a.shape[-2], compute_uv, hermitian)
    if not compute_uv:
        return result, jnp.isfinite(a)
    u, values, vh = result
    if a.dtype.kind == "c" and u.shape[-1] == vh.shape[-2] and a.size:
        phases = _fixed_phases(u[..., :1, :] if hermitian or a.shape[-2] < a.shape[-1] else vh[..., :1].mT.conj())
        u, vh = u * phases, vh * phases.mT.conj()
    return _Svd(u, values, vh), jnp.isfinite(a)


@jax.custom_jvp
def _pseudo_inverse(a: Any, cutoff: Any) -> Any:
    """`jnp.linalg.pinv` has no derivative once its cutoff is an array."""
    u, values, vh = jnp.linalg.svd(a, full_matrices=False)
    is_kept = values > cutoff[..., None] * values[..., :1]
    return (vh.mT.conj() * jnp.where(is_kept, 1 / values, 0)[..., None, :].astype(a.dtype)) @ u.mT.conj()


@_pseudo_inverse.defjvp
def _change_of_pseudo_inverse(inputs: Any, changes: Any) -> Any:
    """Golub and Pereyra's formula for a constant rank. Unlike the SVD's, it holds where singular values repeat."""
    a, p, adjoint = inputs[0], _pseudo_inverse(*inputs), changes[0].mT.conj()
    left, right = p @ p.mT.conj() @ adjoint, adjoint @ p.mT.conj() @ p
    return p, left - left @ a @ p + right - p @ a @ right - p @ changes[0] @ p


def _pinv(a: Any, cutoff: Any, hermitian: bool) -> Any:
    a = _hermitian(a) if hermitian else _without_infinity(a)
    return _pseudo_inverse(a, jnp.asarray(cutoff, a.real.dtype)), jnp.isfinite(a)


def _lstsq(a: Any, b: Any, rcond: Any) -> Any:
    cutoff = jnp.where(rcond < 0, np.finfo(a.dtype).eps / 2, rcond)
    inverse, holds = _pinv(a, cutoff, False)
    values, solution = _svd(a, False, False, False)[0], inverse @ b
    errors = b - a @ solution
    residuals = jnp.atleast_1d((errors * errors.conj()).real.sum(0))
    return (solution, residuals, (values > cutoff * values[:1]).sum(dtype=np.int32), values), holds


def _cond(a: Any, p: Any) -> Any:
    if p not in (None, 2, -2):
        return jnp.linalg.cond(a, p), True
    values, holds = _svd(a, False, False, False)
    ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    return jnp.where(jnp.isnan(ratio) & ~jnp.isnan(a).any((-2, -1)), np.inf, ratio), holds


@_in_numpys_order(np.linalg.inv)
def inv(a: Any) -> Any:
    return _compute(_inv, [_matrices(a, square=True)], failure=_SINGULAR)


@_in_numpys_order(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = _matrices(a, square=True), operands.traced(b)
    if not b.ndim or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise ValueError(f"solve: matrices of shape {a.shape} do not fit right-hand sides of shape {b.shape}")
    if b.ndim > 1 and a.ndim > b.ndim:  # JAX would take `b` for a batch of vectors
        b = b[(None,) * (a.ndim - b.ndim)]
    return _compute(_solve, [a, b], failure=_SINGULAR)


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Any:
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    a = operands.traced(a)
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, b = operands.traced(a), operands.traced(b)
    if axes is not None:
        a = np.moveaxis(a, axes, range(-len(axes), 0))
    shape = a.shape[b.ndim - a.ndim :]
    if a.size != math.prod(shape) ** 2:
        raise LinAlgError("Input arrays must satisfy prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])")
    return solve(a.reshape(math.prod(shape), -1), np.ravel(b)).reshape(shape)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a, n = _matrices(a, square=True), operator.index(n)
    base = inv(a) if n < 0 else a
    return base if abs(n) == 1 else long_tail.call_namesake("linalg.matrix_power", base, abs(n))


@_in_numpys_order(np.linalg.det)
def det(a: Any) -> Any:
    return _compute(_det, [_matrices(a, square=True)])


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    return _compute(_slogdet, [_matrices(a, square=True)])


@_in_numpys_order(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    return _compute(_cholesky, [_matrices(a, square=True)], bool(upper), failure="Matrix is not positive definite")


def _hermitian_eigenproblem(with_vectors: bool, a: Any, UPLO: str = "L") -> Any:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return _compute(_eigh, [_matrices(a, square=True)], UPLO.upper() == "U", with_vectors, failure=_NO_EIGENVALUES)


def _eigenproblem(with_vectors: bool, a: Any) -> Any:
    a = _matrices(a, square=True)
    result = _compute(_eig, [a], with_vectors, failure="Array must not contain infs or NaNs")
    if a.dtype.kind == "c" or not _EIG_MAY_BE_REAL:
        return result
    message = (
        "this real matrix has complex eigenvalues, and a traced array cannot change its dtype: "
        "pass the matrix as a.astype(complex)"
    )
    checks.require(((result[0] if with_vectors else result).imag == 0).read(), RefusedValueError, message)
    return jax.tree.map(lambda array: array.real.copy(), result)


_in_numpys_order(np.linalg.eigh)(functools.partial(_hermitian_eigenproblem, True))
_in_numpys_order(np.linalg.eigvalsh)(functools.partial(_hermitian_eigenproblem, False))
_in_numpys_order(np.linalg.eig)(functools.partial(_eigenproblem, True))
_in_numpys_order(np.linalg.eigvals)(functools.partial(_eigenproblem, False))


@_in_numpys_order(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    options = bool(full_matrices), bool(compute_uv), bool(hermitian)
    return _compute(_svd, [_matrices(a, square=hermitian)], *options, failure=_NO_SVD)


@_in_numpys_order(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    return long_tail.call_namesake("linalg.qr", _matrices(a).astype(_result_type(_matrices(a))), mode)


def _default_tolerance(a: Any) -> float:
    return float(max(a.shape[-2:]) * np.finfo(_result_type(a)).eps)


@_in_numpys_order(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, **options: Any) -> Any:
    a = _matrices(a, square=hermitian)
    if rcond is not None and options:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    cutoff = options.get("rtol", 1e-15) if rcond is None else rcond
    cutoff = _default_tolerance(a) if cutoff is None else operands.operand(cutoff)
    return _compute(_pinv, [a], cutoff, bool(hermitian), failure=_NO_SVD)


@_in_numpys_order(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    A = operands.traced(A)
    if A.ndim < 2:
        return np.any(A != 0).astype(np.int64).item()
    values = svd(A, compute_uv=False, hermitian=hermitian)
    if tol is None:
        tol = values.max(-1, initial=0) * (_default_tolerance(A) if rtol is None else operands.operand(rtol))
    return (values > np.expand_dims(tol, -1)).sum(-1)


@functools.cache
def _cond_refuses_nan() -> bool:
    """NumPy's newer releases give NaN."""
    with contextlib.suppress(LinAlgError):
        return not np.isnan(np.linalg.cond([[np.nan]]))
    return True


@_in_numpys_order(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    by_svd = p in (None, 2, -2)
    x = _matrices(x, square=not by_svd)
    if not math.prod(x.shape[-2:]):
        raise LinAlgError("cond is not defined on empty arrays")
    return _compute(_cond, [x], p, failure=_NO_SVD if by_svd and _cond_refuses_nan() else "")


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = operands.traced(a), operands.traced(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError(f"{a.ndim if a.ndim != 2 else b.ndim}-dimensional array given. Array must be two-dimensional")
    if len(a) != len(b):
        raise LinAlgError("Incompatible dimensions")
    rows, columns = a.shape
    rcond = max(rows, columns) * float(np.finfo(np.float64).eps) if rcond is None else rcond
    solution, residuals, rank, values = _compute(_lstsq, [a, b], rcond, failure=f"{_NO_SVD} in Linear Least Squares")
    if rows <= columns:
        return solution, residuals[:0].copy(), rank, values
    message = (
        "the residuals of lstsq are empty for a rank-deficient matrix, and a traced array cannot change its shape: "
        "leave them unused, and compute b - a @ x"
    )
    guarded = checks.GuardedBuffer(residuals.read(), (rank == columns).read(), RefusedValueError, message)
    return solution, TracedArray(guarded), rank, values


def _norm(name: str, x: Any, ord: Any, is_of_matrices: bool, **options: Any) -> Any:
    if is_of_matrices and ord in (2, -2, "nuc") and not is_called_by_library():
        checks.require(np.isfinite(x).read(), LinAlgError, _NO_SVD)
        x = np.where(np.isinf(x), np.nan, x)  # as in `_without_infinity`
    return long_tail.call_namesake(name, x if x.dtype.kind in "fc" else x.astype(np.float64), ord=ord, **options)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = operands.traced(x)
    return _norm("linalg.norm", x, ord, (x.ndim if axis is None else np.size(axis)) == 2, axis=axis, keepdims=keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return _norm("linalg.matrix_norm", operands.traced(x), ord, True, keepdims=keepdims)
