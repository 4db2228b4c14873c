"""Save the two kernels of a tridiagonal solver as a bundle, and solve −u″ = 1 with the loaded copy."""

import tempfile
from pathlib import Path

import numpy as np

import tracer


@tracer.kernel
def eliminate(i, diagonal, u):
    """One row of Gaussian elimination, for a matrix with −1 on both sides of its diagonal."""
    diagonal[i] -= 1 / diagonal[i - 1]
    u[i] += u[i - 1] / diagonal[i - 1]


@tracer.kernel
def substitute(i, diagonal, u):
    u[i] = (u[i] + u[i + 1]) / diagonal[i]


n = 8  # u[i] is the value at i / n, and is 0 at both ends
diagonal, u = np.full(n + 1, 2.0), np.pad(np.full(n - 1, 1 / n**2), 1)

bundle = tracer.Bundle()
for kernel in eliminate, substitute:
    bundle.add(kernel, np.int64(0), diagonal, u)

with tempfile.TemporaryDirectory() as folder:
    bundle.save(Path(folder, "solver.zip"))
    loaded = tracer.Bundle.load(Path(folder, "solver.zip"))  # needs none of the source above

loaded["eliminate"].launch(diagonal, u, over=range(2, n))
loaded["substitute"].launch(diagonal, u, over=range(n - 1, 0, -1))
print("kernels:", *(kernel.name for kernel in loaded))
print("solution:", *u.round(10))
