"""Settings that users make for their own JAX code do not reach ours."""

import contextlib

import jax
import numpy as np
import optax
import pytest

import blocks
import tracer
from tests.oracles import assert_same, check, finite_differences, sample


@contextlib.contextmanager
def unusual_settings():
    with (
        jax.disable_jit(),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.default_matmul_precision("bfloat16"),
        jax.debug_nans(True),
        jax.debug_infs(True),
        jax.transfer_guard("disallow"),
        jax.check_tracer_leaks(True),
        jax.threefry_partitionable(False),
        jax.default_prng_impl("rbg"),
    ):
        yield


def long_tail(x, a):
    return np.linalg.solve(a, np.sort(x)) + np.cumsum(a > 0, 0) + np.percentile(a, abs(x)) + np.log(x)


def test_array_code():
    x, a = np.array([0.5, -0.2, 0.0]), sample((3, 3))
    with unusual_settings():
        check(long_tail, x, a)
        assert_same(np.asarray(tracer.jit(lambda a: 2 * a.T, order="F")(tracer.to_device(a))), 2 * a.T)
        assert_same(tracer.vmap(lambda row: np.sort(row * a))(a), np.sort(a[:, None] * a))


def ansatz(x):
    return blocks.chain(blocks.put(3, qubit, blocks.Ry(x[qubit])) for qubit in range(3))


def test_circuits():
    def cost(x):
        return blocks.expect(blocks.heisenberg(3), blocks.apply(blocks.zero_state(3), ansatz(x)))

    def drawn():
        return tracer.jit(lambda seed: blocks.sample(blocks.uniform_state(3), 20, seed))(np.int64(1))

    def optimised():
        return blocks.vqe(blocks.heisenberg(3), ansatz, sample(3), optax.adam(0.1), maxiter=2).energy

    with unusual_settings():
        gradient, samples, energy = tracer.grad(cost)(sample(3)), drawn(), optimised()
    np.testing.assert_allclose(gradient, finite_differences(cost, sample(3)), atol=1e-6)
    assert samples.tolist() == drawn().tolist() and energy == optimised()


def test_inside_jax_without_its_jit():
    function, x = tracer.jit(lambda x: np.sort(x * x)[-1]), jax.numpy.array([1.0, -3.0, 2.0])
    with jax.disable_jit(), jax.numpy_dtype_promotion("strict"):
        assert jax.grad(function)(x).tolist() == pytest.approx([0, -6, 0])
