"""A molecule's energy along a path of geometries, from one compiled program."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from blocks.chemistry import jordan_wigner
from blocks.chemistry.geometry import Geometry
from blocks.chemistry.molecule import Molecule, solver_of, start_of
from blocks.circuits.block import Block
from blocks.circuits.values import Array
from blocks.variational import VQEResult
from blocks.variational.solver import take_run_settings


class CurvePoint(NamedTuple):
    """One geometry of a dissociation curve."""

    molecule: Molecule
    result: VQEResult

    @property
    def energy(self) -> float:
        return self.result.energy


def dissociation_curve(
    geometries: Iterable[Geometry],
    basis: Any = "sto-3g",
    charge: int = 0,
    spin: int = 0,
    active: Sequence[int] | None = None,
    *,
    break_symmetry: bool = False,
    ansatz: Callable[..., Block] | None = None,
    x0: Array | None = None,
    optimizer: Any = "L-BFGS-B",
    checkpoint: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> list[CurvePoint]:
    """Minimise at each geometry, from the parameters of the one before. The ansatz is by default UCCSD.

    `settings` are those of `vqe`. Point k has the checkpoint `{checkpoint}.{k}`. Ctrl-C returns the points so far.
    """
    if isinstance(geometries, str | os.PathLike):
        raise TypeError("a curve takes a list of geometries, not one")
    molecules: list[Molecule] = []
    for geometry in geometries:
        near = molecules[-1] if molecules else None
        molecules.append(Molecule(geometry, basis, charge, spin, active, near=near, break_symmetry=break_symmetry))
    if not molecules or (ansatz is None and molecules[0].determinants == 1):  # nothing to vary
        return [CurvePoint(molecule, molecule.vqe()) for molecule in molecules]
    # A word that a symmetry forbids at one geometry may be needed at another.
    first, weights = molecules[0], np.array([molecule.weights() for molecule in molecules])
    kept = (abs(weights) > jordan_wigner.NEGLIGIBLE).any(0)
    of_the_run = take_run_settings(settings)
    solver = solver_of(first, jordan_wigner.hamiltonian_of(first.nqubits // 2, kept), ansatz, **settings)
    points, x = list[CurvePoint](), start_of(first, ansatz, x0)
    for number, molecule in enumerate(molecules):
        file = None if checkpoint is None else f"{os.fspath(checkpoint)}.{number}"
        try:
            args = (weights[number, kept],)
            result = solver.minimize(x, optimizer, hamiltonian_args=args, checkpoint=file, **of_the_run)
        except KeyboardInterrupt:  # before this point's first energy
            if not points:
                raise
            break
        points.append(CurvePoint(molecule, result))
        if result.status == "interrupted":
            break
        x = np.array([start.parameters for start in result.starts]) if result.starts else result.parameters
    return points
