"""Compiled functions inside JAX, and JAX and StableHLO inside compiled functions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tracer
from tests.oracles import assert_same, finite_differences, sample


def in_place_loss(weights, x):
    hidden = np.zeros(3)
    hidden[:] = np.tanh(weights["w"] @ x)
    hidden[0] *= weights["b"]
    return np.sum(abs(hidden * (1 + 1j * x[0])) ** 2)


def jax_loss(weights, x):
    hidden = jnp.tanh(weights["w"] @ x).at[0].multiply(weights["b"])
    return jnp.sum(abs(hidden * (1 + 1j * x[0])) ** 2)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.jit(f),
        lambda f: jax.grad(f),
        lambda f: jax.jit(jax.value_and_grad(f, (0, 1))),
        lambda f: lambda w, x: jax.vmap(jax.grad(f), (None, 1))(w, jnp.stack([x, -x], 1)),
        lambda f: lambda w, x: jax.grad(lambda w: jax.vmap(f, (None, 0))(w, jnp.stack([x, 2 * x])).sum())(w),
        lambda f: jax.hessian(f, 1),
        lambda f: jax.jacrev(jax.jacrev(f, 1), 1),
    ],
)
def test_inside_jax_transformations(transform, x64):
    with jax.enable_x64(x64), jax.default_matmul_precision("highest"):
        args = {"w": jnp.asarray(sample((3, 2))), "b": 0.7}, jnp.asarray(sample(2))
        actual, expected = (jax.tree.leaves(transform(f)(*args)) for f in (tracer.jit(in_place_loss), jax_loss))
        assert_same(actual, list(map(np.asarray, expected)))


def test_an_enclosing_jax_grad_gets_jaxs_convention():
    z = jnp.array([1 + 2j, -3j])
    assert_same(jax.grad(tracer.jit(lambda z: np.sum(abs(z) ** 2)))(z), np.asarray(2 * z.conj()))


def test_an_enclosing_jax_grad_uses_custom_rules():
    clipped = tracer.custom_vjp(lambda x: x)
    clipped.defvjp(lambda x: (x, None), lambda _, change: [np.clip(change, -1, 1)])
    assert jax.grad(tracer.jit(lambda x: 5 * clipped(x)))(2.0) == 1


def test_inside_jax_errors_are_still_reported():
    lookup = jax.jit(tracer.jit(lambda a, i: a[i]))
    assert lookup(jnp.arange(3), 1) == 1
    with pytest.raises(Exception, match="out of bounds"):
        lookup(jnp.arange(3), 3).block_until_ready()
        jax.effects_barrier()
    with pytest.raises(tracer.TraceError, match="cannot be written to"):
        jax.jit(tracer.jit(lambda a: a.fill(0)))(jnp.ones(2))


def test_inside_jax_jit_large_reductions_keep_nan():
    def function(a):
        return a.max(), a.min(1), np.maximum(a, 0).sum(), np.clip(a, 0, 1).sum(1)

    a = np.ones((2, 8192), np.float32)
    a[1, 77] = np.nan
    assert_same(tuple(map(np.asarray, jax.jit(tracer.jit(function))(a))), function(a))


def test_a_call_on_constants_inside_jax_jit():
    double = tracer.jit(lambda a: 2 * a)
    assert jax.jit(lambda x: x + double(np.ones(2)).sum())(1.0) == 5


def test_jax_call_differentiates_and_batches():
    table = sample(500)

    def softmax_of(x, axis):
        return {"p": jax.nn.softmax(x * table[:3] + jnp.sum(x[0] * table), axis)}

    def loss(x):
        return tracer.jax_call(softmax_of, x, axis=0)["p"][1]

    x = sample(3)
    weights = np.exp(x * table[:3])
    assert_same(loss(x), weights[1] / weights.sum())
    assert_same(tracer.vmap(loss)(np.stack([x, x])), np.full(2, loss(x)))
    np.testing.assert_allclose(tracer.grad(loss)(x), finite_differences(loss, x), atol=1e-9)


def test_jax_call_refuses_callbacks():
    with pytest.raises(tracer.TraceError, match="calls back into Python"):
        tracer.jax_call(lambda x: jax.pure_callback(np.sin, x, x), np.ones(2))


def test_hlo_call_differentiates_what_jax_lowered():
    def function(x):
        total = jax.lax.scan(lambda total, item: (total * jnp.cos(item) + jnp.arcsin(item / 9), None), 1.0, x)[0]
        return jax.lax.cond(total > 0, jnp.exp, jnp.sin, total) + jnp.max(x.at[jnp.array([0, 2])].add(x[:2]) ** 2)

    x = sample(4)
    with jax.enable_x64(True):
        text, expected = jax.jit(function).lower(x).as_text(), jax.value_and_grad(function)(x)
    actual = tracer.value_and_grad(lambda x: tracer.hlo_call(text, x))(x)
    assert_same(actual, tuple(map(np.asarray, expected)))


def test_modules_with_random_keys_and_bfloat16_run():
    key, x = jax.random.key(3), np.ones(2, jnp.bfloat16)
    text = jax.jit(lambda key, x: (jax.random.uniform(key), x + 1)).lower(key, x).as_text()
    number, doubled = tracer.Module.parse(text).transform("inline,cse").run(np.asarray(jax.random.key_data(key)), x)
    assert number == jax.random.uniform(key) and doubled.dtype == x.dtype and (doubled == 2).all()


def test_a_module_with_a_callback_is_refused():
    text = jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).lower(np.float32(1)).as_text()
    with pytest.raises(tracer.ModuleError, match="calls back"):
        tracer.Module.parse(text).run(np.float32(1))


def test_a_compiled_function_inside_jax_call():
    inner = tracer.jit(lambda z: np.sin(z))
    outer = lambda x: tracer.jax_call(lambda y: inner(2 * y), x).sum()  # noqa: E731
    np.testing.assert_allclose(tracer.grad(outer)(np.ones(2)), 2 * np.cos([2, 2]))
