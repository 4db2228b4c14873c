"""The whole GPU run: the tests, the best width of a step, and the energy beside plain JAX and the bandwidth floor.

python benchmarks/gpu.py [--qubits 20 22 24 26 28 30] [--device gpu] [--no-tests]
"""

import argparse
import functools
import itertools
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import runners
import workloads
from timing import medians

import tracer
from blocks.circuits.leaves import placed_leaves
from blocks.engine import nodes, planner

PAULIS = {"x": np.array([[0, 1], [1, 0]]), "y": np.array([[0, -1j], [1j, 0]]), "z": np.diag([1, -1])}


def gate_by_gate(work, dtype):
    """The energy of a `hea` workload in plain JAX, with one array operation for each gate."""

    def on(state, matrix, qubit):
        return jnp.einsum(
            "ab,ibj->iaj", matrix.astype(dtype), state.reshape(-1, 2, 1 << qubit), precision="highest"
        ).ravel()

    def cnot(state, control, target):
        is_set = jnp.arange(state.size) >> control & 1
        return jnp.where(is_set, state.reshape(-1, 2, 1 << target)[:, ::-1].ravel(), state)

    def energy(x):
        state = jnp.zeros(1 << work["qubits"], dtype).at[0].set(1)
        for name, qubits, *angle in work["gates"]:
            if angle:
                half = x[angle[0]] / 2
                state = on(state, jnp.cos(half) * np.eye(2) - 1j * jnp.sin(half) * PAULIS[name[1]], *qubits)
            else:
                state = cnot(state, *qubits)
        total = 0
        for weight, word, qubits in work["observable"]:
            image = functools.reduce(lambda s, pair: on(s, PAULIS[pair[0]], pair[1]), zip(word.lower(), qubits), state)
            total += weight * jnp.vdot(state, image, precision="highest").real
        return total

    return jax.jit(energy)


def floor(work, dtype, platform):
    """Seconds to read and write the state once for each fused step, and once for the observable."""
    leaves = placed_leaves(runners.circuit_of(work["qubits"], work["gates"], work["parameters"]))
    steps = len(planner.plan(nodes.nodes_of(leaves), work["qubits"], platform).products)
    state, once = jnp.ones(1 << work["qubits"], dtype), jax.jit(lambda state: 2 * state)
    return (steps + 1) * medians(lambda: once(state).block_until_ready(), budget=0.2)[0]


def row(n, dtype, device):
    work = workloads.make(f"hea_{n}", depth=4)
    x, cost, baseline = np.array(work["parameters"]), runners.cost_of(work, dtype), gate_by_gate(work, dtype)
    energy = tracer.jit(cost, device=device)
    np.testing.assert_allclose(energy(x), baseline(x), atol=np.finfo(dtype).eps * 1e5)
    own, plain = medians(lambda: energy(x), lambda: float(baseline(x)))
    found = {"qubits": n, "dtype": np.dtype(dtype).name, "energy (s)": own, "gate by gate ÷ ours": plain / own}
    found["ours ÷ floor"] = own / floor(work, dtype, device.platform)
    for width in (0, 3, 4, 5, 6):
        step = runners.ours(work, dtype, device=device, pipeline=f"fuse-gates{{width={width}}},inline,cse,symbol-dce")
        found[f"gradient, width {width or 'chosen'} (s)"] = medians(functools.partial(step, x), budget=0.3, rounds=3)[0]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--qubits", type=int, nargs="+", default=range(20, 31, 2))
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--no-tests", action="store_true")
    given = parser.parse_args()
    if not given.no_tests:  # before this process takes the GPU's memory
        command = [sys.executable, "-m", "pytest", "-n", "4", "--device", given.device]
        subprocess.check_call(
            command, cwd=Path(__file__).parent.parent, env=os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        )
    device, rows = jax.devices(given.device)[0], tracer.Table()
    with jax.enable_x64(True), jax.default_device(device):
        for dtype, n in itertools.product((np.complex64, np.complex128), given.qubits):
            try:
                rows.append(row(n, dtype, device))
            except jax.errors.JaxRuntimeError as error:  # such as too little memory, which need not lose the other rows
                print(f"{n} qubits in {np.dtype(dtype)}: {error}", file=sys.stderr)
    print(device.device_kind, rows, sep="\n")


if __name__ == "__main__":
    main()
