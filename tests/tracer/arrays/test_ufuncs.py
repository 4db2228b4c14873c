import numpy as np
import pytest
import scipy.special

import tracer
from tests.oracles import check, sample

UFUNCS = sorted({u for u in vars(np).values() if isinstance(u, np.ufunc) and not u.signature} - {np.isnat}, key=str)
FLOATS = [0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-9, 7.25, np.inf, -np.inf, np.nan]
OPERANDS = {
    "bool": np.array([True, False]),
    "uint8": np.array([0, 1, 2, 5, 200, 255], np.uint8),
    "int64": np.array([0, 1, 2, 5, 63, -1, -3, -7]),
    "float32": np.array(FLOATS, np.float32),
    "float64": np.array(FLOATS),
    "complex128": np.array([1 + 2j, -0.5 + 0.25j, 0.3 - 4j, -2 - 1j]),
}


def accepts(ufunc, operands):
    try:
        with np.errstate(all="ignore"):
            ufunc(*operands)
    except TypeError:
        return False
    return True


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_every_ufunc_on_every_pair_of_edge_values(ufunc):
    cases = []
    for values in OPERANDS.values():
        second = abs(values) if ufunc is np.power and values.dtype.kind == "i" else values
        operands = (values[:, None], second) if ufunc.nin == 2 else (values,)
        if ufunc is np.spacing or (ufunc is np.nextafter and values.dtype.kind in "biuf"):
            operands = tuple(
                np.where(item == 0, item.dtype.type(1), item) for item in operands
            )  # XLA flushes subnormals
        if ufunc is np.reciprocal and values.dtype.kind != "f":
            operands = (values[values != 0],)  # NumPy leaves this to the processor
        if accepts(ufunc, operands):
            # Long arrays take the compiler's vector code.
            cases += [operands, tuple(np.resize(item, 515) for item in np.broadcast_arrays(*operands))]
    assert cases
    check(lambda cases: [ufunc(*operands) for operands in cases], cases)


def test_zeros_have_numpys_signs():
    def signs(a, b):
        results = a % b, a // b, *divmod(a, b), *np.modf(a), np.sign(a), a**0.5
        return [np.where(result == 0, np.signbit(result), result) for result in results]

    values = np.array([0.0, -0.0, 1.5, -1.5, 3, -3, np.inf, -np.inf])
    check(signs, values[:, None], values)
    gradient = tracer.grad(lambda a: np.sum(a % 1.5 + 2 * (a % -1.5)))(values[:-2])
    np.testing.assert_array_equal(gradient, 3)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float32", "complex64"])
def test_promotion_is_numpy_2s(dtype):
    def mix(a, number, scalar):
        return (
            a + 2,
            a * 2.5,
            a * number,
            a * (number * 2),
            a * np.sin(number),
            a + scalar,
            a * 1j,
            a / 2,
            a < 300,
            a**3,
            np.concatenate([a, 2], None),
            np.concatenate([number, a], None),
        )

    check(mix, sample(4, dtype), 1.5, np.float32(2))


def test_python_floats_stay_python_floats():
    assert type(tracer.jit(lambda x: 2 * x + 1)(0.5)) is float
    assert type(tracer.jit(lambda x: np.sin(x))(0.5)) is np.float64


def test_out_and_where():
    def update(a, b, out):
        returned = np.add(a, b, out=out, where=a > 0)
        np.multiply(a, 2, a)
        np.divmod(b, 0.5, out=(b, out[::-1]), where=b < 0)
        return returned is out, np.add(a, b, dtype=np.float32)

    check(update, sample(5), sample(5, seed=1), sample(5, seed=2))


def test_methods():
    def methods(a, i):
        np.add.at(a, (i, 1), 1.5)
        np.maximum.at(a, [0, 0], a[1:3].copy())
        np.subtract.at(a[0], i, a[1, :4])
        np.multiply.at(a, a > 0, 2)
        reduced = np.maximum.reduce(a, 1), np.subtract.reduce(a), np.logaddexp.reduce(a, 1), np.bitwise_or.reduce(i)
        running = (
            np.add.accumulate(a, 1),
            np.minimum.accumulate(a),
            np.subtract.accumulate(i),
            np.logical_or.accumulate(i),
        )
        return reduced, running, np.subtract.outer(a, i), np.power.outer([1, 2], a[0])

    check(methods, sample((4, 5)), np.array([0, 2, 2, -1]))


def test_scipys_special_functions():
    check(lambda x: (scipy.special.erf(x), scipy.special.expit(x), scipy.special.gammaln(x * x)), sample(5))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda a: a + np.ones(4), ValueError),
        (lambda a: a.__iadd__(0.5), TypeError),
        (lambda a: a.__iadd__(np.ones((2, 3), int)), ValueError),
        (lambda a: a.astype(np.uint8) + 300, OverflowError),
        (lambda a: a ** (a - 1), ValueError),
        (lambda a: -(a > 0), TypeError),
    ],
)
def test_errors_are_numpys(function, error):
    for version in (function, tracer.jit(function)):
        with pytest.raises(error):
            version(np.arange(3))


def test_large_reductions_keep_nan():
    a = np.ones((128, 512))
    a[3, 77] = np.nan
    check(lambda a: (a.max(), np.min(2 * a, 0), np.maximum(a, 0).sum(1), np.clip(a, 0, 2).sum()), a)


def test_integer_powers_use_the_whole_exponent():
    check(np.power, np.array([3, 2, -1, 0, 1]), np.array([70, 64, 101, 64, 200]))


def test_zero_to_a_complex_power():
    check(np.power, np.zeros(3, complex), np.array([2 - 1j, 0.5, 0]))


def test_signed_and_unsigned_integers_compare_exactly():
    signed, unsigned = np.array([-1, 2**63 - 1, 5]), np.array([2**64 - 1, 2**63, 5], np.uint64)
    check(lambda a, b: (a < b, a == b, b <= a, b != a), signed, unsigned)


def test_floats_wrap_when_cast_to_narrow_or_unsigned_integers():
    values = np.array([-1.5, 200.0, 300.7, -129.0, 70000.0])
    found = tracer.jit(lambda a: [a.astype(dtype) for dtype in ("i1", "u1", "i2", "u4", "u8")])(values)
    assert all(np.array_equal(item, values.astype(int).astype(item.dtype)) for item in found)


def test_false_times_nan_is_nan():
    check(lambda a, m: (a * m, m.astype(float) * a, a @ m), np.array([np.nan, np.inf, 1]), np.array([0, 0, 1], bool))


def test_at_computes_in_the_common_dtype():
    def update(a, small):
        np.subtract.at(a, [0, 0], small[:2])
        np.add.at(a, [1, 1], -0.5)
        np.maximum.at(small, [2], np.int64(256))
        np.add.at(small, [0, 0], 200)

    check(update, np.array([5, 1]), np.array([1, 2, 3], np.uint8))
