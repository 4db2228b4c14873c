"""Studies of many circuits, each used briefly, beside the peers. Building, compiling and every step count.

python benchmarks/ensembles.py [ENSEMBLE ...] [--seed 0] [--environments DIR] [--python-for-peers python3.11]

Each simulator runs each ensemble in a process of its own. Ours runs twice: with an empty cache, and then with that one.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import runners
from timing import seconds

PEERS = {"mindquantum": "MindQuantum", "lightning": "Lightning", "qulacs": "Qulacs"}


def as_simulator(name, path):
    """Print the seconds for each circuit, and the last energies. This runs in the simulator's environment."""
    make, (works, steps), energies = runners.SIMULATORS[name], json.loads(Path(path).read_text("utf-8")), []
    runners.warm_up(make)

    def descend():
        for work in works:
            step, x = make(work), np.array(work["parameters"])
            for _ in range(steps):
                energy, gradient = step(x)
                x = x - 1e-3 * np.asarray(gradient)
            energies.append(float(np.real(energy)))

    print(json.dumps([seconds(descend) / len(works), energies]))


def run(python, name, path, **variables):
    command = [python, __file__, "--as-simulator", name, path]
    return json.loads(subprocess.check_output(command, env=os.environ | variables).splitlines()[-1])


def main():
    import vqe
    import workloads

    parser = vqe.parser_with_peers(__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.ENSEMBLES), metavar="ENSEMBLE")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print("| ensemble | empty cache (ms) | warm cache |", " | ".join(PEERS.values()), "|")
    print("| --- |" + " ---: |" * (2 + len(PEERS)))
    for name in given.names:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "works.json")).write_text(json.dumps(workloads.ensemble(name, given.seed)), "utf-8")
            results = [run(sys.executable, "ours", path, HLO_TRACER_CACHE=f"{folder}/cache") for _ in range(2)]
            for peer in PEERS:
                python, threads = vqe.interpreter(peer, given), {1, os.cpu_count()}
                results.append(min(run(python, peer, path, OMP_NUM_THREADS=str(count)) for count in threads))
        for _, energies in results[1:]:
            np.testing.assert_allclose(results[0][1], energies, atol=1e-8)
        print(f"| {name} |", " | ".join(f"{1e3 * each:.1f}" for each, _ in results), "|", flush=True)


if __name__ == "__main__":
    as_simulator(*sys.argv[2:]) if "--as-simulator" in sys.argv else main()
