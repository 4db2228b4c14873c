"""A result is for the molecule's own count of electrons and its own spin, by PySCF's FCI and by dense matrices."""

import numpy as np
import pytest
from pyscf import fci, gto, mcscf, scf

import blocks as b
from blocks import Molecule, dissociation_curve

O2, HEH = "O 0 0 0; O 0 0 1.2", "He 0 0 0; H 0 0 0.8"
pytestmark = pytest.mark.filterwarnings("ignore:Hartree")


def lowest_with_spin(molecule, is_any_spin=False):
    """Among the eigenvectors of S² in the molecule's block of the dense matrices."""
    n, spin = molecule.nqubits, molecule.spin
    up, down = (np.bitwise_count(np.arange(2**n) & mask).astype(int) for mask in (0x55, 0xAA))
    block = np.ix_(*[np.flatnonzero((up + down == molecule.electrons) & (up - down == spin))] * 2)
    values, vectors = np.linalg.eigh(b.mat(b.s_squared_operator(n))[block])
    own = vectors[:, np.isclose(values, spin * (spin + 2) / 4) | is_any_spin]
    return np.linalg.eigvalsh(own.conj().T @ b.mat(molecule.hamiltonian)[block] @ own)[0]


def counts(molecule, circuit):
    n = molecule.nqubits
    return b.expect(
        [b.number_operator(n), b.sz_operator(n), b.s_squared_operator(n)], b.apply(b.zero_state(n), circuit)
    )


@pytest.mark.parametrize("most_diagonalised", [0, 1000])
@pytest.mark.parametrize(("geometry", "spin", "active"), [(O2, 0, (2, 2)), ("N 0 0 0", 1, (5, 4))])
def test_the_exact_energy_passes_over_a_lower_state_of_higher_spin(
    monkeypatch, most_diagonalised, geometry, spin, active
):
    monkeypatch.setattr("blocks.chemistry.molecule._MOST_DIAGONALISED", most_diagonalised)
    molecule = Molecule(geometry, spin=spin, active=active)
    assert molecule.exact_energy == pytest.approx(lowest_with_spin(molecule), abs=1e-8)
    assert molecule.exact_energy > lowest_with_spin(molecule, is_any_spin=True) + 0.01


def test_uccsd_does_not_fall_to_the_triplet(tmp_path):
    molecule = Molecule(O2, active=(2, 2))
    x0, singlet = np.array([[0.3, 0.8, -0.6], [0.1, -0.9, 0.7]]), lowest_with_spin(molecule)
    assert b.vqe(molecule.hamiltonian, molecule.uccsd, x0).energy < singlet - 0.01
    for _ in range(2):  # the second run resumes
        result = molecule.vqe(x0=x0, checkpoint=tmp_path / "run")
        assert [start.energy for start in result.starts] == pytest.approx([singlet] * 2, abs=1e-5)
    assert counts(molecule, molecule.uccsd(result.parameters)) == pytest.approx([2, 0, 0], abs=1e-3)


def test_adapt_does_not_end_on_a_mixture_of_spins():
    molecule = Molecule("H 0 0 0; H 0 0 2.5; H 0 0 5", spin=1)
    free = b.adapt_vqe(
        molecule.hamiltonian, [b.excitation_generator(6, *pair) for pair in molecule.excitations], molecule.hartree_fock
    )
    assert counts(molecule, free.ansatz(free.parameters))[2] > 0.8
    result = molecule.adapt_vqe()
    assert result.energy == pytest.approx(lowest_with_spin(molecule), abs=1e-7)
    assert counts(molecule, result.ansatz(result.parameters)) == pytest.approx([3, 0.5, 0.75], abs=1e-4)


def layers(x):
    return b.chain(b.variational_circuit(4, 3, x, [(0, 1), (1, 2), (2, 3)]), b.repeat(4, b.X, [0, 1]))


X0 = 0.1 * np.random.default_rng(0).normal(size=40)


def test_a_curve_with_an_ansatz_that_conserves_nothing():
    geometries = [HEH, "He 0 0 0; H 0 0 1"]
    for geometry, point in zip(geometries, dissociation_curve(geometries, charge=1, ansatz=layers, x0=X0)):
        exact = fci.FCI(scf.RHF(gto.M(atom=geometry, charge=1, verbose=0)).run()).kernel()[0]
        assert -1e-10 < point.energy - exact < 1e-5
        assert counts(point.molecule, layers(point.result.parameters)) == pytest.approx([2, 0, 0], abs=1e-3)


@pytest.mark.parametrize("noise", [b.I2, b.depolarising(0.05)], ids=["pure", "noisy"])
def test_an_unfinished_run_has_the_energy_of_the_part_in_the_sector(noise):
    molecule, ansatz = Molecule(HEH, charge=1), lambda x: b.chain(layers(x), b.repeat(4, noise))
    result = molecule.vqe(ansatz=ansatz, x0=3 * X0, maxiter=1)
    # The three singlets of two electrons in two orbitals.
    singlets = np.eye(16)[[0b0011, 0b1100, 0b1001]]
    singlets[2] = (singlets[2] - np.eye(16)[0b0110]) / 2**0.5
    state = singlets @ b.mat(b.density_matrix(b.apply(b.zero_state(4), ansatz(result.parameters)))) @ singlets.T
    energy = np.trace(state @ singlets @ b.mat(molecule.hamiltonian) @ singlets.T) / np.trace(state)
    assert (
        result.energy == pytest.approx(energy.real, abs=1e-10)
        and f"{100 * np.trace(state).real:.4f}%" in result.message
    )


def test_an_ansatz_that_stays_half_outside_is_refused():
    with pytest.raises(ValueError, match=r"only 50\.0000% of the state has 2 electrons and spin 0"):
        Molecule(HEH, charge=1).vqe(ansatz=lambda x: b.kron(b.H, b.Ry(x[0]), b.I2, b.I2), x0=[0.0])


def test_single_precision_does_not_round_the_frozen_core():
    geometry = "H 0 0 0; Br 0 0 1.41"
    exact = mcscf.CASCI(scf.RHF(gto.M(atom=geometry, verbose=0)).run(conv_tol=1e-11), 4, 6).kernel()[0]
    alone = Molecule(geometry, active=(6, 4)).vqe(dtype=np.complex64)
    (point,) = dissociation_curve([geometry], active=(6, 4), dtype=np.complex64)
    assert [alone.energy, point.energy] == pytest.approx([exact] * 2, abs=1e-5, rel=0)
