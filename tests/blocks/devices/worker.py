"""One of two processes on loopback: python worker.py PORT NUMBER FOLDER."""

import json
import sys
from pathlib import Path

import jax
import numpy as np

import blocks
import tracer

NQUBITS = 9
START = np.random.default_rng(0).normal(size=NQUBITS * 7)


def solver(device=None):
    ansatz = lambda x: blocks.variational_circuit(NQUBITS, 2, x)  # noqa: E731
    return blocks.Eigensolver(blocks.heisenberg(NQUBITS), ansatz, device=device)


def main(port, number, folder):
    jax.distributed.initialize(f"127.0.0.1:{port}", 2, int(number), heartbeat_timeout_seconds=20)
    mesh = jax.sharding.Mesh(jax.devices("cpu"), "devices")
    on_mesh = solver(mesh)
    energy, gradient = on_mesh.energy_and_gradient(START)
    batch = on_mesh.energy(np.stack([START, 2 * START]))
    Path(folder, f"{number}.json").write_text(json.dumps([energy, *gradient, *batch]))
    counts = tracer.to_device(np.arange(4.0), jax.NamedSharding(mesh, jax.P("devices")))
    assert float(tracer.jit(lambda a: np.add(a, 1, out=a).sum())(counts)) == 10

    def say_step(result):
        print("step", result.steps, flush=True)

    settings = {"checkpoint": Path(folder, "run.npz"), "checkpoint_seconds": 0, "callback": say_step}
    on_mesh.minimize(START, "CG", maxiter=10**6, tol=0, **settings)


if __name__ == "__main__":
    main(*sys.argv[1:])
