"""Complex functions on the axes, where the sign of a zero chooses the side of a branch cut."""

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, assert_same_zeros

PARTS = [0.0, -0.0, 0.5, -0.5, 2, -2]
POINTS = np.array([complex(x, y) for x in PARTS for y in PARTS if x or y])
WITH_CUTS = [
    np.sqrt,
    np.log,
    np.log2,
    np.log10,
    np.log1p,
    np.arcsin,
    np.arccos,
    np.arctan,
    np.arcsinh,
    np.arccosh,
    np.arctanh,
]
OTHERS = [
    np.exp,
    np.expm1,
    np.sin,
    np.cos,
    np.tan,
    np.sinh,
    np.cosh,
    np.tanh,
    np.square,
    np.reciprocal,
    np.conj,
    np.angle,
]


def everything(z):
    results = [function(z) for function in (*WITH_CUTS, *OTHERS)]
    results += [np.power(z, n) for n in (-2, -1, 0, 1, 2, 3, 4, 5, 0.25)]
    return [*results, -z, z + 0, z * 1, z / 2, 1 - z, z**0.5, z**-1, z.real + 1j * z.imag, np.sqrt(-(z.real + 0j))]


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_values_and_zeros_are_numpys(dtype):
    z = POINTS.astype(dtype)
    found, expected = tracer.jit(everything)(z), everything(z)
    assert_same(found, expected)
    for number, pair in enumerate(zip(found, expected)):
        assert_same_zeros(*pair, f"result {number}")


@pytest.mark.parametrize("function", WITH_CUTS, ids=lambda function: function.__name__)
def test_derivatives_on_a_cut_are_those_of_its_side(function):
    beside = POINTS + 1e-5 * (np.copysign(1, POINTS.real) + 1j * np.copysign(1, POINTS.imag))
    expected = (function(beside + 1e-7) - function(beside - 1e-7)) / 2e-7
    np.testing.assert_allclose(tracer.jvp(function, [POINTS], [np.ones_like(POINTS)])[1], expected, rtol=1e-3)


def test_a_part_of_a_tangent_that_underflows_keeps_its_sign():
    z = np.array([-112 + 384j, 2 + 384j, 1 - 384j])
    assert_same_zeros(tracer.jit(lambda z: [np.tan(z), np.tanh(1j * z)])(z), [np.tan(z), np.tanh(1j * z)])
