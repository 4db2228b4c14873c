"""Restricted Hartree–Fock orbitals, with the signs, order and mixing that PySCF leaves open pinned down."""

import contextlib
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from blocks.chemistry.cores import lacks_core
from blocks.chemistry.geometry import Atom
from blocks.circuits.values import Array
from blocks.extras import require

_DEGENERATE = 1e-7  # hartree


def build(atoms: Sequence[Atom], basis: Any, charge: int, spin: int) -> Any:
    """PySCF's molecule."""
    pyscf = require("pyscf", "chemistry")
    electrons = sum(pyscf.gto.charge(symbol) for symbol, _ in atoms) - charge
    if electrons < 1:
        raise ValueError(f"a charge of {charge} leaves no electrons")
    if not 0 <= spin <= electrons or (electrons - spin) % 2:
        raise ValueError(
            f"{electrons} electrons cannot have spin {spin}, which counts the unpaired ones: "
            f"set the spin to {electrons % 2}, or check the charge"
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # it advertises a package before it raises
            mole = pyscf.gto.M(atom=list(atoms), basis=basis, charge=charge, spin=spin, verbose=0)
    except (pyscf.lib.exceptions.BasisNotFoundError, KeyError):
        elements = ", ".join(dict.fromkeys(symbol for symbol, _ in atoms))
        raise ValueError(f"PySCF has no basis {basis!r} for {elements}") from None
    for symbol, place in {symbol: place for place, (symbol, _) in enumerate(atoms)}.items():
        if not mole.atom_nshells(place):
            raise ValueError(f"the basis has no functions for {symbol}")
        if lacks_core(symbol, own := _basis_of(symbol, basis)):
            name = f" {own!r}" if isinstance(own, str) and "\n" not in own else ""
            raise ValueError(
                f"the basis{name} has no functions for the innermost electrons, so it leaves the core of {symbol} to a "
                "pseudopotential, which is not supported: use a basis for all electrons"
            )
    if mole.nelec[0] > mole.nao:
        raise ValueError(f"the {mole.nao} orbitals of the basis cannot hold {electrons} electrons with spin {spin}")
    return mole


def _basis_of(symbol: str, basis: Any) -> Any:
    """In a mapping, PySCF takes an element's symbol in any letter case, or its atomic number."""
    if not isinstance(basis, Mapping):
        return basis
    charge = require("pyscf", "chemistry").gto.charge
    names = symbol.lower(), str(charge(symbol))
    return next((own for key, own in basis.items() if str(key).lower() in names), basis.get("default"))


def hartree_fock(mole: Any, guess: Any = None, break_symmetry: bool = False) -> Any:
    """PySCF's converged mean field, which is a minimum unless only breaking a symmetry lowers it.

    `guess` is that of a geometry nearby.
    """
    field = _converged(mole, None if guess is None else guess.make_rdm1())
    if not field.converged:
        raise ValueError("Hartree–Fock did not converge: check the geometry, which is in Å, the charge and the spin")
    if (lowest := _stable(field)) is field:
        return field
    field = _lowest_with_symmetry(field, lowest)
    if not _is_lower(lowest, field):
        return field
    if not break_symmetry:
        warnings.warn(
            "Hartree–Fock is unstable here, and the energies of an active space depend on it: a solution that breaks "
            "a symmetry is lower. To use that, give break_symmetry=True, or --break-symmetry to hlo-vqe",
            RuntimeWarning,
            stacklevel=3,
        )
    return lowest if break_symmetry else field


def _lowest_with_symmetry(saddle: Any, lowest: Any) -> Any:
    """With a stretched bond the iteration may end on an excited state, such as the ions Li⁻ and H⁺."""
    field = saddle
    with contextlib.suppress(RuntimeError):  # PySCF finds no point group for atoms that nearly have one
        mole = saddle.mol.copy().build(symmetry=True)
        # The second start shows whether `lowest` has the symmetry itself, where the first ends in another minimum.
        for density in (None, lowest.make_rdm1()):
            symmetric = _stable(_converged(mole, density))
            field = symmetric if _is_lower(symmetric, field) else field
    return field


def _converged(mole: Any, density: Array | None) -> Any:
    field = require("pyscf", "chemistry").scf.RHF(mole).set(conv_tol=1e-11, chkfile=None).run(density)
    return field if field.converged else field.newton().set(conv_tol=1e-9).run()  # as with stretched bonds


def _is_lower(field: Any, other: Any) -> bool:
    return bool(field.converged and field.e_tot < other.e_tot - _DEGENERATE)


def _stable(field: Any) -> Any:
    """Downhill from any saddle point, within the symmetry that the field's molecule was built with."""
    # PySCF's search fails where no rotation changes the energy, as in an atom with a minimal basis.
    with contextlib.suppress(ZeroDivisionError, RuntimeError):
        while True:
            turned, _, is_stable, _ = field.stability(return_status=True)
            lower = field if is_stable else field.copy().newton().set(conv_tol=1e-9).run(turned, field.mo_occ)
            if not _is_lower(lower, field):
                break
            field = lower
    return field


def pinned(field: Any, edges: Sequence[int], near: tuple[Any, Array] | None) -> Array:
    """The orbitals as columns, the occupied ones first. They are only mixed between two neighbours in `edges`.

    Alone they are the canonical ones, made the same in every run so that checkpoints resume. Beside a mean field and
    its orbitals they are turned to be most like those, which undoes changes of sign, crossings and mixing at once.
    """
    order = np.argsort(-field.mo_occ, kind="stable")
    orbitals, energies, root = field.mo_coeff[:, order], field.mo_energy[order], _overlap_root(field)
    # In Löwdin's basis, which moves with the atoms.
    columns, generic = root @ orbitals, np.sqrt(np.arange(2, len(root) + 2))
    gaps = np.flatnonzero(abs(np.diff(energies)) > _DEGENERATE) + 1
    for level in np.split(np.arange(len(order)), np.union1d(gaps, np.flatnonzero(np.diff(field.mo_occ[order])) + 1)):
        columns[:, level] = columns[:, level] @ np.linalg.eigh(columns[:, level].T * generic @ columns[:, level])[1]
    columns *= np.copysign(1, generic @ columns)
    if near is not None:
        target = _overlap_root(near[0]) @ near[1]
        for part in itertools.starmap(slice, itertools.pairwise(sorted(set(edges)))):
            left, _, right = np.linalg.svd(columns[:, part].T @ target[:, part])
            columns[:, part] = columns[:, part] @ left @ right
    return np.linalg.solve(root, columns)


def _overlap_root(field: Any) -> Array:
    values, vectors = np.linalg.eigh(field.get_ovlp())
    return vectors * np.sqrt(values) @ vectors.T
