"""The tracer beside JAX: the time to StableHLO text, the run time of the same programs, and the cost of a call.

python benchmarks/against_jax.py
"""

import itertools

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


def mlp_loss(xp):
    def loss(layers, x, y):
        for weights, bias in layers[:-1]:
            x = xp.tanh(x @ weights + bias)
        return xp.mean((x @ layers[-1][0] + layers[-1][1] - y) ** 2)

    return loss


def time_to_text():
    a = RNG.normal(size=8)
    tracer.code_hlo(long_program(np, 10), a, a), jax.jit(long_program(jnp, 10)).lower(a, a)
    for ops in (1_000, 10_000, 100_000):
        # Each call makes a new function, so that nothing is cached.
        ours, unoptimised, theirs = (
            min(seconds(run) for _ in range(3 if ops < 100_000 else 1))
            for run in (
                lambda ops=ops: str(tracer.code_hlo(long_program(np, ops), a, a)),
                lambda ops=ops: str(tracer.code_hlo(long_program(np, ops), a, a, optimize=False)),
                lambda ops=ops: jax.jit(long_program(jnp, ops)).lower(a, a).as_text(),
            )
        )
        print(
            f"{ops:7,} ops to text: {ours:.3f} s ({unoptimised:.3f} s without passes), JAX {theirs:.3f} s, "
            f"{theirs / ours:.1f} ({theirs / unoptimised:.1f}) times faster"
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
    time_to_text()
    compare_runs("stencil", stencil, stencil_in_jax, RNG.normal(size=(512, 512)))
    compare_runs("LU factorisation", lu, lu_in_jax, RNG.normal(size=(300, 300)) + 300 * np.eye(300))
    sizes = [256, 512, 512, 10]
    layers = [(RNG.normal(size=pair) / 20, np.zeros(pair[1])) for pair in itertools.pairwise(sizes)]
    batch = RNG.normal(size=(512, 256)), RNG.normal(size=(512, 10))
    compare_runs("MLP gradient", tracer.grad(mlp_loss(np)), jax.grad(mlp_loss(jnp)), layers, *batch)
    compare_runs("small call", lambda a, b: a * b + 1, lambda a, b: a * b + 1, np.ones(4), np.ones(4))


if __name__ == "__main__":
    main()
