"""The lowest energy in a sector, by PySCF's full configuration interaction.

PySCF fixes only the counts of electrons of each spin, so its lowest state may have a higher total spin.
"""

from typing import Any

import numpy as np

from blocks.chemistry.sector import Sector
from blocks.circuits.values import Array
from blocks.extras import require

_SPIN_PENALTY = 0.5  # hartree, for each unit of S² above the sector's


def diagonalised(sector: Sector, one_body: Array, two_body: Array) -> float:
    """From the whole matrix."""
    fci, size = require("pyscf.fci", "chemistry"), len(sector.determinants)
    places, matrix = fci.direct_spin1.pspace(one_body, two_body, *_space(sector), np=size)
    energies, vectors = np.linalg.eigh(matrix)
    # Levels of equal energy come mixed, so any real share of the right spin shows that it has this energy.
    return next(float(e) for e, vector in zip(energies, vectors[np.argsort(places)].T) if _share(sector, vector) > 1e-4)


def searched(sector: Sector, one_body: Array, two_body: Array) -> float:
    """By Davidson's iteration."""
    fci, problem = require("pyscf.fci", "chemistry"), (one_body, two_body, *_space(sector))
    # The spin states of a stretched bond lie close together, which needs a long memory and a small residual.
    solver = fci.direct_spin1.FCI().set(verbose=0, max_cycle=1000, max_space=60, conv_tol_residual=3e-7, lindep=1e-20)
    for _ in range(2):
        first = solver.kernel(*problem)
        # A search keeps the symmetry of its start, which may not be the ground state's. So shake it and go on.
        noise = np.random.default_rng(0).normal(size=first[1].shape)
        second = solver.kernel(*problem, first[1] + 0.03 * noise / np.linalg.norm(noise))
        energy, vector = min(first, second, key=lambda found: found[0])
        if solver.converged and _share(sector, vector) > 0.5:
            return float(energy)
        solver = fci.addons.fix_spin(solver, _SPIN_PENALTY, sector.s_squared_values[0])
    raise ArithmeticError("PySCF's FCI did not converge, so the exact energy is not known")


def _space(sector: Sector) -> tuple[int, tuple[int, int]]:
    return sector.nqubits // 2, (sector.up, sector.down)


def _share(sector: Sector, vector: Array) -> Any:
    """The weight of the sector's spin in one of PySCF's vectors."""
    times_s_squared = require("pyscf.fci", "chemistry").spin_op.contract_ss
    part = sector.spin_part(np.ravel(vector), lambda vector: np.ravel(times_s_squared(vector, *_space(sector))))
    return part @ part
