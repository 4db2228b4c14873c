"""Independent ways to the right answer: plain NumPy and finite differences."""

import copy
import dataclasses
import warnings

import numpy as np

import tracer


def assert_same(actual, expected):
    """Equal in structure, dtype, shape and value."""
    if isinstance(expected, tuple | list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_same(*pair)
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "fc":
            tolerance = 500 * float(np.finfo(expected.dtype).eps)
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(actual, expected)
    elif dataclasses.is_dataclass(expected):
        assert_same(dataclasses.asdict(actual), dataclasses.asdict(expected))
    elif hasattr(expected, "__dict__") and not isinstance(expected, type):
        assert type(actual) is type(expected)
        assert_same(vars(actual), vars(expected))
    else:
        assert actual == expected


def assert_identical(actual, expected, label=""):
    """Equal in dtype, shape and every bit, signs of zeros included. Any NaN stands for any other."""
    if isinstance(expected, tuple | list | dict):
        assert len(actual) == len(expected)
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_identical(actual[key], expected[key], f"{label} {key}")
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    for part in np.real, np.imag:
        np.testing.assert_array_equal(part(actual), part(expected), label, strict=True)
    assert_same_zeros(actual, expected, label)


def assert_same_zeros(actual, expected, label=""):
    """Where a real or imaginary part should be zero, it has that zero's sign."""
    for part in np.real, np.imag:
        found, wanted = part(np.asarray(actual)), part(np.asarray(expected))
        np.testing.assert_array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]), label)


def check(function, *args, **options):
    """The compiled function gives what the plain one does, and does the same to its arguments."""
    plain_args, compiled_args = copy.deepcopy(args), copy.deepcopy(args)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        expected = function(*plain_args)
    assert_same(tracer.jit(function, **options)(*compiled_args), expected)
    assert_same(compiled_args, plain_args)


def finite_differences(function, x, step=1e-4):
    """The derivative of a plain function, with the result's axes first. For complex x it is ∂/∂x + i ∂/∂y."""
    x = np.asarray(x)

    def along(direction):
        at = [np.asarray(function(x + k * step * direction)) for k in (-2, -1, 1, 2)]
        return (at[0] - 8 * at[1] + 8 * at[2] - at[3]) / (12 * step)

    units = np.eye(x.size).reshape(x.size, *x.shape)
    columns = [along(unit) + 1j * along(1j * unit) if x.dtype.kind == "c" else along(unit) for unit in units]
    return np.stack(columns, -1).reshape(columns[0].shape + x.shape)


def sample(shape, dtype=float, seed=0):
    rng = np.random.default_rng([seed, *np.atleast_1d(shape).astype(int)])
    kind = np.dtype(dtype).kind
    if kind in "biu":
        return rng.integers(-6 if kind == "i" else 0, 2 if kind == "b" else 7, shape).astype(dtype)
    return np.asarray(rng.normal(size=shape) + (1j * rng.normal(size=shape) if kind == "c" else 0)).astype(dtype)
