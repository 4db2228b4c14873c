"""NumPy's functions refuse the same values when they are traced."""

import numpy as np
import pytest

import tracer
from tests.oracles import assert_same

A = np.array([1.0, 3.0, 2.0])


@pytest.mark.parametrize(
    ("expression", "good", "bad"),
    [
        ("np.average(A, weights=x)", [1.0, 0, 2], [1.0, -1, 0]),
        ("np.average(np.outer(A, A), 1, x)", [1.0, 0, 2], [1.0, -1, 0]),
        ("np.average(np.ones((2, 2)), 0, x)", [[1.0, 0], [0, -1]], [[1.0, 0], [1, 0]]),
        ("np.quantile(A, x)", [0.0, 1], [0.5, 1.5]),
        ("np.nanpercentile(A, q=x)", 100.0, np.nan),
        ("np.digitize(A, x)", [4.0, 2, 2], [0.0, 2, 1]),
        ("np.histogram(A, x)", [0.0, 2, 2], [0.0, 2, 1]),
        ("np.histogram(x, 2)", [0.0, 2], [0.0, np.inf]),
        ("np.histogram(A, 2, (0, x))", 4.0, -1.0),
        ("np.insert(A, x, 7)", 3, 4),
        ("np.partition(A, x)[2]", 2, -4),
    ],
)
def test_traced_values(expression, good, bad):
    function = eval(f"lambda x: {expression}")
    compiled, good, bad = tracer.jit(function), np.array(good)[()], np.array(bad)[()]
    assert_same(compiled(good), function(good))
    with pytest.raises((ArithmeticError, ValueError, IndexError)) as plain:
        function(bad)
    with pytest.raises(plain.type):
        compiled(bad)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda a: a.partition(3), ValueError),
        (lambda a: np.delete(a, 3), IndexError),
        (lambda a: np.insert(a, -4, 0), IndexError),
    ],
)
def test_plain_values(function, error):
    with pytest.raises(error, match="out of bounds"):
        tracer.jit(function)(A)


@pytest.mark.parametrize("function", [np.tril, np.triu])
def test_a_0d_array_has_no_triangle(function):
    with pytest.raises(TypeError, match="no triangle"):
        tracer.jit(lambda a: function(a))(np.array(2.0))
