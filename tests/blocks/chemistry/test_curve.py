"""Curves against PySCF's FCI at each point."""

import numpy as np
import pytest
from pyscf import fci, gto, scf

import tracer
from blocks.chemistry import Molecule, dissociation_curve

H2 = [f"H 0 0 0; H 0 0 {length}" for length in (0.6, 0.9, 1.5, 3.0)]


def exact(geometry, **settings):
    return fci.FCI(scf.RHF(gto.M(atom=geometry, verbose=0, **settings)).run()).kernel()[0]


def test_a_curve_compiles_once_and_has_the_words_that_its_first_point_lacks():
    geometries = [f"H 0 0 -0.9; H {x} 0 0; H 0 0 {0.9 + x}" for x in (0, 0.1, 0.2, 0.3)]
    before = tracer.compile_count()
    curve = dissociation_curve(geometries, charge=1)
    assert tracer.compile_count() == before + 1
    assert len(curve[0].molecule.hamiltonian.children()) < len(curve[-1].molecule.hamiltonian.children())
    assert [point.energy for point in curve] == pytest.approx([exact(g, charge=1) for g in geometries], abs=1e-6)


def test_each_point_starts_near_its_minimum_although_the_orbitals_cross():
    """As H2 stretches, its virtual π orbitals and σ ones change places."""
    geometries = [f"H 0 0 0; H 0 0 {length}" for length in np.linspace(0.7, 1.6, 7)]
    alone = [Molecule(geometry, "6-31g**") for geometry in geometries]
    followed = [alone[0]]
    for geometry in geometries[1:]:
        followed.append(Molecule(geometry, "6-31g**", near=followed[-1]))
    jumps = [abs(np.diff([m.weights()[1:] for m in path], axis=0)).max() for path in (alone, followed)]
    assert jumps[1] < jumps[0] / 2
    assert followed[-1].exact_energy == pytest.approx(exact(geometries[-1], basis="6-31g**"), abs=1e-8)

    for molecule, result in dissociation_curve(geometries, "6-31g")[1:]:
        assert result.history[0] - result.energy < 0.1 * (molecule.hartree_fock_energy - result.energy)


def test_ctrl_c_keeps_the_points_so_far_and_checkpoints_resume(tmp_path):
    def interrupt(result):
        if (tmp_path / "run.1").exists():
            raise KeyboardInterrupt

    stopped = dissociation_curve(H2, checkpoint=tmp_path / "run", callback=interrupt)
    assert [point.result.status for point in stopped] == ["converged", "interrupted"]
    curve = dissociation_curve(H2, checkpoint=tmp_path / "run")
    assert curve[0].result.evaluations == stopped[0].result.evaluations
    assert [point.energy for point in curve] == pytest.approx(list(map(exact, H2)), abs=1e-6)


def test_an_ansatz_of_the_users_with_several_starts():
    uccsd = Molecule(H2[0]).uccsd
    curve = dissociation_curve(H2[:2], ansatz=lambda x: uccsd([x[0], 0, 0]), x0=[[0.0], [1.0]])
    assert [start.energy for start in curve[1].result.starts] == pytest.approx([exact(H2[1])] * 2, abs=1e-6)


def test_what_is_not_a_curve_is_refused():
    with pytest.raises(ValueError, match="only the positions may change"):
        dissociation_curve([H2[0], "Li 0 0 0; H 0 0 1.6"])
    with pytest.raises(TypeError, match="list of geometries"):
        dissociation_curve(H2[0])


def test_a_triplet_with_nothing_to_excite():
    energies = [point.energy for point in dissociation_curve(H2, spin=2)]
    assert energies == pytest.approx([exact(geometry, spin=2) for geometry in H2], abs=1e-9)
