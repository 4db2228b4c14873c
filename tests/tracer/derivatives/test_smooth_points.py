"""Derivatives where the function is smooth, although a careless rule would give NaN or 0."""

import math

import numpy as np
import pytest

import tracer
from blocks import Rx, Ry, apply, chain, probs, put, statevec, zero_state
from tests.oracles import finite_differences

POWERS = """
x ** n ; x ** float(n) ; np.power(x, np.int64(n)) ; np.power(x, np.array([n, 1.0]))[0] ; np.float_power(x, n)
x ** traced ; x ** np.floor(traced).astype(int) ; math.pow(x, n) ; ((x + 0j) ** n).real
(np.array([x + 0j]) ** traced)[0].real ; np.float_power(x + 0j, n).real ; np.vander(np.array([x]), 6)[0, 5 - n]
np.polyval([1] + [0] * n, x) ; np.prod(np.full(n, x)) ; np.cumprod(np.array([1, x, x]))[n]
"""
SQUARES = """
np.abs(z) ** 2 * w ; abs(z) ** 2.0 ; np.square(np.abs(z)) ; w * np.abs(z) * np.abs(z) ; (np.abs(z) / w) ** 2
np.power(np.abs(z), np.int64(2)) ; np.abs(z) ** 4 ; np.abs(z) ** 6 ; np.abs(z)[0] ** 2 ; abs(z[0]) * abs(z[0])
abs(z + 0j) * abs(z + 0j) ; np.hypot(z.real, z.imag) ** 2
np.abs(z) @ np.abs(z) ; np.abs(z)[w > 0] ** 2 ; np.abs(z)[w + x[0] > 0] ** 2 ; (np.abs(z) ** 2)[w + x[0] > 0]
np.abs(z) ** (w * 0 + 2 + 0 * np.floor(x[0])) ; np.abs(z[1:]) ** 3 ; np.abs(z)[:, None] ** 2 * w ; np.abs(x) ** 2
"""
# `data` has a NaN and an infinity, which `known` leaves out. `kept` is the same mask, traced.
SELECTIONS = """
(x * data)[known].sum() ; (x * data)[kept].sum() ; (x + data)[kept].std() ; (x + data)[kept].var()
np.log(x)[x > 0].sum() ; np.sum((x - data) ** 2, where=kept)
np.mean(np.arcsin(x * data / 9), where=known) ; np.std(x + data, where=kept)
np.prod(x * data, where=kept) ; np.max(x * data, where=kept, initial=-9) ; np.sqrt(x)[x > 0].max()
(x[kept] * data[known]).sum()
np.nansum(x * gaps) ; np.nanmean((x - gaps) ** 2) ; np.nanvar(x * gaps) ; np.nanstd(x * gaps) ; np.nanprod(x * gaps)
np.nanmax(x * gaps) ; np.nanmin(x * gaps) ; np.nanmedian(x * gaps) ; np.nanpercentile(x * gaps, 30)
np.nancumprod(x * gaps)[-1]
np.nanvar(x * data, where=kept) ; np.sum((x[0] * data).reshape(2, 3).T[kept.reshape(2, 3).T] ** 2)
np.sum(np.exp(x * data, out=x * 0, where=kept)) ; np.sum(np.abs(1j * x * data + 1)[kept])
"""


def texts(table):
    return [text for line in table.strip().splitlines() for text in line.split(" ; ")]


def derivatives(function, order):
    """All of them up to `order`, by nesting forward mode in reverse mode and the other way round."""
    if not order:
        return [function]
    inner = derivatives(function, order - 1)
    if order % 2:
        return [*inner, tracer.grad(inner[-1])]
    return [*inner, lambda x, *rest: tracer.jvp(lambda x: inner[-1](x, *rest), [x], [1.0])[1]]


@pytest.mark.parametrize("text", texts(POWERS))
def test_whole_powers_at_zero(text):
    def all_of(x, traced):
        power = eval(f"lambda n: lambda x, traced: {text}", {"np": np, "math": math})
        return [[slope(x, traced + n) for slope in derivatives(power(n), n + 1)] for n in (0, 1, 2)]

    assert tracer.jit(all_of)(0.0, 0.0) == [[1, 0], [0, 1, 0], [0, 0, 2, 0]]


def test_a_first_complex_power_at_zero():
    assert tracer.grad(lambda x: ((x + 0j) ** 1).real)(0.0) == 1


def test_a_fifth_power_to_the_seventh_order():
    assert [slope(0.0) for slope in derivatives(lambda x: x**5, 7)] == [0, 0, 0, 0, 0, 120, 0, 0]


def test_a_power_in_both_of_its_operands():
    def power(x):
        return x[0] ** x[1]

    point = np.array([1.5, 0.0])
    expected = finite_differences(lambda x: finite_differences(power, x), point)
    np.testing.assert_allclose(tracer.hessian(power)(point), expected, atol=1e-6)


def check_two_orders(function, x):
    gradient, hessian = tracer.jit(lambda x: (tracer.grad(function)(x), tracer.hessian(function)(x)))(x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(gradient, finite_differences(function, x), atol=1e-8)
        expected = finite_differences(lambda x: finite_differences(function, x, 1e-3), x, 1e-3)
    np.testing.assert_allclose(hessian, expected, atol=1e-6)


@pytest.mark.parametrize("text", texts(SQUARES))
def test_squared_moduli_at_zero(text):
    square = eval(f"lambda x, z, w: np.sum({text})", {"np": np})
    mixing, w = np.array([[1 + 2j, 3j], [1, 1j]]), np.array([2.0, -3.0])
    check_two_orders(lambda x: square(x, mixing @ x + np.array([0, 1]), w), np.zeros(2))


def test_second_derivatives_inside_a_loop():
    def total(x):
        def add(i, total):
            z = x[i] * (1 + 2j)
            return total + np.abs(z) ** 2 + (total + x[i]) ** i + np.log10(x[i] + 3) ** 2 + (np.sin(z + 1) ** 2).real

        return tracer.fori_loop(0, 3, add, 0.0)

    check_two_orders(total, np.zeros(3))


def test_the_hessian_of_probabilities_with_zero_amplitudes():
    def state(x):
        return apply(zero_state(2), chain(put(2, 0, Rx(x[0])), put(2, 1, Ry(x[1]))))

    weights = np.array([1.0, 2, 5, -3])
    check_two_orders(lambda x: weights @ np.abs(statevec(state(x))) ** 2 + probs(state(x))[1], np.array([0.0, 0.3]))


def test_other_functions_of_a_modulus_are_not_silently_wrong_at_zero():
    def modulus(x):
        return np.abs(x[0] + 1j * x[1])

    assert tracer.grad(modulus)(np.zeros(2)).tolist() == [0, 0]
    assert np.isnan(tracer.hessian(lambda x: np.cos(modulus(x)))(np.zeros(2))).all()
    assert not tracer.hessian(lambda x: np.maximum(modulus(x), 1) + modulus(x) ** 3)(np.zeros(2)).any()


def test_the_fourth_power_of_a_modulus_to_the_fourth_order():
    assert [slope(0.0) for slope in derivatives(lambda x: np.abs(x * (1 + 1j)) ** 4, 4)] == [0, 0, 0, 0, 96]


@pytest.mark.parametrize("text", texts(SELECTIONS))
def test_elements_that_are_left_out_spoil_nothing(text):
    data = np.array([1, np.nan, 2, np.inf, -1.5, 0.5])
    known = np.isfinite(data)
    reduce = eval(f"lambda x, data, gaps, known, kept: {text}", {"np": np})
    gaps = np.where(known, data, np.nan)
    check_two_orders(lambda x: reduce(x, data, gaps, known, known & (x < 9)), np.array([0.5, -1, 0.7, -2, 1.1, 0.3]))


def test_many_selections_of_one_array_spoil_nothing():
    data, groups = np.array([*range(40), np.nan]), np.arange(41)

    def total(x):
        errors = (x * data - 1) ** 2
        return sum(np.sum(errors, where=groups == group) for group in range(40))

    np.testing.assert_array_equal(tracer.grad(total)(np.ones(41)), np.nan_to_num(2 * (data - 1) * data))


def test_selections_in_an_unrolled_loop_do_not_replay_all_earlier_turns():
    def count_of_ops(turns):
        def total(x):
            sums = []
            for _ in range(turns):
                x = 0.9 * x + np.sin(x)
                sums.append(np.sum(x, where=x > 0))
            return sum(sums)

        return tracer.code_hlo(tracer.grad(total), np.ones(3)).op_counts().total()

    assert count_of_ops(20) < 2.2 * count_of_ops(10)
