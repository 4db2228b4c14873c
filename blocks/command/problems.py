"""The Hamiltonian that the command line names."""

import argparse
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tracer
from blocks.chemistry import Molecule
from blocks.circuits.block import Block
from blocks.command.options import refuse, taken
from blocks.command.pauli_file import read_pauli_sum
from blocks.library.models import heisenberg, ising, ring
from blocks.methods import sizes, subspace

_MOST_QUBITS = 32
# What takes a few seconds.
_MOST_DETERMINANTS, _MOST_ELEMENTS = 100_000, 1 << 22
_OPTIONS = {
    "a molecule": ("basis", "charge", "spin", "active", "break_symmetry"),
    "a model": ("coupling", "field", "periodic"),
    "a file of Pauli words": ("qubit_zero",),
}


class Problem(NamedTuple):
    title: str
    hamiltonian: Block
    molecule: Molecule | None = None

    def exact_energy(self, is_wanted: bool | None) -> float | None:
        """By default only where it is affordable."""
        import scipy.sparse.linalg

        size = 1 << self.hamiltonian.nqubits
        if molecule := self.molecule:
            is_small = molecule.determinants <= _MOST_DETERMINANTS
            return molecule.exact_energy if (is_small if is_wanted is None else is_wanted) else None
        groups = subspace.by_flips(self.hamiltonian, "the Hamiltonian")
        if not (size * max(len(groups), 8) <= _MOST_ELEMENTS if is_wanted is None else is_wanted):
            return None
        # At the least: the elements with their places, and the 20 real vectors of a search.
        tracer.require_memory(16 * size * (len(groups) + 10), "the exact energy")
        matrix = subspace.sparse_matrix(groups, np.arange(size))
        if not any(group[0].x for group in groups):
            return float(matrix.diagonal().min())
        if size <= 256:
            return float(np.linalg.eigvalsh(matrix.toarray())[0])
        # ARPACK's test is relative, and it passes over an eigenvalue of 0.
        shift = 2 * abs(matrix).sum(1).max()
        shifted, start = matrix - shift * scipy.sparse.eye_array(size), np.random.default_rng(0).normal(size=size)
        return float(scipy.sparse.linalg.eigsh(shifted, 1, which="SA", v0=start, tol=1e-12)[0][0] + shift)


def load_problem(given: argparse.Namespace, has_own_circuit: bool) -> Problem:
    path = Path(given.source).expanduser()
    kind = "a molecule" if path.suffix.lower() == ".xyz" else "a file of Pauli words" if path.exists() else "a model"
    refuse(given, [name for other, names in _OPTIONS.items() if other != kind for name in names], f"with {kind}")
    if kind == "a molecule":
        molecule = Molecule(path, **taken(given, *_OPTIONS[kind]))
        _check_size(molecule.nqubits, ": choose a smaller space with --active")
        return Problem(repr(molecule).removeprefix("Molecule(").removesuffix(")"), molecule.hamiltonian, molecule)
    if kind == "a model":
        return _model(given)
    # The order of the qubits changes no energy until a circuit has an order too.
    hamiltonian = read_pauli_sum(path, given.qubit_zero or (None if has_own_circuit else "left"))
    _check_size(hamiltonian.nqubits)
    return Problem(f"{path.name}, {hamiltonian.nqubits} qubits", hamiltonian)


def _model(given: argparse.Namespace) -> Problem:
    if not (match := re.fullmatch(r"(heisenberg|ising):([1-9]\d*(?:x[1-9]\d*)*)", given.source.lower())):
        raise ValueError(f"{given.source} is not a file, nor a model such as heisenberg:8 or ising:4x3")
    shape = [int(side) for side in match[2].split("x")]
    _check_size(size := math.prod(shape))
    sites = np.arange(size).reshape(shape, order="F")
    edges = [
        edge
        for axis, side in enumerate(shape)
        for a, b in ring(side)[: None if given.periodic else side - 1]
        for edge in zip(*(np.ravel(sites.take(end, axis)).tolist() for end in (a, b)))
    ]
    model, field = (ising, 1.0) if match[1] == "ising" else (heisenberg, 0.0)
    values = {"coupling": 1.0, "field": field} | taken(given, "coupling", "field")
    title = (
        f"{match[0]}, {'periodic' if given.periodic else 'open'}, J = {values['coupling']:g}, h = {values['field']:g}"
    )
    return Problem(title, model(size, edges, values["coupling"], values["field"]))


def _check_size(nqubits: int, remedy: str = "") -> None:
    if nqubits > _MOST_QUBITS:
        sizes.require_index("state", nqubits)
        raise ValueError(
            f"a state of {nqubits} qubits needs {16 << nqubits:,} bytes, and {_MOST_QUBITS} qubits are the most{remedy}"
        )
