"""Our own figures at the edges: long circuits, caches, memory, batches, precision, and each feature as users call it.

python benchmarks/scale.py [SECTION ...]
"""

import functools
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import runners
import workloads
from timing import medians, seconds

import blocks
import tracer


def first_results():
    for name, options in (("hea_16", {"depth": 22}), ("random_16", {"count": 1484}), ("random_10", {"count": 99_990})):
        work = workloads.make(name, **options)
        first = seconds(lambda work=work: runners.ours(work)(np.array(work["parameters"])))
        yield f"first result, {name} with {len(work['gates']):,} gates", first, "s"


def cache():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "work.json")
        path.write_text(json.dumps(workloads.make("hea_12")), "utf-8")
        settings = {"HLO_TRACER_CACHE": f"{folder}/cache"}
        for process in ("first", "second"):
            output = subprocess.check_output(
                [sys.executable, runners.__file__, "ours", path], env=os.environ | settings
            )
            yield f"first result, hea_12, {process} process", json.loads(output)["first"], "s"


def sharing():
    """So few calls leave the function on its shared program."""
    for name in ("hea_4", "hea_8", "hea_12", "brick_11", "random_10", "random_14", "qaoa_14", "uccsd_lih"):
        work = workloads.make(name)
        steps = (
            functools.partial(make(work), np.array(work["parameters"])) for make in (runners.ours, runners.specialised)
        )
        shared, specialised = medians(*steps, budget=0, rounds=30)
        yield f"a step of {name}, shared ÷ specialised", shared / specialised, ""


def memory():
    n, rng = 26, np.random.default_rng(0)
    work = workloads.make(f"hea_{n}", depth=2) | {"observable": workloads.random_terms(n, 100, rng)}
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    taken = seconds(lambda: runners.ours(work)(np.array(work["parameters"])))
    yield "26 qubits and 100 terms, first result", taken, "s"
    yield "its peak memory", (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / (16 << n), "states"


def many_terms():
    rng = np.random.default_rng(0)
    terms = [[rng.normal(), "".join(rng.choice(list("IXYZ"), 16)), range(16)] for _ in range(10_000)]
    work = workloads.make("hea_16") | {"observable": terms}
    step = functools.partial(runners.ours(work), np.array(work["parameters"]))
    yield "hea_16 with 10,000 random words, first result", seconds(step), "s"
    yield "its step", medians(step, rounds=3)[0], "s"


def batches():
    for name in ("hea_8", "random_8"):
        work = workloads.make(name)
        step, batch = runners.specialised(work), np.random.default_rng(0).normal(size=(256, len(work["parameters"])))
        batched = tracer.compile(tracer.vmap(step), batch)
        together, singly = medians(lambda: batched(batch), lambda: list(map(step, batch)))  # noqa: B023
        yield f"256 parameter sets of {name}, as a batch ÷ one by one", together / singly, ""


def precision():
    work = workloads.make("hea_20")
    x = np.array(work["parameters"])
    double, single = medians(
        *(functools.partial(runners.specialised(work, dtype), x) for dtype in (complex, np.complex64))
    )
    yield "hea_20, complex128 ÷ complex64", double / single, ""


def features():
    command = [sys.executable, "-c", "import blocks"]
    yield "starting Python and importing blocks", medians(lambda: subprocess.check_call(command), rounds=3)[0], "s"
    terms = workloads.random_terms(20, 10_000, np.random.default_rng(0))
    yield "building a sum of 10,000 terms", medians(lambda: blocks.pauli_sum(20, terms))[0], "s"
    for n in (4, 20):
        for name, function, x in _features(n):
            compiled = tracer.compile(function, x)
            times = medians(lambda: function(x), lambda: compiled(x), budget=0.3, rounds=2)  # noqa: B023
            yield f"{name}, plain and compiled", " and ".join(f"{1e3 * time:.3g}" for time in times), "ms"


def _features(n):
    work, half = workloads.make(f"hea_{n}", depth=4), workloads.make(f"hea_{max(n // 2, 4)}", depth=4)
    m, start, x, y = (
        half["qubits"],
        blocks.random_state(n, 0),
        np.array(work["parameters"]),
        np.array(half["parameters"]),
    )
    noise, operator = blocks.repeat(m, blocks.depolarising(0.01)), blocks.heisenberg(n)

    def read(circuit):
        return blocks.statevec(blocks.apply(start, circuit))

    def noisy(y):
        circuit = blocks.chain(noise, runners.circuit_of(m, half["gates"], y), noise)
        return blocks.mat(blocks.apply(blocks.zero_state(m), circuit))

    yield f"the energy, {n} qubits", runners.cost_of(work), x
    yield f"apply, {n} qubits", lambda x: read(runners.circuit_of(n, work["gates"], x)), x
    yield f"mat, {m} qubits", lambda y: blocks.mat(runners.circuit_of(m, half["gates"], y)), y
    yield f"a density matrix, {m} qubits", noisy, y
    yield f"10,000 samples, {n} qubits", lambda state: blocks.sample(state, 10_000, 0), start
    yield f"time_evolve, {n} qubits", lambda t: read(blocks.time_evolve(operator, t)), 0.1


SECTIONS = {f.__name__: f for f in (first_results, cache, sharing, many_terms, batches, precision, features, memory)}

if __name__ == "__main__":
    runners.ours(runners.WARM_UP)(np.zeros(2))
    for section in sys.argv[1:] or SECTIONS:
        for what, figure, unit in SECTIONS[section]():
            print(f"| {what} | {figure if isinstance(figure, str) else f'{figure:.3g}'} {unit} |", flush=True)
