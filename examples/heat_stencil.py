"""Heat spreads over a plate by an in-place NumPy stencil, which is compiled and differentiated as it is written."""

import numpy as np

import tracer


def diffuse(u, rate):
    def step(_, carry):
        u[1:-1, 1:-1] += rate * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])

    tracer.fori_loop(0, 100, step, None)


def final_centre(start, rate):
    u = start.copy()
    diffuse(u, rate)
    return u[16, 16]


wave = np.sin(np.linspace(0, np.pi, 33))
plate = np.outer(wave, wave)

by_start, by_rate = tracer.grad(final_centre, argnums=(0, 1))(plate, 0.2)
print(f"derivative by the rate: {by_rate:.10f}")
print(f"derivative by the centre's start: {by_start[16, 16]:.10f}")

tracer.jit(diffuse)(plate, 0.2)  # writes to `plate`
print(f"centre after 100 steps: {plate[16, 16]:.10f}")
