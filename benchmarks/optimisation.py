"""Whole optimisations with SciPy's L-BFGS-B beside the peers, building and compiling included.

python benchmarks/optimisation.py [--environments DIR] [--python-for-peers python3.11]
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import runners
import scipy.optimize
from timing import seconds

EXACTLY_200 = {"maxiter": 200, "ftol": 0, "gtol": 0}
DEFAULTS = {"maxiter": 1000}
WATER = [f"O 0 0 0; H {0.757 * s} {0.586 * s} 0; H {-0.757 * s} {0.586 * s} 0" for s in np.linspace(0.8, 1.6, 30)]


def as_peer(simulator, path):
    """Minimise each workload from the last one's parameters. This runs in the peer's environment."""
    make, (works, options), results = runners.SIMULATORS[simulator], json.loads(Path(path).read_text("utf-8")), []
    importlib.import_module("catalyst" if simulator == "catalyst" else "mindquantum")  # outside the timing

    def minimise():
        for work in works:
            step, x = make(work), results[-1].x if results else work["parameters"]
            function = lambda x, step=step: [np.real(part) for part in step(x)]  # noqa: E731
            results.append(scipy.optimize.minimize(function, x, jac=True, method="L-BFGS-B", options=options))

    print(json.dumps([seconds(minimise), sum(result.nfev for result in results), results[-1].fun]))


def main():
    import vqe
    import workloads

    import blocks

    given = vqe.parser_with_peers(__doc__).parse_args()

    def report(case, own, peers, works, options):
        results = []
        taken = seconds(lambda: results.extend(own()))
        print(f"{case}\n  ours: {taken:.2f} s, {sum(r.evaluations for r in results)} calls, {results[-1].energy:.6f}")
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "works.json")).write_text(json.dumps([works(), options]), "utf-8")
            for peer in peers:
                command = [vqe.interpreter(peer, given), __file__, "--as-peer", peer, path]
                settings = [os.environ | {"OMP_NUM_THREADS": str(count)} for count in {1, os.cpu_count()}]
                time, count, energy = min(json.loads(subprocess.check_output(command, env=env)) for env in settings)
                print(f"  {peer}: {time:.2f} s, {count} calls, {energy:.6f}; ÷ ours {time / taken:.1f}", flush=True)

    def hea():
        operator, ansatz = blocks.pauli_sum(16, work["observable"]), lambda x: runners.circuit_of(16, work["gates"], x)
        return [blocks.vqe(operator, ansatz, work["parameters"], maxiter=200, tol=0)]

    def curve():
        points[:] = blocks.dissociation_curve(WATER)
        return [point.result for point in points]

    work, points = workloads.make("hea_16"), []
    report("200 steps of hea_16", hea, ["catalyst", "mindquantum"], lambda: [work], EXACTLY_200)
    at_zero = lambda: [workloads.uccsd(point.molecule) | {"parameters": [0.0] * 140} for point in points]  # noqa: E731
    report("30 points of H2O, with PySCF's time on our side alone", curve, ["mqchem"], at_zero, DEFAULTS)


if __name__ == "__main__":
    as_peer(*sys.argv[2:]) if "--as-peer" in sys.argv else main()
