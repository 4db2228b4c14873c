"""Linear algebra on matrices for which NumPy raises, or that are singular."""

import contextlib
import itertools

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import tracer
from blocks import entropy, from_vector
from tests.oracles import assert_same, check, finite_differences, sample

GOOD = np.array([[4.0, 1, 0], [1, 3, 1], [0, 1, 2]])
MATRICES = [
    GOOD,
    GOOD - 3 * np.eye(3),
    np.array([[1.0, 2, 0], [2, 4, 0], [0, 0, 1]]),
    np.zeros((3, 3)),
    np.where(GOOD == 3, np.nan, GOOD),
]
CALLS = [
    *("cholesky(a)", "cholesky(a, upper=True)", "inv(a)", "solve(a, a[0])", "solve(np.stack([a, GOOD]), a[:, :2])"),
    *("matrix_power(a, -2)", "tensorinv(a, 1)", "tensorsolve(a, a[0])", "eigvalsh(a)", "eigh(a, 'U')[0]"),
    *("eigvals(a).real.max()", "eig(a)[0].real.max()", "svd(a).S", "svdvals(a)", "pinv(a)", "matrix_rank(a)"),
    *("lstsq(a, GOOD[0])", "cond(a) > 1e9", "cond(a, 1)", "norm(a, 2)", "matrix_norm(a, ord='nuc')", "det(a)"),
]


def call_of(text):
    return eval(f"lambda a: np.linalg.{text}")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("text", CALLS)
def test_raises_just_where_numpy_does(text, dtype):
    function = call_of(text)
    compiled = tracer.jit(function)
    for matrix in MATRICES:
        try:
            expected = function(matrix.astype(dtype))
        except LinAlgError:
            with pytest.raises(LinAlgError):
                compiled(matrix.astype(dtype))
        else:
            actual = compiled(matrix.astype(dtype))
            if np.isnan(matrix).any():  # how far NaN spreads depends on the build of LAPACK
                actual, expected = np.isnan(actual).any(), np.isnan(expected).any()
            assert_same(actual, expected)


@pytest.mark.parametrize("name", ["inv", "det", "slogdet", "cholesky", "eig", "eigh", "svd", "qr", "cond", "pinv"])
def test_a_wrong_shape(name):
    for shape in [3] if name in ("svd", "qr", "cond", "pinv") else [3, (2, 3)]:
        with pytest.raises(LinAlgError):
            tracer.jit(getattr(np.linalg, name))(np.ones(shape))


@pytest.mark.parametrize(
    "text",
    [
        *(
            "pinv(np.diag([1, 3e-15, 1]) * a[0, 0])[1, 1] > 0",
            "pinv(a, 0.5)",
            "pinv(a, rtol=None)",
            "matrix_rank(a, 2.5)",
        ),
        *(
            "matrix_rank(a, rtol=0.5)",
            "matrix_rank(a[0])",
            "svd(a + np.triu(a, 1), hermitian=True).S",
            "inv(a[:0, :0])",
        ),
        *(
            "pinv(a + np.triu(a, 1), hermitian=True)",
            "eigh(a + 1j * np.tri(3, k=-1).T, 'U')",
            "lstsq(a[:, :2], a, 0.1)",
        ),
        *("svd(a[:2] * 1j)", "matrix_power(a.astype(int), -1)", "det(a[:0, :0])", "lstsq(a[:, :0], a[0])"),
    ],
)
def test_options(text):
    check(call_of(text), GOOD)


def test_single_precision_is_singular_only_if_double_is():
    check(np.linalg.inv, np.array([[3, 1], [1, 1 / 3]], np.float32))


def is_definite(a):
    try:
        np.linalg.cholesky(a)
    except LinAlgError:
        return False
    return True


def inverse_or_itself(a):
    with contextlib.suppress(LinAlgError):
        return np.linalg.inv(a)
    return a


@pytest.mark.parametrize("function", [is_definite, inverse_or_itself])
def test_an_error_says_why_its_handler_did_not_run(function):
    check(function, GOOD)
    with pytest.raises(LinAlgError, match=r"test_linalg\.py.*no `try` or `with` inside it could handle it"):
        tracer.jit(function)(np.zeros((3, 3)))


def trace_of_inverse(a):
    return np.trace(np.linalg.inv(a))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: tracer.vmap(trace_of_inverse)(np.stack([GOOD, a])),
        tracer.grad(trace_of_inverse),
        tracer.hessian(trace_of_inverse),
        lambda a: tracer.fori_loop(0, 3, lambda i, total: total + trace_of_inverse(a + (i - 1) * np.eye(3)), 0.0),
        lambda a: tracer.while_loop(lambda b: b[0, 0] < 2, lambda b: b + abs(np.linalg.inv(b)), a),
        lambda a: tracer.hlo_call(str(tracer.code_hlo(trace_of_inverse, GOOD)), a),
    ],
)
def test_checks_pass_through_transformations(function):
    compiled = tracer.jit(function)
    assert np.isfinite(compiled(GOOD)).all()
    with pytest.raises(LinAlgError, match="Singular"):
        compiled(np.zeros((3, 3)))


def test_a_branch_that_is_not_taken_is_not_checked():
    def guarded(a):
        return tracer.cond(np.linalg.det(a) != 0, trace_of_inverse, np.trace, a)

    assert_same(tracer.vmap(guarded)(np.stack(MATRICES[:4])), np.array([guarded(a) for a in MATRICES[:4]]))


def test_a_bundle_keeps_the_class_of_an_error(tmp_path):
    kernel = tracer.kernel(trace_of_inverse)
    bundle = tracer.Bundle()
    bundle.add(kernel, GOOD)
    bundle.save(tmp_path / "inverse.zip")
    with pytest.raises(LinAlgError, match="Singular"):
        tracer.Bundle.load(tmp_path / "inverse.zip")["trace_of_inverse"](np.zeros((3, 3)))


def test_the_engine_has_no_checks():
    assert "LinAlgError" not in str(tracer.code_hlo(lambda v: entropy(from_vector(v), [0, 1]), np.ones(16) / 4 + 0j))


def test_the_check_shares_the_factorisation():
    assert tracer.code_xla(np.linalg.solve, GOOD, GOOD, device="cpu").count('custom_call_target="lapack_dgetrf') == 1


def test_residuals_of_a_rank_deficient_matrix_are_refused_only_if_used():
    deficient, b = np.ones((3, 2)), np.arange(3.0)
    check(lambda a, b: np.linalg.lstsq(a, b)[::2], deficient, b)
    for use in (lambda r: r, lambda r: r.size, len, np.sum):
        compiled = tracer.jit(lambda a, b, use: use(np.linalg.lstsq(a, b)[1]))
        assert_same(compiled(GOOD[:, :2].copy(), b, use), use(np.linalg.lstsq(GOOD[:, :2], b)[1]))
        with pytest.raises(tracer.TraceError, match="rank-deficient"):
            compiled(deficient, b, use)


def test_eigenvalues_of_a_real_matrix():
    check(lambda a: (np.linalg.eig(a), np.linalg.eigvals(a)), np.triu(GOOD) + 0.1)
    rotation = np.array([[0.0, -1], [1, 0]])
    if np.iscomplexobj(np.linalg.eigvals(GOOD)):
        check(np.linalg.eig, rotation)
    else:
        with pytest.raises(tracer.TraceError, match="complex eigenvalues"):
            tracer.jit(np.linalg.eig)(rotation)


def cofactors(a):
    minors = [np.delete(np.delete(a, i, 0), j, 1) for i, j in np.ndindex(a.shape)]
    return np.linalg.det(minors).reshape(a.shape) * (-1) ** np.indices(a.shape).sum(0)


def of_rank(size, rank, dtype=float):
    return sample((size, rank), dtype) @ sample((rank, size), dtype, 1)


@pytest.mark.parametrize(
    ("size", "dtype"), [(1, float), (2, float), (3, complex), (4, float), (5, complex), (7, float)]
)
def test_the_gradient_of_det_is_the_cofactors_at_any_rank(size, dtype):
    steps = np.diag(np.arange(size) * 2).astype(dtype)
    batch = np.stack([steps, steps[::-1], *(of_rank(size, rank, dtype) for rank in range(size + 1))])
    gradient = tracer.grad(lambda a: np.linalg.det(a).real.sum())(batch)
    np.testing.assert_allclose(gradient, np.conj([cofactors(a) for a in batch]), rtol=1e-10, atol=1e-10)


def test_the_gradient_of_det_with_rows_of_very_different_sizes():
    a = sample((6, 6)) * 10.0 ** np.arange(-30, 30, 10)[:, None]
    np.testing.assert_allclose(tracer.grad(np.linalg.det)(a), cofactors(a), rtol=1e-9)


@pytest.mark.parametrize("size", [3, 5])
def test_higher_derivatives_of_det(size):
    hessian = tracer.hessian(np.linalg.det)
    third = tracer.grad(tracer.grad(tracer.grad(lambda t, a, b: np.linalg.det(a + t * b))))
    b, places = sample((size, size), seed=2), np.linspace(-1, 1, size + 1)
    for a in [np.eye(size), *(of_rank(size, rank) for rank in range(size + 1))]:
        np.testing.assert_allclose(hessian(a), finite_differences(cofactors, a, 0.1), atol=1e-8)
        cubic = np.polyfit(places, [np.linalg.det(a + t * b) for t in places], size)[-4]
        assert third(0.0, a, b) == pytest.approx(6 * cubic, abs=1e-8)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        *itertools.product(["eigh(a)[1]", "eigh(a, 'U')[1]", "svd(a).U", "svd(a).Vh", "qr(a).Q"], [(3, 3)]),
        *itertools.product(["svd(a, False).U", "pinv(a)"], [(2, 3), (4, 2), (2, 5)]),
    ],
)
def test_derivatives_of_complex_vectors_follow_their_phases(text, shape):
    def function(a):
        return call_of(text)(a).sum().imag

    a = sample(shape, complex)
    np.testing.assert_allclose(tracer.grad(function)(a), finite_differences(function, a), atol=1e-7)


def test_the_derivative_of_lstsq_where_singular_values_repeat():
    def function(a):
        return np.linalg.lstsq(a, np.arange(3.0))[0].sum()

    np.testing.assert_allclose(
        tracer.grad(function)(np.eye(3, 2)), finite_differences(function, np.eye(3, 2)), atol=1e-8
    )
