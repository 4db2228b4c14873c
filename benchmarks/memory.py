"""How the process grows over many calls and over many compilations. Each case runs in a process of its own, on Linux.

python benchmarks/memory.py [CASE ...]
"""

import gc
import itertools
import mmap
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import runners
import workloads

import tracer

CALLS, COMPILATIONS, CIRCUITS = 100_000, 1000, 10_000


def smooth(u, rate, steps=1):
    for _ in range(steps % 3 + 1):
        u[1:-1] += rate * (u[:-2] - 2 * u[1:-1] + u[2:]) / steps
    return np.abs(u).max()


def plain_calls():
    function, a = tracer.jit(lambda a: np.sin(a).sum()), np.ones(100)
    return CALLS, lambda i: function(a)


def writing_calls():
    function, a = tracer.jit(smooth), np.ones(100)
    return CALLS, lambda i: function(a, 0.1)


def device_calls():
    function, a = tracer.jit(smooth), tracer.to_device(np.ones(100))
    return CALLS, lambda i: function(a, 0.1)


def failing_calls():
    function, a = tracer.jit(lambda a, i: a[i]), np.ones(100)

    def call(i):
        try:
            function(a, np.int64(100))
        except IndexError:
            return

    return CALLS, call


def functions():
    return COMPILATIONS, lambda i: tracer.jit(lambda u: smooth(u, 0.1, i + 1))(np.ones(100))


def gradients():
    return COMPILATIONS, lambda i: tracer.grad(lambda u: np.cumsum(u * i).max())(np.ones(100))


def inside_jax():
    return COMPILATIONS, lambda i: jax.grad(tracer.jit(lambda x: np.sin(i * x)))(1.0)


def shapes():
    function = tracer.jit(smooth)
    return COMPILATIONS, lambda i: function(np.ones(3 + i), 0.1)


def static_values():
    function = tracer.jit(smooth)
    return COMPILATIONS, lambda i: function(np.ones(100), 0.1, i + 1)


def modules():
    return COMPILATIONS, lambda i: tracer.code_hlo(smooth, np.ones(100), 0.1, i + 1).run(np.ones(100), 0.1)


def circuits():
    def run(seed):
        rng, index = np.random.default_rng(seed), itertools.count()
        nqubits = int(rng.integers(4, 11))
        work = dict(zip(("gates", "observable"), workloads.random(nqubits, rng, index, 60)), qubits=nqubits)
        runners.ours(work)(np.ones(next(index)))

    return CIRCUITS, run


CASES = [plain_calls, writing_calls, device_calls, failing_calls]
CASES += [functions, gradients, inside_jax, shapes, static_values, modules, circuits]


def resident_megabytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


def measure(case):
    count, step = case()
    step(0)
    start, growth = resident_megabytes(), []
    for i in range(1, count + 1):
        step(i)
        if i % (count // 4) == 0:
            growth.append(f"{resident_megabytes() - start:.1f}")
    print(f"| {count:,} {case.__name__.replace('_', ' ')} | {' | '.join(growth)} |", flush=True)


if __name__ == "__main__":
    cases = {case.__name__: case for case in CASES}
    if len(sys.argv) == 2:
        measure(cases[sys.argv[1]])
    else:
        print("| MB gained after | a quarter | half | three quarters | all |", flush=True)
        for name in sys.argv[1:] or cases:
            subprocess.check_call([sys.executable, __file__, name])
