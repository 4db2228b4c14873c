"""The tracer beside JAX: the time to StableHLO text, the run time of the same programs, and the cost of a call.

python benchmarks/against_jax.py
"""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from timing import medians, seconds

import tracer

RNG = np.random.default_rng(0)


def long_program(xp, ops):
    def program(a, b):
        for _ in range(ops // 5):
            a, b = xp.sin(a) * b + a, b - a * b
        return a, b

    return program


def long_program_in_place(xp, ops):
    def program(a, b):
        for i in range(ops // 10):  # each turn is ten ops
            change = xp.sin(a[:-2]) * b[1:-1] - b[i % len(b)]
            if xp is np:
                a[2:] += change
            else:
                a = a.at[2:].add(change)
        return a

    return program


def stencil(grid):
    def step(_, u):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u

    return tracer.fori_loop(0, 100, step, grid.copy())


def stencil_in_jax(grid):
    def step(_, u):
        return u.at[1:-1, 1:-1].set(0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))

    return jax.lax.fori_loop(0, 100, step, grid)


def lu(matrix):
    rows = np.arange(len(matrix))

    def eliminate(k, a):
        factors = np.where(rows > k, a[:, k] / a[k, k], 0)
        a -= np.outer(factors, np.where(rows > k, a[k], 0))
        a[:, k] = np.where(rows > k, factors, a[:, k])
        return a

    return tracer.fori_loop(0, len(matrix), eliminate, matrix.copy())


def lu_in_jax(matrix):
    rows = jnp.arange(len(matrix))

    def eliminate(k, a):
        factors = jnp.where(rows > k, a[:, k] / a[k, k], 0)
        a -= jnp.outer(factors, jnp.where(rows > k, a[k], 0))
        return a.at[:, k].set(jnp.where(rows > k, factors, a[:, k]))

    return jax.lax.fori_loop(0, len(matrix), eliminate, matrix)


def cholesky(matrix):
    a = matrix.copy()
    for k in range(len(a)):
        a[k, k] = np.sqrt(a[k, k])
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k + 1 :, k])
    return np.tril(a)


def cholesky_in_jax(a):
    for k in range(len(a)):
        a = a.at[k, k].set(jnp.sqrt(a[k, k]))
        a = a.at[k + 1 :, k].set(a[k + 1 :, k] / a[k, k])
        a = a.at[k + 1 :, k + 1 :].add(-jnp.outer(a[k + 1 :, k], a[k + 1 :, k]))
    return jnp.tril(a)


def mlp_loss(xp):
    def loss(layers, x, y):
        for weights, bias in layers[:-1]:
            x = xp.tanh(x @ weights + bias)
        return xp.mean((x @ layers[-1][0] + layers[-1][1] - y) ** 2)

    return loss


def time_to_text(build):
    a = RNG.normal(size=8)

    def ours(ops, **options):
        return str(tracer.code_hlo(build(np, ops), a, a.copy(), **options))

    def theirs(ops):
        return jax.jit(build(jnp, ops)).lower(a, a).as_text()  # of a new function, so that nothing is cached

    print(build.__name__)
    for ops in (1_000, 10_000, 100_000):
        runs = [partial(ours, ops), partial(ours, ops, optimize=False), partial(theirs, ops)]
        optimised, plain, other = (min(seconds(run) for _ in range(5 if ops < 100_000 else 2)) for run in runs)
        print(
            f"{ops:9,} ops to text: {optimised:.3f} s ({plain:.3f} s without passes), JAX {other:.3f} s, "
            f"{other / optimised:.1f} ({other / plain:.1f}) times faster"
        )


def compare_runs(name, ours, theirs, *args):
    """NumPy arrays in and out, for both."""
    ours, theirs = tracer.jit(ours), jax.jit(theirs)
    for a, b in zip(jax.tree.leaves(ours(*args)), jax.tree.leaves(theirs(*args)), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-9)
    is_one_array = isinstance(ours(*args), np.ndarray)
    to_numpy = np.asarray if is_one_array else lambda result: jax.tree.map(np.asarray, result)
    mine, other = medians(lambda: ours(*args), lambda: to_numpy(theirs(*args)), budget=3)
    print(f"{name:22} {1e3 * mine:9.4f} ms, JAX {1e3 * other:9.4f} ms, ratio {mine / other:.2f}")


def main():
    jax.config.update("jax_enable_x64", True)
    time_to_text(long_program)
    time_to_text(long_program_in_place)
    compare_runs("stencil", stencil, stencil_in_jax, RNG.normal(size=(512, 512)))
    compare_runs("LU factorisation", lu, lu_in_jax, RNG.normal(size=(300, 300)) + 300 * np.eye(300))
    compare_runs("Cholesky, unrolled", cholesky, cholesky_in_jax, np.cov(RNG.normal(size=(128, 400))))
    sizes = [256, 512, 512, 10]
    layers = [(RNG.normal(size=pair) / 20, np.zeros(pair[1])) for pair in itertools.pairwise(sizes)]
    batch = RNG.normal(size=(512, 256)), RNG.normal(size=(512, 10))
    compare_runs("MLP gradient", tracer.grad(mlp_loss(np)), jax.grad(mlp_loss(jnp)), layers, *batch)
    compare_runs("small call", lambda a, b: a * b + 1, lambda a, b: a * b + 1, np.ones(4), np.ones(4))


if __name__ == "__main__":
    main()
