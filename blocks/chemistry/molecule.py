"""A molecule's electrons as a problem on qubits."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from blocks.chemistry import fci, jordan_wigner, orbitals
from blocks.chemistry.geometry import Geometry, read_atoms
from blocks.chemistry.sector import Sector
from blocks.chemistry.solver import SectorSolver, adapt_in_sector
from blocks.circuits.block import Block
from blocks.circuits.composites import repeat
from blocks.circuits.named import X
from blocks.circuits.values import Array
from blocks.extras import require
from blocks.library.ansatzes import excitation_generator, uccsd, uccsd_excitations
from blocks.methods.sizes import MOST_QUBITS
from blocks.variational import AdaptResult, VQEResult
from blocks.variational.solver import take_run_settings

_MOST_DIAGONALISED = 1000


class Molecule:
    """The atoms of `geometry`, in Å, with restricted Hartree–Fock orbitals. Energies are total ones, in hartree.

    `spin` counts the unpaired electrons. `active` is (electrons, orbitals), around the Fermi level. `near` is the same
    molecule at a geometry nearby, whose orbitals are followed so that its parameters are a good start here.
    `break_symmetry` takes a lower Hartree–Fock solution that lacks the molecule's symmetry, where there is one.
    """

    def __init__(
        self,
        geometry: Geometry,
        basis: Any = "sto-3g",
        charge: int = 0,
        spin: int = 0,
        active: Sequence[int] | None = None,
        *,
        near: Molecule | None = None,
        break_symmetry: bool = False,
    ) -> None:
        self.atoms, self.basis = read_atoms(geometry), basis
        self.charge, self.spin = operator.index(charge), operator.index(spin)
        mole = orbitals.build(self.atoms, basis, self.charge, self.spin)
        self.electrons, size = _active_space(mole, active)
        self.nqubits, core = 2 * size, (mole.nelectron - self.electrons) // 2
        up, down = mole.nelec[0] - core, mole.nelec[1] - core
        self.sector = Sector(self.nqubits, up, down)
        self.occupied = tuple(sorted([*range(0, 2 * up, 2), *range(1, 2 * down, 2)]))
        self.determinants = math.comb(size, up) * math.comb(size, down)
        if near is not None and repr(near) != repr(self):
            raise ValueError(f"only the positions may change between geometries, but {self} comes after {near}")

        with _threads(mole.nao <= 40):
            self._field: Any = orbitals.hartree_fock(mole, near._field if near else None, break_symmetry)
            edges, followed = (
                [core, core + down, core + up, core + size],
                (near._field, near.orbitals) if near else None,
            )
            self.orbitals: Array = orbitals.pinned(self._field, edges, followed)
            space = require("pyscf.mcscf", "chemistry").CASCI(self._field, size, (up, down))
            one_body, constant = space.get_h1eff(self.orbitals)
            two_body = require("pyscf.ao2mo", "chemistry").restore(1, space.get_h2eff(self.orbitals), size)
        self.integrals = constant, one_body, two_body  # of the active orbitals, the last as (pq|rs)
        self.hartree_fock_energy = float(self._field.e_tot)

    def weights(self) -> Array:
        """Of every word that a Hamiltonian of this size may have, in a fixed order."""
        return jordan_wigner.hamiltonian_weights(*self.integrals)

    @functools.cached_property
    def hamiltonian(self) -> Block:
        """In the Jordan–Wigner form. Even qubits are spin up.

        Its lowest state may be an ion's or another spin's, so minimise it with this molecule's `vqe`.
        """
        weights = self.weights()
        kept = abs(weights) > jordan_wigner.NEGLIGIBLE
        return jordan_wigner.hamiltonian_of(self.nqubits // 2, kept)(weights[kept].tolist())

    @functools.cached_property
    def exact_energy(self) -> float:
        """The lowest with this count of electrons and this spin: that of FCI, or of CASCI in an active space."""
        with _threads(self.nqubits <= 20):
            constant, one_body, two_body = self.integrals
            search = fci.diagonalised if self.determinants <= _MOST_DIAGONALISED else fci.searched
            return float(search(self.sector, one_body, two_body) + constant)

    @property
    def hartree_fock(self) -> Block:
        """The circuit that makes the Hartree–Fock state from |0…0⟩."""
        return repeat(self.nqubits, X, self.occupied)

    @property
    def uccsd(self) -> functools.partial[Block]:
        """The ansatz, with one angle for each of `excitations`. At zero it gives the Hartree–Fock state."""
        return functools.partial(uccsd, self.nqubits, self.occupied)

    @property
    def excitations(self) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        return uccsd_excitations(self.nqubits, self.occupied)

    def vqe(
        self,
        optimizer: Any = "L-BFGS-B",
        *,
        ansatz: Callable[..., Block] | None = None,
        x0: Array | None = None,
        **settings: Any,
    ) -> VQEResult:
        """`vqe` for this count of electrons and this spin, with any ansatz and its start `x0`.

        The default is UCCSD from the Hartree–Fock state. If no electron can be excited, that state is the result.
        """
        if ansatz is None and self.determinants == 1:
            energy, message = self.hartree_fock_energy, "no electron can be excited, so Hartree-Fock is exact here"
            return VQEResult(energy, np.empty(0), np.array([energy]), 0, "converged", message)
        x0, hamiltonian, of_the_run = start_of(self, ansatz, x0), self.hamiltonian, take_run_settings(settings)
        return solver_of(self, lambda: hamiltonian, ansatz, **settings).minimize(x0, optimizer, **of_the_run)

    def adapt_vqe(self, **settings: Any) -> AdaptResult:
        """`adapt_vqe` with the pool of `excitations`, from the Hartree–Fock state."""
        return adapt_in_sector(self.sector, self.hamiltonian, _generators(self), self.hartree_fock, **settings)

    def zero_angles(self) -> Array:
        """The parameters at which `uccsd` gives the Hartree–Fock state."""
        if not (count := len(self.excitations)):
            raise ValueError(
                f"no electron can be excited, so the Hartree–Fock energy, {self.hartree_fock_energy:.10f}, is exact "
                "here: use a larger basis or active space"
            )
        return np.zeros(count)

    def __repr__(self) -> str:
        return (
            f"Molecule({' '.join(symbol for symbol, _ in self.atoms)}, {self.basis}, charge {self.charge}, "
            f"spin {self.spin}, {self.electrons} electrons on {self.nqubits} qubits)"
        )


def start_of(molecule: Molecule, ansatz: Callable[..., Block] | None, x0: Array | None) -> Array:
    if ansatz is not None and x0 is None:
        raise ValueError("an ansatz of your own needs its start, x0")
    return molecule.zero_angles() if x0 is None else x0


def solver_of(
    molecule: Molecule, hamiltonian: Callable[..., Block], ansatz: Callable[..., Block] | None, **settings: Any
) -> SectorSolver:
    """With UCCSD, unless there is another ansatz."""
    if ansatz is None:
        return SectorSolver(molecule.sector, hamiltonian, molecule.uccsd, _generators(molecule), **settings)
    return SectorSolver(molecule.sector, hamiltonian, ansatz, None, **settings)


def _generators(molecule: Molecule) -> list[Block]:
    return [excitation_generator(molecule.nqubits, *pair) for pair in molecule.excitations]


def _threads(is_small: bool) -> Any:
    """On small problems PySCF's threads mostly wait for each other, which on a busy machine takes seconds."""
    return require("pyscf.lib", "chemistry").with_omp_threads(1 if is_small else None)


def _active_space(mole: Any, active: Sequence[int] | None) -> tuple[int, int]:
    if active is not None and np.shape(active) != (2,):
        raise ValueError(f"an active space is (electrons, orbitals), not {active!r}")
    electrons, size = map(operator.index, (mole.nelectron, mole.nao) if active is None else active)
    core, odd = divmod(mole.nelectron - electrons, 2)
    if odd or not max(mole.spin, 1) <= electrons <= mole.nelectron:
        raise ValueError(
            f"{electrons} of {mole.nelectron} electrons cannot be active with spin {mole.spin}: the others are pairs"
        )
    if not (least := mole.nelec[0] - core) <= size <= mole.nao - core:
        raise ValueError(f"{electrons} active electrons take {least} to {mole.nao - core} orbitals here, not {size}")
    if 2 * size > MOST_QUBITS:
        raise ValueError(f"{size} orbitals need {2 * size} qubits: choose an active space or a smaller basis")
    return electrons, size
