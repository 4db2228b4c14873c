"""Train one qubit to fit a parabola, with the whole loop compiled. It needs Optax: pip install "hlo-tracer[optax]"."""

import numpy as np
import optax

import tracer
from blocks import Ry, Rz, Z, apply, chain, expect, zero_state

optimizer = optax.adam(0.05)


def model(weights, x):
    """Each layer reads the input again."""
    circuit = chain(chain(Ry(scale * x + offset), Rz(twist)) for scale, offset, twist in weights)
    return expect(Z, apply(zero_state(1), circuit))


def loss(weights, xs, ys):
    return np.mean((tracer.vmap(model, in_axes=(None, 0))(weights, xs) - ys) ** 2)


@tracer.jit
def train(weights, xs, ys):
    """Update `weights` in place, and give the loss before each step."""

    def step(state, _):
        value, gradient = tracer.value_and_grad(loss)(weights, xs, ys)
        updates, state = tracer.jax_call(optimizer.update, gradient, state)
        weights[...] += updates
        return state, value

    return tracer.scan(step, tracer.jax_call(optimizer.init, weights), length=301)[1]


xs = np.linspace(-1, 1, 20)
weights = np.random.default_rng(0).normal(size=(4, 3))
losses = train(weights, xs, xs**2 - 0.5)
for step in range(0, len(losses), 100):
    print(f"loss at step {step}: {losses[step]:.3e}")
print("fit at 0, 0.5 and 1:", *(f"{model(weights, x):.4f}" for x in (0.0, 0.5, 1.0)))
