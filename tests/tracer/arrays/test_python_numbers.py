"""Traced Python numbers against Python's own, in value, type and exception."""

import itertools
import math

import numpy as np
import pytest

import tracer
from blocks import Rz, apply, expect, pauli, put, zero_state
from tests.oracles import check

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 710.0, 1e300, -1e300, math.inf, -math.inf, math.nan]
INTS = [0, 1, -1, 2, -3, 20, 63, 64, 2**31, 3037000500, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
COMPLEX = [0j, 1 + 0j, -2 + 1j, 1j, -1 + 0j]


def assert_as_python(expression, *columns):
    """A result that the compiled type cannot hold has to be refused. Ints come in through `item`, to be traced."""
    function = eval(f"lambda {', '.join('xy'[: len(columns)])}: {expression}")
    compiled = tracer.jit(lambda *scalars: function(*(scalar.item() for scalar in scalars)))
    for numbers in itertools.product(*columns):
        scalars = [np.array(number)[()] for number in numbers]
        try:
            expected = function(*numbers)
        except (ArithmeticError, ValueError, TypeError) as error:
            # Python may overflow on its way to a complex power, which is refused first.
            is_complex = expression == "x ** y" and type(numbers[0]) is float and numbers[0] < 0
            with pytest.raises((type(error), tracer.TraceError) if is_complex else type(error)):
                compiled(*scalars)
            continue
        if type(expected) is int and not -(2**63) <= expected < 2**63:
            with pytest.raises(OverflowError, match="64 bits"):
                compiled(*scalars)
        elif expression == "x ** y" and type(expected) not in map(type, numbers):
            with pytest.raises(tracer.TraceError, match="cannot change its type"):
                compiled(*scalars)
        else:
            actual = compiled(*scalars)
            assert type(actual) is type(expected), numbers
            is_exact = isinstance(expected, int) or "round" in expression
            assert actual == (expected if is_exact else pytest.approx(expected, rel=1e-12, nan_ok=True)), numbers


@pytest.mark.parametrize("expression", ["x / y", "x // y", "x % y", "x ** y", "divmod(x, y)[1]", "x * y", "x & y"])
def test_operators_on_floats(expression):
    assert_as_python(expression, FLOATS, FLOATS)


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "//", "%", "&", "^", "<"])
def test_operators_on_ints(symbol):
    assert_as_python(f"x {symbol} y", INTS, INTS)
    assert_as_python(f"x {symbol} y", [True, False], [True, False])


@pytest.mark.parametrize("symbol", ["**", "<<", ">>"])
def test_powers_and_shifts_of_ints(symbol):
    assert_as_python(f"x {symbol} y", INTS, [-2, -1, 0, 1, 2, 39, 40, 62, 63, 64, 200])


@pytest.mark.parametrize(
    "expression",
    [
        *("-x", "abs(x)", "~x", "x ** 2", "x ** 5", "x ** -1", "x / 0", "7 // x", "x < 10**30"),
        *("x % 7 * 2**61", "(x & 255) << 56", "x // -1", "round(x, -1)", "math.floor(x)", "0.5 * x * 10**20"),
    ],
)
def test_an_int_with_constants(expression):
    assert_as_python(expression, [*INTS, 15, 25, -25])


@pytest.mark.parametrize("expression", ["x == y", "x < y", "y <= x"])
def test_ints_and_floats_compare_exactly(expression):
    assert_as_python(expression, INTS, [2.0**53, 2.0**63, -(2.0**63), -1.0, 0.5, math.nan, math.inf])


@pytest.mark.parametrize(
    "expression", ["x / y", "x ** y", "x // y", "x < y", "abs(x) + y.real", "1 / x.conjugate()", "math.sqrt(x)"]
)
def test_complex_numbers(expression):
    assert_as_python(expression, COMPLEX, COMPLEX)


UNARY = "sqrt log log2 log10 log1p exp exp2 expm1 sin cos tan asin acos sinh cosh acosh atanh atan floor ceil trunc"


@pytest.mark.parametrize("name", UNARY.split())
def test_math(name):
    assert_as_python(f"math.{name}(x)", [x for x in FLOATS if x != 710 or name not in ("sinh", "cosh")])


@pytest.mark.parametrize("expression", ["math.pow(x, y)", "math.log(x, y)", "math.hypot(x, y, 2)", "x ** 2 + 2 ** y"])
def test_math_of_two_numbers(expression):
    assert_as_python(expression, FLOATS, FLOATS)


@pytest.mark.parametrize("digits", [None, 0, 1, 2, 3, -1, 15])
def test_round(digits):
    assert_as_python(f"round(x, {digits})", [*FLOATS[:-1], *(np.arange(-60, 400) / 200).tolist(), 25.0, 35.0, 0.15])


def test_an_int_that_a_loop_takes_past_64_bits():
    factorial = tracer.jit(lambda n: tracer.fori_loop(1, n + 1, lambda i, product: product * i, 1))
    assert factorial(20) == math.factorial(20)
    with pytest.raises(OverflowError, match=r"64 bits.*test_python_numbers\.py"):
        factorial(24)


@pytest.mark.parametrize(
    "use", [lambda n: n, lambda n: n // 2, lambda n: 0.5 * n, lambda n: n * np.ones(1), lambda n: math.sqrt(n)]
)
def test_an_unsigned_number_that_needs_all_64_bits(use):
    compiled = tracer.jit(lambda x: use(x.item()))
    assert compiled(np.uint64(2**62)) == use(2**62)
    with pytest.raises(OverflowError, match="64 bits"):
        compiled(np.uint64(2**63))


def test_a_complex_number_takes_a_float64_for_a_float():
    check(lambda x, z: (1j * x * z, x * 1j * z), np.float64(2), np.ones(2, np.complex64))
    with pytest.raises(ZeroDivisionError):
        tracer.jit(lambda x: 1j / x)(np.float64(0))


def test_an_int_does_not_multiply_the_elements_of_a_list():
    for repeat in (lambda n: [1, 2] * n, lambda n: n.item() * (1, 2)):
        with pytest.raises(tracer.TraceError, match="repeated"):
            tracer.jit(repeat)(np.int64(2))


def has_checks(function, *args):
    return "tracer.errors" in str(tracer.code_hlo(function, *args))


@pytest.mark.parametrize(
    "term",
    [
        *("i * i + 3 * i - 1", "1 / (i + 1)", "(-1) ** i / 2**i", "0.5**i", "i // 2 + i % 3", "(1 << i) ^ (i >> 1)"),
        *("math.sqrt(i) * math.sin(0.1 * i)", "math.floor(i / 3) * 5", "x / (0.5 * i + 1) ** 2", "x / 2 + x // 3"),
    ],
)
def test_a_counter_with_known_bounds_needs_no_check(term):
    function = eval(f"lambda x: tracer.fori_loop(0, 9, lambda i, total: total + ({term}), 0.0)")
    assert not has_checks(function, 1.5)
    assert tracer.jit(function)(1.5) == pytest.approx(function(1.5), rel=1e-14)


@pytest.mark.parametrize(
    "term", ["1 / (i - 4)", "math.log(i)", "math.sqrt(3 - i)", "(i - 1) ** -2", "math.exp(99 * i)"]
)
def test_a_counter_that_reaches_an_error(term):
    function = eval(f"lambda: tracer.fori_loop(0, 9, lambda i, total: total + ({term}), 0.0)")
    with pytest.raises((ArithmeticError, ValueError)) as plain:
        function()
    with pytest.raises(plain.type):
        tracer.jit(function)()


def test_circuits_and_numpy_scalars_have_no_checks():
    def cost(x, theta):
        circuit = put(1, 0, Rz(2 * x[1] / x[0])) @ put(1, 0, Rz(theta / 2))
        return expect(pauli(1, "X", [0]), apply(zero_state(1), circuit))

    assert not has_checks(tracer.value_and_grad(cost), np.ones(2), 0.5)


def test_only_what_the_plain_call_computes_is_checked():
    def root(x):
        return tracer.cond(x > 0, lambda: 1 / math.sqrt(x), lambda: 0.0)

    def constant_failure(x):
        return tracer.cond(x > 0, lambda: x / 0, lambda: x)

    points = np.array([-1.0, 0.0, 4.0])
    assert tracer.vmap(root)(points).tolist() == [0, 0, 0.5]
    assert (tracer.grad(root)(-1.0), tracer.grad(root)(4.0), tracer.jit(constant_failure)(-1.0)) == (0, -1 / 16, -1)
    for failing in (tracer.vmap(lambda x: math.sqrt(x)), tracer.grad(lambda x: math.sqrt(x[0]))):
        with pytest.raises(ValueError, match="math domain error"):
            failing(points)


@pytest.mark.parametrize(
    "step",
    ["(s * 6364136223846793005 + 1) % 2**62", "(s * 2654435761**2 ^ i) & 0xFFFFFFFF", "255 & ((s << 60) - s**9 | 1)"],
)
def test_only_the_low_bits_of_a_wide_int_are_kept(step):
    body = eval(f"lambda i, s: {step}")
    assert tracer.jit(lambda: tracer.fori_loop(0, 9, body, 7))() == tracer.fori_loop(0, 9, body, 7)


@pytest.mark.parametrize("use", ["(n + 1) % 3", "n & -2", "n & n", "n % -4", "(n - 1) >> 60", "n * 1.0", "(n ^ 1) > 0"])
def test_the_high_bits_of_a_wide_int_are_refused(use):
    function = eval(f"lambda n: {use}")
    with pytest.raises(OverflowError, match="64 bits"):
        tracer.jit(lambda x: function(x.item() ** 2))(np.int64(2**40))
