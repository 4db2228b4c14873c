"""XLA computes each op as it is written, so results have NumPy's bits."""

import jax
import numpy as np
import pytest

import tracer
from tests.oracles import assert_identical

WHOLE = np.arange(1.0, 200)
X = np.concatenate([WHOLE, WHOLE / 100, -WHOLE * 49, [0.0, -0.0, np.inf, np.nan]])
QUOTIENTS = """
x / 49 ; np.floor(x / 49) ; x / s ; x / x[48] ; x / x[:199].max() ; x / np.arange(1, x.size + 1).astype(x.dtype)
x[:9, None] / x ; x / x[:9, None] ; np.arange(99, dtype=x.dtype) / s ; np.full(3, 49, x.dtype) / s ; s / 10
x / (s + 1) ; x / np.full_like(x, 7) ; x / np.abs(np.broadcast_to(s, x.shape)) ; x // 0.1 ; x % 0.1 ; 1 / np.sqrt(x)
x / s / 3 ; x / x[::-1] / x ; x / (x[::-1] / s) ; x[::-1] / np.sqrt(x) ; x.astype('i4')[:199] / 49
np.round(x / 7, 1) ; np.round(x / 7, 2) ; np.mean(x[:49] > 0) ; np.average(x[:49] ** 0) ; np.nanmean(x[:49] ** 0)
np.var(np.repeat(x[:2], 49)) ; x[(x > 0) & (x <= 0.49)].size / s ; (x ** 0)[(x > 0) & (x <= 0.49)].mean()
tracer.outline(lambda a, b: a / b)(x, x.dtype.type(49)) ; tracer.vmap(lambda a: a / s)(x)
np.round(x * 7, -1) ; np.linspace(-s / 49, 1, 11) ; np.linspace(s, 1, 50) ; np.round(x[:199] * (1 + 1j) / 8, 1)
tracer.fori_loop(0, 3, lambda i, a: a / 7, x) ; tracer.cond(s > 0, lambda: x / s, lambda: x / 3)
"""
REGROUPED = """
(x + 1e17) - 1e17 ; (x + 0.1) + 0.2 ; (1e17 - x) + -1e17 ; x * 0.1 * 3 ; x * s * 0.1 ; x * s * s
x * 0.1 * s ; (x * 0.1) * (x * 7)
x + 0 ; 0.0 + x ; x - -0.0 ; 0 - x ; x + np.zeros_like(x) ; x * 0 ; x - x ; np.sqrt((x * big) * (x * big))
np.sqrt(np.square(x * big)) ; x * big * big / big ; (x * 0 + top) / 2 + (x * 0 + top)[::-1] / 2
x.astype('f2').astype(x.dtype) ; x.astype('f4').astype('f8') ; ((x + 1e17) * 1).T - 1e17 ; (x + 1e17)[3] - 1e17
tracer.fori_loop(0, 1, lambda i, a: a - 1e17, x + 1e17) ; tracer.outline(lambda a: a + 1e17)(x) - 1e17
"""
# The functions themselves may differ from NumPy's in the last place, so these ask only what overflows.
MERGED = """
np.log(np.exp(x * 1e5)) ; np.exp(x * 1e5) * np.exp(-x * 1e5) ; np.exp(x * 1e5) / np.exp(x * 1e5)
np.exp(x * 1e5) ** 1e-9 ; np.log((x * 1e5) ** 300.5) ; big * x / np.exp(-x * 1e5)
"""


def functions(table):
    texts = [text for line in table.strip().splitlines() for text in line.split(" ; ")]

    def compute(x, s):
        top = np.finfo(x.dtype).max
        scope = {"np": np, "tracer": tracer, "x": x, "s": s, "top": top, "big": np.sqrt(top)}
        return {text: eval(text, scope) for text in texts}

    return compute


def plainly(function, *args):
    with np.errstate(all="ignore"):
        return function(*args)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("table", [QUOTIENTS, REGROUPED], ids=["quotients", "regrouped"])
def test_results_have_numpys_bits(table, dtype):
    args = X.astype(dtype), dtype(49)
    assert_identical(tracer.jit(functions(table))(*args), plainly(functions(table), *args))


def test_functions_are_not_merged():
    found, expected = tracer.jit(functions(MERGED))(X, 49.0), plainly(functions(MERGED), X, 49.0)
    for text in expected:
        np.testing.assert_allclose(found[text], expected[text], rtol=1e-14, err_msg=text)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_logarithms_of_whole_powers_are_whole(dtype):
    whole = np.arange(-10, 30).astype(dtype)
    tens = np.array([float(f"1e{n:.0f}") for n in whole], dtype)
    found = tracer.jit(lambda n, tens: (np.exp2(n), np.log2(np.exp2(n)), np.log10(tens)))(whole, tens)
    assert_identical(found, (np.ldexp(dtype(1), whole.astype(int)), whole, whole))


def test_the_logarithm_of_an_exponential_is_on_the_principal_branch():
    z = np.array([1 + 7j, -2 - 4j])

    def principal(z):
        return np.log(np.exp(z)), np.exp(z) ** 0.5, np.sqrt(z * z), np.log(z**2.5)

    np.testing.assert_allclose(tracer.jit(principal)(z), principal(z), rtol=1e-14)


def test_large_arrays_divide_exactly():
    x = np.arange(2.0**18).reshape(512, 512) * 49

    def divide(x):
        return x / 49, x / x.max(), x / x[:, 1:2], (x / 49).sum(1), (x.astype("f4") / 49).max(1)

    assert_identical(tracer.jit(divide)(x), divide(x))


def test_every_shape_divides_exactly():
    def divide(arrays, s):
        return [(x / 49, x / s, x / x[:1], x / x[..., :1], np.full_like(x, 49) / s) for x in arrays]

    arrays = [np.full(shape, 49.0) for shape in [(1,), (1, 1), (5, 1), (1, 5), (2, 3), (2, 1, 3), (2, 3, 4), (0, 2)]]
    assert_identical(tracer.jit(divide)(arrays, 49.0), divide(arrays, 49.0))


def test_derivatives_divide_exactly():
    assert_identical(tracer.grad(lambda x: np.sum(x / 49 * WHOLE))(WHOLE), WHOLE / 49)
    assert_identical(tracer.jvp(lambda x: x / 49, [WHOLE], [WHOLE]), (WHOLE / 49, WHOLE / 49))


def test_inside_jax_constants_of_the_caller_change_nothing():
    def function(x, divisor, shift):
        return x / divisor, x / 49, (x + shift) - shift, np.log(x)[-1] < np.inf

    x = np.float32([*WHOLE * 49, np.inf])
    found = jax.jit(lambda x: tracer.jit(function)(x, jax.numpy.float32(49), jax.numpy.full(200, 1e17, "f4")))(x)
    assert_identical(found, function(x, np.float32(49), np.float32(1e17)))


def test_a_dump_has_no_guards():
    assert set(tracer.code_hlo(lambda x: x / 49, X).op_counts()) == {"stablehlo.constant", "stablehlo.divide"}


def test_frequencies_round_as_numpys_do():
    def frequencies(spacing):
        return np.fft.fftfreq(49, spacing), np.fft.rfftfreq(49, spacing)

    assert_identical(tracer.jit(frequencies)(0.3), frequencies(0.3))


def test_an_infinite_side_makes_a_hypotenuse_infinite():
    sides = np.array([np.inf, -np.inf, np.nan, -0.0])
    assert_identical(tracer.jit(lambda a: np.hypot(a, a[:, None]))(sides), np.hypot(sides, sides[:, None]))
