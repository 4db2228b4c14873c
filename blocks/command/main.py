"""From a molecule, a file of Pauli words or a lattice model to its ground energy."""

import argparse
import json
import math
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tracer
from blocks.circuits.values import Array
from blocks.command import outputs
from blocks.command.ansatzes import Ansatz, ansatz_file, load_ansatz
from blocks.command.options import UsageError, parse, refuse, taken
from blocks.command.problems import Problem, load_problem
from blocks.extras import require
from blocks.simulator.application import apply
from blocks.simulator.expectation import expect
from blocks.simulator.preparation import zero_state
from blocks.variational import NaturalGradient, VQEResult, vqe

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"hlo-vqe: warning: {message}", file=sys.stderr)
            return _run(parse(argv))
    except KeyboardInterrupt:
        print("hlo-vqe: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:  # PySCF, Qiskit and XLA have many kinds
        return _complain(error)


def _complain(error: Exception) -> int:
    kind = "" if isinstance(error, ValueError | OSError | ImportError) else f"{type(error).__name__}: "
    print(f"hlo-vqe: {kind}{' '.join(str(error).split())}", file=sys.stderr)
    return 2 if isinstance(error, UsageError) else 1


def _run(given: argparse.Namespace) -> int:
    began, prints_json = time.perf_counter(), given.json == Path("-")
    files, circuit_file = taken(given, *["json"] * (not prints_json), "plot", "hlo", "checkpoint"), ansatz_file(given)
    outputs.check_paths(files, [Path(given.source).expanduser(), *filter(None, [circuit_file])])
    optimizer, problem = _optimizer(given), load_problem(given, circuit_file is not None)
    ansatz = load_ansatz(given, problem)
    try:
        exact = problem.exact_energy(given.exact)  # first, so that Ctrl-C here loses nothing
    except ArithmeticError as error:
        exact = None
        print(f"hlo-vqe: {error}", file=sys.stderr)
    ansatz, result = _minimize(given, problem, ansatz, optimizer)
    record = _record(problem, ansatz, result, exact) | {"seconds": round(time.perf_counter() - began, 3)}
    text = json.dumps(record, indent=1)
    writers: dict[str, Callable[[Path], Any]] = {
        "json": lambda path: path.write_text(text + "\n", "utf-8"),
        "stdout": lambda _: print(text if prints_json else outputs.summary(record), flush=True),
        "plot": lambda path: outputs.save_plot(path, result, record),
        "hlo": lambda path: path.write_text(str(_module(problem, ansatz, result.parameters, given.device)), "utf-8"),
    }
    status = _INTERRUPTED if result.status == "interrupted" else 0
    for name, write in writers.items():
        try:
            if name in files or name == "stdout":
                write(files.get(name, Path()))
        except OSError as error:  # a full disk or a closed pipe does not stop the other outputs
            status = _complain(OSError(f"{files.get(name, name)}: {error.strerror or error}"))
    return _complain(ValueError(result.message)) if result.status == "nan" else status


def _optimizer(given: argparse.Namespace) -> Any:
    if given.optimizer not in ("adam", "natural-gradient"):
        refuse(given, ["rate"], "but with adam or natural-gradient")
        return given.optimizer or "L-BFGS-B"
    if given.rate == 0:
        raise UsageError("--rate must be more than 0")
    kind = require("optax", "optax").adam if given.optimizer == "adam" else NaturalGradient
    return kind(0.05 if given.rate is None else given.rate)


def _minimize(
    given: argparse.Namespace, problem: Problem, ansatz: Ansatz | None, optimizer: Any
) -> tuple[Ansatz, VQEResult]:
    settings = {"progress": not given.quiet, **taken(given, "maxiter", "tol", "device", "checkpoint")}
    warnings.simplefilter("ignore", RuntimeWarning)  # the status tells of a NaN
    if ansatz is None:
        assert problem.molecule is not None
        grown = problem.molecule.adapt_vqe(**settings)
        return Ansatz("adapt", grown.ansatz, grown.parameters, is_excitations=True), grown
    if problem.molecule is None:
        return ansatz, vqe(problem.hamiltonian, ansatz.circuit, ansatz.x0, optimizer, **settings)
    circuit = None if ansatz.is_excitations else ansatz.circuit
    return ansatz, problem.molecule.vqe(optimizer, ansatz=circuit, x0=ansatz.x0, **settings)


def _record(problem: Problem, ansatz: Ansatz, result: VQEResult, exact: float | None) -> dict[str, Any]:
    molecule, energy = problem.molecule, _finite(result.energy)
    record = {
        "problem": problem.title,
        "qubits": problem.hamiltonian.nqubits,
        "ansatz": ansatz.title,
        "unit": molecule and "hartree",
        "energy": energy,
        "exact_energy": exact,
        "error": None if exact is None or energy is None else energy - exact,
        "hartree_fock_energy": molecule and molecule.hartree_fock_energy,
        **{name: getattr(result, name) for name in ("converged", "status", "message", "steps", "evaluations")},
        "parameters": result.parameters.tolist(),
        "history": list(map(_finite, result.history.tolist())),
        "start_energies": [_finite(start.energy) for start in result.starts or [result]],
    }
    if molecule and hasattr(result, "chosen"):
        excitations = molecule.excitations
        record["excitations"] = [excitations[place] for place in result.chosen]
    return record


def _finite(number: float) -> float | None:
    """JSON has no NaN."""
    return number if math.isfinite(number) else None


def _module(problem: Problem, ansatz: Ansatz, x: Array, device: str | None) -> tracer.Module:
    hamiltonian, circuit = problem.hamiltonian, ansatz.circuit
    projected = problem.molecule.sector.projected if problem.molecule and not ansatz.is_excitations else None

    def energy(x: Array) -> Array:
        state = apply(zero_state(hamiltonian.nqubits), circuit(x))
        return expect(hamiltonian, projected(state)[0] if projected else state).real

    return tracer.code_hlo(tracer.value_and_grad(energy), x, device=device)
