"""The files that the command writes, which are checked before the run."""

import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from blocks.command.options import UsageError
from blocks.extras import require
from blocks.variational import VQEResult


def check_paths(outputs: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """`outputs` are by the names of their options."""
    for name, path in outputs.items():
        if path == Path("-"):
            raise UsageError(f"--{name} needs a file: only --json can be printed")
        if path.is_dir():
            raise ValueError(f"--{name} {path} is a folder")
        if not (folder := path.resolve().parent).is_dir():
            raise ValueError(f"--{name} {path}: there is no folder {folder}")
        # A checkpoint is replaced by a new file beside it.
        if not os.access(path if path.exists() and name != "checkpoint" else folder, os.W_OK):
            raise ValueError(f"--{name} {path} cannot be written")
    for (name, path), source in itertools.product(outputs.items(), inputs):
        if _is_same(path, source):
            raise UsageError(f"--{name} {path} would overwrite an input")
    for (name, path), (other, other_path) in itertools.combinations(outputs.items(), 2):
        if _is_same(path, other_path):
            raise UsageError(f"--{name} and --{other} are both {path}")
    if "plot" in outputs:
        require("matplotlib", "plot")
        if outputs["plot"].suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps"):
            raise UsageError(f"--plot {outputs['plot']} must end in .png, .svg, .pdf, .jpg or .eps")


def _is_same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def summary(record: Mapping[str, Any]) -> str:
    unit = f" {record['unit']}" if record["unit"] else ""
    energies = {"Hartree-Fock": "hartree_fock_energy", "energy": "energy", "exact": "exact_energy"}
    rows = {
        "problem": record["problem"],
        "ansatz": f"{record['ansatz']}, {len(record['parameters']):,} parameters",
        "status": f"{record['status']} after {record['steps']:,} steps: {record['message']}",
        **{label: f"{record[key]:.10f}{unit}" for label, key in energies.items() if record[key] is not None},
        **({} if record["error"] is None else {"error": f"{record['error']:.2e}{unit}"}),
    }
    return "\n".join(f"{label:14}{text}" for label, text in rows.items())


def save_plot(path: Path, result: VQEResult, record: Mapping[str, Any]) -> None:
    """The error of each start on a logarithmic scale, or its energy where the exact one is not known."""
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained")
    axes, exact = figure.subplots(), record["exact_energy"]
    for start in result.starts or [result]:
        axes.plot(start.history if exact is None else np.maximum(abs(start.history - exact), 1e-16), ".-")
    label = ("energy" if exact is None else "error of the energy") + (f" ({record['unit']})" if record["unit"] else "")
    axes.set(xlabel="step", ylabel=label, yscale="linear" if exact is None else "log")
    axes.set_title(record["problem"], parse_math=False)
    axes.locator_params("x", integer=True)
    figure.savefig(path)
