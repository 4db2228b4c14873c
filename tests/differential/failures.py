"""Python's arithmetic and NumPy's linear algebra on values for which they may raise, compared with plain calls."""

import math

import numpy as np
import pytest

import tracer
from tests.differential.statements import choose, pick, templates
from tests.oracles import assert_identical, assert_same

# `x` and `y` are traced Python floats, and `i` and `j` traced Python ints. These results are exact.
EXACT = templates("""
{x|i|1.0} {/|//|%} {y|j|(x - y)} ; divmod({x|i}, {y|j}) ; math.{floor|ceil|trunc}(x) ; math.sqrt({x|i|x - y})
i {+|-|*} j ; i * i * i ; -i ; abs(i) ; i {<<|>>} (j % 80 - 3) ; i ** {2|3} ; i {<|==} x ; x / 49
""")
ROUNDED = templates("""
math.{log|log2|log10|log1p|exp|acos|asin|acosh|atanh|sin|cosh}({x|x - y}) ; math.pow(x, y) ; x ** {-1|2|-2.0}
""")
LINEAR_ALGEBRA = templates("""
np.linalg.{inv|cholesky}(a) ; np.linalg.solve(a, {a[0]|a}) ; np.linalg.matrix_power(a, -1) ; np.linalg.det(a)
np.linalg.{inv|cholesky}(np.stack([np.eye(len(a)), a]))
""")
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 49.0, 1000.0, 1e200, math.inf, -math.inf, math.nan]
INTS = [0, 1, -1, 2, -7, 49, 2**31, 2**32 + 1, 2**62, 2**63 - 1, -(2**63)]
CALLS_OF_A_CASE = 20


def check_calls(text, plain, compiled, calls, compare):
    print(text)
    for arguments in calls:
        print(*map(repr, arguments), sep=", ")
        try:
            expected = plain(*arguments)
            for part in expected if type(expected) is tuple else [expected]:
                if type(part) is int:
                    np.int64(part)  # a traced int has 64 bits, and raises OverflowError beyond them
        except (ArithmeticError, ValueError) as error:
            with pytest.raises(type(error)):
                compiled(*arguments)
        else:
            compare(compiled(*arguments), expected)


def check_numbers(rng):
    is_exact = rng.random() < 0.65
    text = choose(rng, pick(rng, EXACT if is_exact else ROUNDED))
    # NumPy's integers are traced, and their items are Python's.
    function = eval(f"lambda x, y, i, j: (lambda i, j: {text})(i.item(), j.item())", {"math": math})
    calls = [(pick(rng, FLOATS), pick(rng, FLOATS), *rng.choice(INTS, 2)) for _ in range(CALLS_OF_A_CASE)]
    check_calls(text, function, tracer.jit(function), calls, assert_identical if is_exact else assert_same)


def check_linear_algebra(rng):
    """The matrices are permuted diagonal ones, so that rounding cannot decide whether one is singular or definite."""
    text, size, dtype = choose(rng, pick(rng, LINEAR_ALGEBRA)), rng.integers(1, 5), pick(rng, ["f8", "f4", "c16"])
    function = eval(f"lambda a: {text}", {"np": np})
    orders = [pick(rng, [np.arange(size), rng.permutation(size)]) for _ in range(CALLS_OF_A_CASE)]
    calls = [(np.diag(rng.choice([0, -1, 1, 2, 4, 4], size))[order].astype(dtype),) for order in orders]
    check_calls(text, function, tracer.jit(function), calls, assert_same)
