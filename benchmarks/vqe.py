"""Time the energy-and-gradient step beside the peers, and write the table and the plot of docs/performance.md.

python benchmarks/vqe.py [WORKLOAD ...] [--environments DIR] [--python-for-peers python3.11] [--no-write]

A workload is a name from workloads.py, or a JSON file. The peers are installed into their own environments.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import workloads
from matplotlib.figure import Figure

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs/performance.md"
# They pin versions of JAX and NumPy that conflict with each other's.
REQUIREMENTS = {
    "mindquantum": ["mindquantum==0.12.0"],
    "catalyst": ["pennylane==0.45.*", "pennylane-lightning==0.45.*", "pennylane-catalyst==0.15.*"],
    "qulacs": ["qulacs==0.6.*"],
}
PEERS = {"mindquantum": "MindQuantum", "catalyst": "Catalyst", "mqchem": "`mqchem`"}


def interpreter(peer, given):
    folder, python = given.environments, given.python_for_peers
    name = {"mqchem": "mindquantum", "lightning": "catalyst"}.get(peer, peer)
    ready, program = folder / name / "ready", folder / name / "bin/python"
    if not ready.exists():
        subprocess.check_call([python, "-m", "venv", folder / name])
        subprocess.check_call([program, "-m", "pip", "install", "--quiet", *REQUIREMENTS[name]])
        ready.touch()
    return program


def run(python, simulator, path, **variables):
    command = [python, HERE / "runners.py", simulator, path]
    return json.loads(subprocess.check_output(command, env=os.environ | variables).splitlines()[-1])


def peers_of(work):
    """The general simulators take minutes over a large molecule, and are far behind `mqchem` on it."""
    if "electrons" not in work:
        return ["mindquantum", "catalyst"]
    return ["mqchem", "mindquantum"] if work["qubits"] <= 8 else ["mqchem"]


def measure(name, path, given):
    work, own = json.loads(path.read_text("utf-8")), run(sys.executable, "ours", path)
    steps = {}
    for peer in peers_of(work):
        results = [
            run(interpreter(peer, given), peer, path, OMP_NUM_THREADS=str(count)) for count in {1, os.cpu_count()}
        ]
        np.testing.assert_allclose(own["values"], results[0]["values"], atol=1e-9, err_msg=f"{name} on {peer}")
        steps[peer] = min(result["step"] for result in results)
    return {
        "name": name,
        "qubits": work["qubits"],
        "gates": len(work["gates"]),
        **own,
        **steps,
        "ratio": min(steps.values()) / own["step"],
    }


def line(row):
    times = (f"{1e3 * row[key]:.3g}" if key in row else "" for key in ("step", *PEERS))
    times = (f"{float(time):,.0f}" if "e+" in time else time for time in times)
    cells = row["name"], row["qubits"], f"{row['gates']:,}", f"{row['first']:.2f}", *times, f"{row['ratio']:.1f}"
    return "| " + " | ".join(map(str, cells)) + " |"


def table(rows):
    heads = ["workload", "qubits", "gates", "first result (s)", "step (ms)", *PEERS.values(), "fastest peer ÷ ours"]
    mean = f"| **geometric mean** {'| ' * 7}| **{statistics.geometric_mean(row['ratio'] for row in rows):.1f}** |"
    return "\n".join(["| " + " | ".join(heads) + " |", "| --- |" + " ---: |" * 8, *map(line, rows), mean])


def plot(rows, path):
    figure = Figure((7, 1 + len(rows) / 5), layout="constrained")
    axes = figure.subplots()
    axes.barh([row["name"] for row in rows], [row["ratio"] - 1 for row in rows], left=1)
    axes.axvline(1, color="black")
    ticks = [2.0**power for power in range(-1, 1 + math.ceil(math.log2(max(row["ratio"] for row in rows))))]
    axes.set(xscale="log", xlabel="the fastest peer's time ÷ ours", ylim=(len(rows), -1))
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    figure.savefig(path, dpi=90, metadata={"Software": None})


def parser_with_peers(text):
    parser = argparse.ArgumentParser(description=text.splitlines()[0])
    parser.add_argument("--environments", type=Path, default=Path.home() / ".cache/hlo-tracer/peers")
    parser.add_argument("--python-for-peers", default="python3.11", help="MindQuantum has no wheel for a newer one")
    return parser


def main():
    parser = parser_with_peers(__doc__)
    parser.add_argument("workloads", nargs="*", default=workloads.NAMES)
    parser.add_argument("--no-write", action="store_true", help="only print the table")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in given.workloads:
            path = Path(name) if name.endswith(".json") else Path(folder, f"{name}.json")
            if not name.endswith(".json"):
                path.write_text(json.dumps(workloads.make(name)), "utf-8")
            rows.append(measure(path.stem, path, given))
            print(line(rows[-1]), file=sys.stderr, flush=True)
    print(table(rows))
    if not given.no_write:
        between = re.compile(r"(?<=<!-- steps -->\n).*(?=<!-- end -->)", re.S)
        PAGE.write_text(between.sub(table(rows) + "\n", PAGE.read_text("utf-8")), "utf-8")
        plot(rows, PAGE.with_suffix(".png"))


if __name__ == "__main__":
    main()
