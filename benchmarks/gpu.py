"""The GPU run: energy and gradient beside gate-by-gate adjoint kernels and the bandwidth floor, then the widths.

python benchmarks/gpu.py [WORKLOAD...] [--minutes 8] [--device gpu] [--tests]

The most useful rows come first, and each is printed when it is done. No row is begun that would pass the time limit.
"""

import argparse
import functools
import os
import subprocess
import sys
import time
from pathlib import Path

import gate_by_gate
import jax
import jax.numpy as jnp
import numpy as np
import runners
import workloads
from timing import medians

import tracer
from blocks.circuits.leaves import placed_leaves
from blocks.methods.dense import nodes, planner
from blocks.methods.target import target_of, targeting

NAMES = ["hea_24", "hea_16", "hea_20", "qaoa_24", "random_24", "hea_28", "hva_24", "brick_24", "qaoa_16", "random_16"]
WIDTHS = (3, 4, 5, 6)

timed = functools.partial(medians, budget=0.2, rounds=2)


def floor(work, dtype, platform):
    """Seconds to read and write the state once for each fused step, and once for the observable."""
    leaves = placed_leaves(runners.circuit_of(work["qubits"], work["gates"], work["parameters"]))
    with targeting(target_of(platform)):
        steps = len(planner.plan(nodes.nodes_of(leaves), work["qubits"], from_basis_state=True).products)
    passes = jax.jit(lambda state: jax.lax.fori_loop(0, steps + 1, lambda _, state: 1j * state, state))
    state = jnp.ones(1 << work["qubits"], dtype)
    return timed(lambda: passes(state).block_until_ready())[0]


def against_kernels(name, dtype, device):
    work = workloads.make(name)
    x, peer = np.array(work["parameters"]), gate_by_gate.adjoint_step(work, dtype)
    step = runners.specialised(work, dtype, device=device)
    energy = tracer.compile(runners.cost_of(work, dtype), x, device=device)
    np.testing.assert_allclose(np.hstack(step(x)), np.hstack(peer(x)), atol=np.finfo(dtype).eps * 1e5)
    own, kernels, forward = timed(lambda: step(x), lambda: peer(x), lambda: energy(x))
    ratios = f"kernels ÷ ours {kernels / own:.2f}, energy ÷ floor {forward / floor(work, dtype, device.platform):.2f}"
    return f"step {1e3 * own:.2f} ms, {ratios}"


def by_width(name, dtype, device):
    work = workloads.make(name)
    pipelines = (f"fuse-gates{{width={width}}},inline,cancel-transposes,cse,symbol-dce" for width in WIDTHS)
    steps = [runners.ours(work, dtype, device=device, pipeline=pipeline) for pipeline in pipelines]
    times = timed(*(functools.partial(step, np.array(work["parameters"])) for step in steps))
    return ", ".join(f"width {width}: {1e3 * seconds:.2f} ms" for width, seconds in zip(WIDTHS, times))


def rows(names):
    yield from ((against_kernels, name, np.complex128) for name in names)
    yield from ((against_kernels, name, np.complex64) for name in names[:3])
    yield from ((by_width, name, dtype) for dtype in (np.complex128, np.complex64) for name in names[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES, metavar="WORKLOAD")
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--tests", action="store_true", help="afterwards, run the whole test suite on the device")
    given, longest = parser.parse_args(), 0
    end = time.monotonic() + 60 * given.minutes
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the tests' processes need some memory too
    device = jax.devices(given.device)[0]
    print(f"{device.device_kind}, jax {jax.__version__}", flush=True)
    for measure, name, dtype in rows(given.names):
        start = time.monotonic()
        try:
            with jax.enable_x64(True), jax.default_device(device):
                found = measure(name, dtype, device) if start + 2 * longest < end else "no time is left"
        except (MemoryError, jax.errors.JaxRuntimeError) as error:  # too little memory need not lose the other rows
            found = str(error).splitlines()[0]
        print(f"{name:10} {np.dtype(dtype).name:10} {found}", flush=True)
        longest = max(longest, time.monotonic() - start)
    if given.tests:
        command = [sys.executable, "-m", "pytest", "-n", "4", "--device", given.device]
        sys.exit(subprocess.call(command, cwd=Path(__file__).parent.parent))


if __name__ == "__main__":
    main()
