"""Each function in the dispatch table against NumPy. `a` and `b` are 4×4, `v` and `w` vectors of 4, `t` is 2×3×4."""

import re

import numpy as np
import pytest

import tracer
from tests.oracles import check, sample
from tracer.arrays.dispatch import supported_functions

ANY_DTYPE = """
np.sum(t), t.sum(1), np.sum(t, (0, 2), keepdims=True), np.sum(a, where=b != 0), np.sum(v, initial=3), np.sum(t[:0], 0)
np.prod(a, 0), np.all(a), np.any(t, 1), np.count_nonzero(t, 0), np.trace(t, 1, 1, 2), np.linalg.trace(t)
np.mean(t), t.mean((0, 1)), np.mean(a, 0, where=np.eye(4) > 0), np.cumsum(t, 1), a.cumsum(), np.cumprod(v)
np.var(t, 1), np.std(a, ddof=1), np.average(a, 0), np.average(v, weights=np.arange(1, 5))
np.nansum(a), np.nanprod(v), np.nancumsum(v), np.nancumprod(v), np.nanmean(a), np.nanvar(a), np.nanstd(a)
a @ b, a @ v, v @ a, v @ w, t @ a, a[:3, :3] @ t, np.matmul(t, t.mT), np.linalg.matmul(a, b), v @ t.mT
np.dot(t, a), a.dot(2), np.inner(a, t), np.outer(v, w), np.linalg.outer(v, w), np.vdot(a, b), np.kron(a, v)
np.tensordot(t, a, 1), np.linalg.tensordot(a, b), np.tensordot(t, t, ([0, 2], [0, 2])), np.linalg.vecdot(a, b)
np.einsum("ij,jk->ik", a, b), np.einsum("ii", a), np.einsum("ijk->kj", t), np.einsum(a, [0, 1], v, [1]), np.vecdot(t, v)
np.linalg.multi_dot([a, b, v]), np.linalg.matrix_power(a, 3), np.convolve(v, w), np.correlate(v, w[:2], "same")
np.cross(v[:3], w[:3]), np.linalg.cross(t[:, :, :3], v[1:]), np.polyval(v, w), np.vander(v)
t.T, np.transpose(t, (1, 0, 2)), np.swapaxes(t, 0, 1), np.moveaxis(t, 0, -1), np.rollaxis(t, 2), np.matrix_transpose(t)
np.linalg.matrix_transpose(a), np.flip(t, 1), np.fliplr(a), np.flipud(a), np.rot90(a), np.roll(t, 2, 1), np.roll(a, -3)
np.reshape(t, (4, -1)), t.reshape(6, 4, order="F"), np.ravel(t.T), t.T.ravel("K"), t.flatten("F"), t.T.reshape(-1, order="A")
np.squeeze(t[:1]), np.expand_dims(a, (0, 2)), np.atleast_1d(v[0]), np.atleast_2d(v, a), np.atleast_3d(a)
np.broadcast_to(v, (2, 3, 4)), np.broadcast_arrays(v, t), np.lib.stride_tricks.sliding_window_view(a, (2, 3))
np.diagonal(t, 1, 1, 2), np.linalg.diagonal(a), np.diag(a, -1), np.diag(v, 1), np.diag(v, -2), np.diagflat(v), np.tril(a), np.triu(a, 1)
np.split(a, 2), np.array_split(v, 3), np.hsplit(a, [1]), np.vsplit(a, 4), np.dsplit(t, 2), np.unstack(t, axis=1), np.unstack(v)
np.concatenate([a, b], 1), np.concatenate([a, [0.5]], None), np.stack([a, b], -1), np.stack([v[0], 2, w[1]]), np.append(v, w[0])
np.hstack([v, 1]), np.vstack([v, a]), np.dstack([a, b]), np.column_stack([v, a]), np.block([[a, b], [b, np.eye(4)]])
np.r_[v, 0:3, w[0], [1, 2]], np.r_[a, b], np.r_[v, 0.5], np.c_[v, a], np.c_[v[None], 2], np.tril(v), np.triu(v, 1)
np.max(t), np.min(t, (0, 2)), np.max(a, 1, where=b != 0, initial=-9), np.argmax(t), np.argmin(t, 1, keepdims=True)
np.tile(v, (2, 2)), np.repeat(a, 2, 0), v.repeat([1, 0, 2, 1]), np.pad(a, 1), np.pad(v, (2, 1), "reflect"), np.resize(v, (2, 3))
np.delete(a, 1, 0), np.insert(v, 1, 5), np.diff(t, 2), np.ediff1d(v), np.gradient(a), np.trapezoid(a), np.meshgrid(v, w[:2])
np.take(t, [0, -1], 1), np.take(a, [[1, 20]], mode="wrap"), np.take(v, [-3, 9], mode="clip"), np.take_along_axis(a, np.eye(4, dtype=int), 1)
np.where(a != 0, a, 0.5), np.select([a == b, a != 0], [a, b], 7), np.choose(np.array([0, 1, 1, 0]), [v, w])
np.real(a), np.imag(a), np.angle(a), np.isreal(a), np.iscomplex(a), np.nan_to_num(a), a.flat[1::5], a.view(), np.round(a, 1), np.around(a * 7, -1)
np.isclose(a, b), np.allclose(a, a), np.array_equal(a, b), np.isin(a, v), np.sinc(v)
np.zeros_like(a), np.ones_like(a, float, shape=3), np.full_like(a, v), np.full((2, 4), v), np.empty_like(a).shape, np.copy(a)
np.array([[v[0], 1], [2, w[1]]]), np.asarray(a, complex), np.asanyarray(v), np.ascontiguousarray(a.T), np.asfortranarray(a)
np.astype(a, np.complex64), a.astype(bool), v[1].item(), np.linspace(v[0], w[1], 5), np.linspace(v, w, 3, endpoint=False)
np.shape(t), np.ndim(t), np.size(t, 1), np.result_type(a, 1.0), np.iscomplexobj(a), np.isrealobj(a), np.isscalar(v[0]), np.can_cast(a, float)
np.diag_indices_from(a), np.tril_indices_from(a), np.triu_indices_from(a, 1), np.iterable(v), np.iterable(v[0])
np.linalg.inv(p), np.linalg.det(p), np.linalg.slogdet(p), np.linalg.solve(p, v), np.linalg.pinv(p[:3]), np.linalg.cond(p)
np.linalg.cholesky(p), np.linalg.eigvalsh(p + np.triu(b, 1)), np.linalg.eigh(p)[0], np.linalg.svdvals(a), np.linalg.svd(a).S
abs(np.linalg.qr(p).R), np.linalg.lstsq(p[:, :2], v), np.linalg.lstsq(p, v)[1], np.linalg.matrix_rank(p), np.linalg.tensorinv(p, 1), np.linalg.tensorsolve(p, v)
np.linalg.norm(t), np.linalg.norm(a, 1, 0), np.linalg.vector_norm(a), np.linalg.matrix_norm(t), np.cov(a), np.corrcoef(p)
np.sort(abs(np.linalg.eigvals(p + 0j))), np.sort(abs(np.linalg.eig(p + 0j)[0]))
np.fft.fft(v), np.fft.ifft(a, axis=0), np.fft.fft2(t), np.fft.ifft2(a), np.fft.fftn(t), np.fft.ifftn(t), np.fft.fftshift(a), np.fft.ifftshift(v)
np.fft.fftfreq(4, abs(v[0]).item() + 1), np.fft.rfftfreq(5, abs(v[0]).item() + 1), np.fft.irfft(v), np.fft.irfft2(a), np.fft.irfftn(t), np.fft.hfft(v)
np.copyto(a, v, where=b != 0), np.put(b, [0, 5, 5], v[:2]), np.putmask(t, t != 0, w), np.fill_diagonal(p, v), np.put_along_axis(a, np.array([[1, 2, 0, 3]]), w, 0)
""".strip().splitlines()

REAL_DTYPES = """
np.max(t), np.amax(t, 1), np.min(a, 0, keepdims=True), np.amin(v, initial=0), np.ptp(a, 1), np.nanmax(a), np.nanmin(a, 0)
np.argmax(t), np.argmin(t, 1), np.nanargmax(v), np.nanargmin(v), np.clip(a, 0, b), a.clip(max=1), np.isposinf(a), np.isneginf(a)
np.sort(t, 1), np.sort(a, None), np.argsort(a, kind="stable"), np.partition(v, 2)[2], v[np.argpartition(v, 1)[1]], np.lexsort((v, w))
np.median(t, 1), np.percentile(a, [10, 75]), np.quantile(a, 0.3, 0), np.nanmedian(a), np.nanpercentile(v, 20), np.nanquantile(v, 0.5)
np.searchsorted(np.sort(v), a), np.digitize(a, [-1, 0, 2.5]), np.interp(a, np.arange(4), v), np.unwrap(v * 3), np.i0(v)
np.histogram(t, 4), np.histogram(t, [-2, 0, 1, 3], weights=t), np.histogram(a, 3, (-2, 2), density=True)
np.bincount(np.argsort(v) // 2, minlength=3), np.bincount([0, 2, 2, 1], v), np.unravel_index(np.argmax(t), t.shape)
np.fft.rfft(v), np.fft.rfft2(a), np.fft.rfftn(t), np.fft.ihfft(v)
""".strip().splitlines()

CASES = [(line, dtype) for line in ANY_DTYPE for dtype in ("int32", "float32", "float64", "complex128")]
CASES += [(line, dtype) for line in REAL_DTYPES for dtype in ("int32", "float32", "float64")]


@pytest.mark.parametrize(("expressions", "dtype"), CASES)
def test_matches_numpy(expressions, dtype):
    a, b, v, w, t = (sample(shape, dtype, seed) for seed, shape in enumerate([(4, 4), (4, 4), 4, 4, (2, 3, 4)]))
    positive_definite = (a @ a.conj().T + 9 * np.eye(4)).astype(dtype)
    check(eval(f"lambda a, b, v, w, t, p: ({expressions})"), a, b, v, w, t, positive_definite)


def test_every_supported_function_has_a_case():
    tested = set(re.findall(r"np\.([\w.]+)\(", " ".join(ANY_DTYPE + REAL_DTYPES)))
    assert set(supported_functions()) - tested <= {"matvec", "vecmat"}


def test_nan_is_handled_as_in_numpy():
    def reductions(a):
        extremes = np.max(a, 1), np.min(a), np.argmax(a, 1), np.argmin(a), np.nanmax(a, 1), np.maximum.accumulate(a, 1)
        return extremes, np.sort(a), np.argsort(a), np.median(a, 1), np.clip(a, 0, 1), np.nanmean(a), a.astype(bool)

    check(reductions, np.array([[1, np.nan, -2, 5], [3, 0, np.inf, -1]]))


def test_complex_numbers_with_nan_are_ordered_as_in_numpy():
    def ordered(z):
        a, b = np.broadcast_arrays(z, z[:, None])
        pairs = np.stack([a, b])
        updated = z.copy()
        np.maximum.at(updated, np.arange(len(z)), z[::-1])
        chosen = [ufunc(a, b) for ufunc in (np.maximum, np.minimum, np.fmax, np.fmin)]
        chosen += [np.minimum.accumulate(pairs), np.sort(pairs, 0), np.sort(pairs, None), updated]
        return a < b, a <= b, a > b, a >= b, np.argsort(z[::-1]), [(item.real, item.imag) for item in chosen]

    check(ordered, np.array([complex(real, imag) for real in (0, 1, np.nan) for imag in (0, 1, np.nan)]))


def test_the_place_of_an_extreme_among_nothing_but_nan_is_an_error():
    with pytest.raises(ValueError, match="All-NaN"):
        tracer.jit(np.nanargmax)(np.full(2, np.nan))


def test_narrow_integers_and_booleans():
    def function(a, small, flags):
        np.put(a, small, 5, mode="wrap")
        taken = np.take(a, small, mode="wrap"), np.take(a, flags)
        return taken, np.clip(small, -1, 300), np.clip(flags, 0, small), np.vdot(flags, flags), flags**2

    check(function, np.arange(300.0), np.array([255, 3], np.uint8), np.array([True, False]))


def test_results_keep_the_order_in_memory():
    def function(a):
        results = np.sort(a), np.cumsum(a, 1), np.round(a), np.diff(a), np.var(a, 0), np.stack([a, a], -1)
        return [result.ravel("K") for result in results]

    check(function, np.asfortranarray(sample((2, 3, 4))))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2)])
def test_index_arrays_and_products_give_numpys_order_in_memory(order):
    def function(a, i):
        picked = a[:, i], a[..., [0, 2]], a[i, :, 1], a[:, np.eye(3, 4) > 0], a[i, i, i, i], np.choose(i, [i, -i])
        summed = np.einsum("abcd,abed->eca", a, a), np.einsum("abcd,aecd->eab", a, a, optimize=True)
        results = *picked, *summed, a @ a.mT, np.add.outer(a[0, 0], i)
        for result in results:
            result.reshape(-1)[0] = 9  # which is lost where that is a copy
        return results, [result.ravel("K") for result in results]

    a = sample((2, 3, 4, 5)).transpose(order).copy().transpose(np.argsort(order))
    check(function, a, np.asfortranarray([[0, 1, 1], [1, 0, 0]]))


def test_a_scalar_becomes_an_array_where_numpy_makes_it_one():
    results = tracer.jit(lambda x: (np.roll(x, 1), np.tile(x, ()), np.round(x)))(np.float64(2))
    assert list(map(type, results)) == [np.ndarray, np.ndarray, np.float64]


def test_the_median_of_nothing_is_nan():
    check(
        lambda a: (np.median(a), np.median(a, 0, keepdims=True), np.median(a, 1), np.nanmedian(a, 0)), np.ones((0, 2))
    )


def test_out_argument_of_functions():
    check(
        lambda a, out: (np.dot(a, a, out) is out, np.sum(a, 0, out=out[0]), np.cumsum(a[1], out=a[2])),
        sample((3, 3)),
        np.zeros((3, 3)),
    )


def test_count_of_matches_is_an_integer():
    assert tracer.jit(lambda x: (x == 1).sum())(np.array([1, 1, 2, 1])) == np.int64(3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: np.polyfit(a, a, 1), r"numpy\.polyfit is not supported.*test_functions\.py:\d+"),
        (lambda a: np.unique(a), "shape of numpy.unique's result depends on traced values"),
        (lambda a: np.where(a > 0), "depends on traced values"),
        (lambda a: a.tobytes(), "ndarray.tobytes is not supported"),
        (lambda a: np.add.reduceat(a, [0]), "numpy.add.reduceat is not supported"),
        (lambda a: a if a[0] > 0 else -a, r"Python condition.*tracer\.cond.*test_functions\.py:\d+"),
        (lambda a: float(a[0]), "Python number"),
        (lambda a: range(a.argmax()), "fori_loop"),
    ],
)
def test_what_cannot_be_traced_is_named(function, message):
    with pytest.raises(tracer.TraceError, match=message):
        tracer.jit(function)(sample(3))


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_a_divisor_that_the_compiler_finds_to_be_zero(dtype):
    def divide(a):
        zero = a - a
        return zero // zero, zero % zero, np.fmod(a, zero), np.divmod(a, zero)

    check(divide, np.arange(6, dtype=dtype))


@pytest.mark.parametrize("order", ["C", "F", "A"])
@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (2, 3)])
def test_an_array_in_the_wanted_order_is_not_copied(order, shape):
    def write(a):
        for number, view in enumerate([a, a.T, a[:, ::2], a.real]):
            np.asarray(view, order=order)[...] += 2**number
            view.astype(view.dtype, order, copy=False)[...] *= 3

    check(write, sample(shape, complex))


def test_booleans_scalars_and_empty_values():
    def edges(a):
        np.putmask(a, a > 0, a[:0]), np.put(a, [0], a[:0])
        return np.kron(a > 0, a < 0), np.subtract.reduce(a[0], None), np.isin(a[0], a)

    check(edges, sample(4))
