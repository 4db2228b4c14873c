import gc
import itertools

import numpy as np
import pytest
from jax.extend.mlir import ir

import tracer
from tests.oracles import assert_same, finite_differences, sample


@tracer.outline
def squash(a):
    a[1:] *= np.tanh(a[:-1])


def program(x):
    """Mutation, views, a loop, a branch, an outlined function, the long tail and complex numbers."""
    y = np.zeros(4)
    y[::-1] = x
    squash(y)

    def body(i, total):
        y[i] += np.sin(y[i - 1])
        return total + tracer.cond(y[i] > 0, lambda: y[i] ** 2, lambda: -y[i])

    total = tracer.fori_loop(0, 4, body, 0.0)
    z = np.exp(1j * y)
    z.imag[[0, 2]] *= np.sort(x)[:2]
    return total + abs(np.fft.fft(z)[1]) + np.linalg.norm(y) + np.max(x) * np.prod(x)


def forward(function):
    return lambda x: np.stack([tracer.jvp(function, (x,), (unit,))[1] for unit in np.eye(4)], -1)


def mapped(function):
    return lambda x: tracer.vmap(function)(np.stack([x, 2 * x]))


def mapped_plainly(function):
    return lambda x: np.stack([function(x), function(2 * x)])


def pulled_back(function):
    def derivative(x):
        value, pullback = tracer.vjp(function, x)
        units = np.eye(np.size(value)).reshape(-1, *np.shape(value))
        return tracer.vmap(pullback)(units)[0].reshape(*np.shape(value), 4)

    return derivative


def differenced(function):
    return lambda x: finite_differences(function, x, 1e-3)


TRANSFORMATIONS = {tracer.jacobian: differenced, forward: differenced, pulled_back: differenced, mapped: mapped_plainly}


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(TRANSFORMATIONS, repeat=2)))
def test_nested_in_any_order(outer, inner):
    x = sample(4)
    expected = TRANSFORMATIONS[outer](TRANSFORMATIONS[inner](program))(x)
    np.testing.assert_allclose(tracer.jit(outer(inner(program)))(x), expected, atol=1e-6)


def test_grad_and_hessian():
    x = sample(4)
    value, gradient = tracer.value_and_grad(program)(x)
    assert_same(value, program(x))
    np.testing.assert_allclose(gradient, finite_differences(program, x), atol=1e-9)
    np.testing.assert_allclose(tracer.hessian(program)(x), finite_differences(tracer.grad(program), x), atol=1e-8)


def test_complex_conventions():
    assert tracer.grad(lambda r, s: np.sum(abs(r + 1j * s) ** 2), (0, 1))(1.0, 1.0) == (2, 2)
    assert tracer.grad(lambda x: np.exp(1j * x).imag)(np.pi / 3) == pytest.approx(0.5)
    assert tracer.grad(lambda z: z**2, holomorphic=True)(1 + 2j) == 2 + 4j

    def function(z):
        return (z[0] * np.conj(z[1]) ** 2).imag + abs(z[0])

    z = sample(2, complex)
    for gradient in (tracer.grad(function)(z), tracer.jacobian(function)(z), tracer.vjp(function, z)[1](1.0)[0]):
        np.testing.assert_allclose(gradient, finite_differences(function, z), atol=1e-9)
    assert_same(tracer.jacobian(lambda x: np.exp(1j * x))(np.zeros(2)), 1j * np.eye(2))


def test_trees_aux_and_effects():
    def loss(parameters, scratch, scale):
        scratch[:] = parameters["w"] * parameters["b"]
        return scale * scratch @ scratch, {"first": scratch[0]}

    parameters, scratch = {"w": np.array([1.0, 2.0]), "b": 3.0}, np.zeros(2)
    gradient, aux = tracer.grad(loss, has_aux=True)(parameters, scratch, scale=2)
    assert_same((gradient, aux, scratch), ({"w": np.array([36.0, 72]), "b": 60.0}, {"first": 3.0}, np.array([3.0, 6])))


def test_one_value_passed_twice_varies_independently():
    shared = {"x": np.array(2.0)}
    assert tracer.grad(lambda a, b: a["x"] ** 2 * b["x"], (0, 1))(shared, shared) == ({"x": 8}, {"x": 4})


def test_outlined_functions_stay_outlined_in_the_derivative():
    def loss(x):
        y = x.copy()
        for _ in range(20):
            squash(y)
        return y.sum()

    module = tracer.code_hlo(tracer.grad(loss), sample(4), inline="never")
    assert module.function_names() == ["squash", "squash.1", "main"] and module.op_counts()["func.call"] == 40


def test_vmap_axes_writes_and_errors():
    def scale(row, factors, offset):
        row *= factors["a"]
        return {"sum": row + offset, "fixed": offset}

    a, factors = sample((2, 3)), sample(3)
    expected = a * factors
    result = tracer.vmap(scale, (1, {"a": 0}, None), {"fixed": None, "sum": -1})(a, {"a": factors}, np.ones(2))
    assert_same((result, a), ({"sum": expected + 1, "fixed": np.ones(2)}, expected))
    with pytest.raises(IndexError):
        tracer.vmap(lambda a, i: a[i], (None, 0))(np.ones(3), np.array([0, 3, 1]))
    with pytest.raises(tracer.TraceError, match="only write to the arguments that are mapped"):
        tracer.vmap(scale, (None, 0, None))(a, {"a": factors}, 1.0)
    with pytest.raises(ValueError, match="one size"):
        tracer.vmap(np.add)(np.ones(2), np.ones(3))


def test_custom_vjp():
    @tracer.custom_vjp
    def rotate(z, w):
        return z * w

    rotate.defvjp(lambda z, w: (rotate(z, w), (z, w)), lambda saved, c: (10 * c * np.conj(saved[1]), None))

    def function(z):
        return rotate(z, 1 + 2j).imag

    plain = finite_differences(function, 1j)
    assert tracer.grad(function)(1j) == pytest.approx(10 * plain)
    assert tracer.grad(lambda z: tracer.vmap(function)(z).sum())(np.ones(2, complex)) == pytest.approx([10 * plain] * 2)
    assert tracer.jvp(function, (1j,), (1 + 0j,))[1] == pytest.approx(plain.real)


@tracer.custom_vjp
def sine_by_rule(x):
    return np.sin(x)


# Three times too steep, so that a derivative shows whether it went by the rule.
sine_by_rule.defvjp(lambda x: (np.sin(x), np.cos(x)), lambda cosine, change: [3 * change * cosine])


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (
            lambda x: tracer.fori_loop(0, 2, lambda i, y: sine_by_rule(y), x),
            lambda x: 9 * np.cos(np.sin(x)) * np.cos(x),
        ),
        (lambda x: tracer.cond(x > 0, lambda: sine_by_rule(x), lambda: -x), lambda x: 3 * np.cos(x)),
        (lambda x: tracer.vmap(sine_by_rule)(x * np.arange(3)).sum(), lambda x: 3 * np.cos(x) + 6 * np.cos(2 * x)),
        (tracer.outline(lambda x: x * sine_by_rule(x)), lambda x: np.sin(x) + 3 * x * np.cos(x)),
        (tracer.grad(sine_by_rule), lambda x: -3 * np.sin(x)),
    ],
    ids=["loop", "branch", "batch", "outlined", "gradient"],
)
def test_a_custom_rule_holds_inside_other_constructs(function, slope):
    points = np.array([0.3, 0.8])
    assert tracer.grad(function)(points[0]) == pytest.approx(slope(points[0]))
    assert tracer.vmap(tracer.grad(function))(points) == pytest.approx(slope(points))
    assert "custom_call" not in str(tracer.code_hlo(tracer.grad(function), points[0]))


def test_custom_vjp_with_fixed_arguments_and_closures():
    def loss(x, gain):
        power = tracer.custom_vjp(lambda n, x: gain * x**n, nondiff_argnums=[0])
        power.defvjp(lambda n, x: (power(n, x), x), lambda n, x, change: [change * gain * n * x ** (n - 1)])
        return power(3, x)

    assert (tracer.grad(loss)(2.0, 5.0), tracer.hessian(loss)(2.0, 5.0)) == (60, 60)
    with pytest.raises(tracer.TraceError, match="closes over"):
        tracer.grad(loss, 1)(2.0, 5.0)


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (np.sin, np.ones(2), r"one real number, and sin returns float64\[2\]"),
        (lambda x: 1j * x, 1.0, "one real number"),
        (np.sum, np.arange(2), "float or complex arguments"),
        (np.sin, 1, "Python int"),
        (lambda x: tracer.while_loop(lambda y: y < 9, lambda y: 2 * y, x), 1.0, "while_loop"),
    ],
)
def test_what_has_no_gradient_is_named(function, argument, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tracer.grad(function)(argument)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.linalg.eigvalsh(np.array([[1, x[0]], [x[1], 2]]))[0],
        lambda x: np.linalg.eigh(np.array([[1, x[0]], [x[1], 2]]), "U")[0][0],
        lambda x: np.linalg.cholesky(np.array([[2, x[0]], [x[1], 3]])).sum(),
        lambda x: sum(x[0] ** k for k in range(7)) + np.sum(x[0] ** np.arange(3)),
        lambda x: np.sqrt(x - 0.1, out=np.zeros(2), where=x > 0.1).sum(),
    ],
)
def test_gradients_ignore_what_numpy_does_not_read(function):
    x = np.array([0.0, 0.5])
    np.testing.assert_allclose(tracer.grad(function)(x), finite_differences(function, x), atol=1e-9)


def test_the_larger_of_two_complex_numbers_has_a_derivative():
    def function(x):
        z = x[0] + 1j * x[1]
        np.maximum.at(z, [0, 0, 2], 1.1 * z[1:])
        z = np.minimum(z, 0.9 * z[::-1]) + np.maximum.accumulate(z * z) + np.clip(z, -0.2, 0.4) + np.sort(1j * z)
        return np.sum(np.sin(z.real) + 2 * z.imag)

    x = sample((2, 4))
    np.testing.assert_allclose(tracer.grad(function)(x), finite_differences(function, x), atol=1e-8)


def test_a_gradient_leaves_no_module_behind():
    def modules_after(factors):
        for factor in factors:
            assert tracer.grad(lambda x: factor * x * x)(1.0) == 2 * factor  # noqa: B023
        gc.collect()
        return sum(type(item) is ir.Module for item in gc.get_objects())

    assert modules_after([2.0]) >= modules_after([3.0, 4.0, 5.0])
