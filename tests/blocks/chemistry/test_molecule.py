"""Molecules against PySCF's own solvers, OpenFermion's operators and dense matrices."""

import sys

import numpy as np
import openfermion
import pytest
from openfermion.chem.molecular_data import spinorb_from_spatial
from pyscf import ao2mo, fci, gto, mcscf, scf

from blocks import apply, expect, mat, statevec, zero_state
from blocks.chemistry import Molecule, number_operator, s_squared_operator, sz_operator
from blocks.chemistry.cores import lacks_core
from blocks.chemistry.geometry import read_atoms

H2, LIH, WATER = "H 0 0 0; H 0 0 0.735", "Li 0 0 0; H 0 0 1.595", "O 0 0 0; H 0 0.757 0.587; H 0 -0.757 0.587"
SKEWED = "H 0 0 0; H 0.1 0.2 0.9; H 1.1 0.3 0.2; H 0.4 1.3 0.8"


def dense(operator, nqubits):
    """OpenFermion's qubit 0 is the most significant bit."""
    order = [int(f"{index:0{nqubits}b}"[::-1], 2) for index in range(2**nqubits)]
    return openfermion.get_sparse_operator(operator, nqubits).toarray()[np.ix_(order, order)]


@pytest.mark.parametrize(
    ("geometry", "words", "hartree_fock", "exact", "within"),
    [
        (H2, 15, -1.1169989967540035, -1.1373060357534, 1e-6),
        (LIH, 631, -7.862023860127116, -7.882401932290217, 1.6e-3),
        (WATER, 1086, -74.9630631297276, -75.01264711899167, 1.6e-3),
    ],
)
def test_uccsd_reaches_the_fci_energy(geometry, words, hartree_fock, exact, within):
    molecule = Molecule(geometry)
    result = molecule.vqe()
    assert len(molecule.hamiltonian.children()) == words
    assert [molecule.hartree_fock_energy, result.history[0]] == pytest.approx([hartree_fock] * 2, abs=1e-8)
    assert molecule.exact_energy == pytest.approx(exact, abs=1e-8)
    assert result.converged and -1e-9 < result.energy - exact < within


def test_the_hamiltonian_is_openfermions():
    molecule, mole = Molecule(SKEWED), gto.M(atom=SKEWED)
    orbitals = molecule.orbitals
    one_body, two_body = orbitals.T @ scf.hf.get_hcore(mole) @ orbitals, ao2mo.full(mole, orbitals, compact=False)
    one_body, two_body = spinorb_from_spatial(one_body, two_body.reshape(4, 4, 4, 4).transpose(0, 2, 3, 1))
    expected = openfermion.InteractionOperator(mole.energy_nuc(), one_body, two_body / 2)
    np.testing.assert_allclose(mat(molecule.hamiltonian), dense(openfermion.jordan_wigner(expected), 8), atol=1e-7)


def test_the_number_and_spin_operators_are_openfermions():
    expected = openfermion.number_operator(6), openfermion.sz_operator(3), openfermion.s_squared_operator(3)
    for ours, theirs in zip((number_operator, sz_operator, s_squared_operator), expected):
        np.testing.assert_allclose(mat(ours(6)), dense(theirs, 6), atol=1e-14)
    with pytest.raises(ValueError, match="come in pairs"):
        s_squared_operator(5)


@pytest.mark.parametrize(
    ("geometry", "basis", "charge", "spin", "active"),
    [
        (LIH, "STO-3G", 0, 0, (2, 3)),
        (WATER, "cc-pvdz", 0, 0, (4, 4)),
        (WATER, "6-31g", 1, 1, (3, 4)),
        (SKEWED, "sto-3g", 0, 2, (4, 4)),
        (H2, "6-31g", 1, 1, (1, 4)),
    ],
)
def test_ions_open_shells_and_active_spaces_agree_with_casci(geometry, basis, charge, spin, active):
    molecule = Molecule(geometry, basis, charge, spin, active)
    field = scf.RHF(gto.M(atom=geometry, basis=basis, charge=charge, spin=spin, verbose=0)).run(conv_tol=1e-12)
    exact, n = mcscf.CASCI(field, active[1], active[0]).kernel()[0], molecule.nqubits
    state = apply(zero_state(n), molecule.hartree_fock)
    found = expect([molecule.hamiltonian, number_operator(n), sz_operator(n), s_squared_operator(n)], state)
    assert found == pytest.approx([field.e_tot, active[0], spin / 2, spin / 2 * (spin / 2 + 1)], abs=1e-8)
    np.testing.assert_allclose(statevec(apply(zero_state(n), molecule.uccsd(molecule.zero_angles()))), statevec(state))
    up, down = (np.bitwise_count(np.arange(2**n) & mask).astype(int) for mask in (0x55, 0xAA))
    sector = np.flatnonzero((up + down == active[0]) & (up - down == spin))
    lowest = np.linalg.eigvalsh(mat(molecule.hamiltonian)[np.ix_(sector, sector)])[0]
    assert [molecule.exact_energy, lowest] == pytest.approx([exact, exact], abs=1e-7)


def test_a_stretched_molecule_whose_plain_iteration_fails():
    geometry = "Li 0 0 0; H 0 0 6"
    field = scf.RHF(gto.M(atom=geometry, verbose=0)).newton().run()
    assert Molecule(geometry).exact_energy == pytest.approx(fci.FCI(field).kernel()[0], abs=1e-7)


@pytest.mark.parametrize("most_diagonalised", [0, 1000])
def test_the_exact_energy_is_the_lowest_of_many_close_ones(monkeypatch, most_diagonalised):
    monkeypatch.setattr("blocks.chemistry.molecule._MOST_DIAGONALISED", most_diagonalised)
    lowest_of_six = -74.7379078876  # from PySCF's FCI with nroots=6
    assert Molecule("O 0 0 0; H 0 2.3 1.8; H 0 -2.3 1.8").exact_energy == pytest.approx(lowest_of_six, abs=1e-7)


def test_the_orbitals_do_not_depend_on_rounding():
    """N2 has degenerate orbitals, and ties for the largest coefficient, by which PySCF sets a sign."""
    first, second = (Molecule(f"N 0 0 {z}; N 0 0 {z + 1.1}") for z in (0, 0.37))
    np.testing.assert_allclose(first.weights(), second.weights(), atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"charge": 1}, "3 electrons cannot have spin 0.*set the spin to 1"),
        ({"charge": 4}, "no electrons"),
        ({"charge": -10}, "cannot hold 14 electrons"),
        ({"spin": -2}, "cannot have spin -2"),
        ({"basis": "nonsense"}, "no basis 'nonsense' for Li, H"),
        ({"basis": "cc-pvtz"}, "88 qubits: choose an active space"),
        ({"active": (3, 3)}, "3 of 4 electrons cannot be active"),
        ({"active": (2, 6)}, "take 1 to 5 orbitals"),
        ({"active": 4}, "electrons, orbitals"),
        ({"basis": "sbkjc"}, "core of Li to a pseudopotential"),
        ({"basis": {"default": "ccecp-cc-pvdz"}}, "core of Li to a pseudopotential"),
    ],
)
def test_an_impossible_molecule_is_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        Molecule(LIH, **settings).vqe()


def test_without_pyscf_the_error_has_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyscf.data.elements", None)
    with pytest.raises(ImportError, match=r'this needs pyscf: pip install "hlo-tracer\[chemistry\]"'):
        Molecule(H2)


@pytest.mark.parametrize(
    "text",
    [
        b"2\nlithium hydride\nLi 0 0 0\nH 0 0 1.595\n",
        b"\xef\xbb\xbf2\r\n\r\nLI\t0\t0\t0\r\n\r\nh\t0\t0\t1.595\r\n\r\n",
        b"\n 2\n\n1.595 \xc5; RHF\n\n3 0 0 0\n\n1 0 0 0.1595D+01",
        b"2\nstep 1 2 3\nLi1 0 0 0 0.1 0.2 0.3\nH2 0 0 1.595 # the proton\n",
        b"2\nProperties=species:S:1:pos:R:3:q:R:1\nLi 0 0 0 0.4\nH 0 0 1.595 -0.4\n",
        b'"Li"\t"0"\t"0"\t"0"\n"H","0","0","1.595"\n',
        b"2\rLi 0 0 0\rH 0 0 1.595\r",
        b"Li, 0, 0, 0\nH, 0, 0, 1.595\n",
    ],
)
def test_xyz_files_as_people_save_them(tmp_path, text):
    (path := tmp_path / "lih.XYZ").write_bytes(text)
    assert read_atoms(path) == read_atoms(str(path)) == [("Li", (0, 0, 0)), ("H", (0, 0, 1.595))]


def test_named_columns_are_never_ambiguous(tmp_path):
    """The first column could be an id, and F with a force could be a fluorine atom."""
    columns = "Properties=species:S:1:pos:R:3:move_mask:L:1:forces:R:3"
    (path := tmp_path / "h2.xyz").write_text(f"2\n{columns}\nH 1.0 0.0 0.0 F 0.1 0 0\nH 2.0 0.0 0.0 T -0.1 0 0\n")
    assert read_atoms(path) == [("H", (1, 0, 0)), ("H", (2, 0, 0))]


def test_a_geometry_as_text_or_a_list():
    for geometry in LIH, "\n li 0 0 0\n h 0 0 1.595;\n", [("Li", np.zeros(3)), [1, 0, 0, 1.595]], LIH.split(";"):
        assert read_atoms(geometry) == [("Li", (0, 0, 0)), ("H", (0, 0, 1.595))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no atoms"),
        ("3\nwater\nO 0 0 0\nH 0 0 1\n", "line 1: it announces 3 atoms, but 2 follow"),
        ("1\n\nH 0 0 0\n1\n\nH 0 0 1\n", "line 4: '1' comes after"),
        ("2\n\nH 0 0 0,735\nH 0 0 0\n", "line 3: expected an element and x y z"),
        ("2\n\nH 0 0 0\nH 0 0 nan\n", "line 4: expected"),
        ("2\n\nH 0 0 0\nH 0 0 1+1\n", "line 4: expected"),
        ("2\n\nH 0 0 0\nQ 0 0 1\n", "line 4: 'Q' is not an element"),
        ("2\n\nH 0 0 0\nH 0 0 0\n", "line 4: .* same place as atom 1"),
        ("2\n\nH 1 0 0 0\nH 2 0 0 .735\n", "line 4: 'H 2 0 0 .735' is ambiguous, since 2 may be x or an id"),
        ("H 0 0 0\nH 2 0 0 .735\n", "line 2: .* ambiguous"),
        ("H 0 0 0 0 9 9 9\nH 1 0 0 .735 9 9 9\n", "ambiguous.*an id"),
        ("H 1.0 0 0 0\nH 2.0 0 0 .735\n", "ambiguous.*an id"),
        ("1 3 0 0 0\n2 1 0 0 1.6\n", "ambiguous"),
        ("Li 3.0 0 0 0\nH 1.0 0 0 1.6\n", "ambiguous.*an atomic number"),
        ("Li 6.94 0 0 0\nH 1.008 0 0 1.6\n", "ambiguous.*a mass"),
        ("Li 0 0.0 0.0 0.0\nH 0 0.0 1.0 1.0\n", "ambiguous.*a flag"),
        ("2\nProperties=species:S:1:q:R:1:pos:R:3\nLi .4 0 0 0\nH -.4 0 0 1.6\n", "line 2: the columns are"),
        ("H 0 0 0, H 0 0 .735\n", "line 1: .* two atoms"),
        ("H 0 0 0 bohr\nH 0 0 1.4 bohr\n", "line 1: .* convert them from bohr"),
    ],
)
def test_a_bad_file_names_its_line(tmp_path, text, message):
    (path := tmp_path / "bad.xyz").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_atoms(path)


@pytest.mark.parametrize("basis", ["def2-tzvpp", "lanl2dz", "6-31g(d)", "cc-pcvdz", "minao", "dyall-v2z", "unc-sto-3g"])
def test_a_basis_for_all_electrons_is_taken(basis):
    assert Molecule("Ne 0 0 0", basis, active=(2, 1)).hartree_fock_energy < -126


@pytest.mark.parametrize("basis", ["def2-svp", "def2-mtzvp", "LANL2DZ", "aug-cc-pvdz-pp"])
def test_a_basis_that_needs_a_pseudopotential_is_refused(basis):
    with pytest.raises(ValueError, match="core of Ag to a pseudopotential"):
        Molecule("Ag 0 0 0", basis, spin=1, active=(1, 2))


@pytest.mark.parametrize(
    ("symbol", "basis"),
    [
        ("Cl", "unc-lanl2dz"),
        ("Cl", {"H": "sto-3g", "Cl": "lanl2dz@2s2p"}),
        ("Cl", {"default": "sto-3g", 17: gto.load("lanl2dz", "Cl")}),
        ("Cl", {"h": "sto-3g", "cl": gto.uncontract(gto.load("ccecp-cc-pvdz", "Cl"))}),
        ("F", "unc-gth-dzvp"),
        ("Li", "UNC-ccecp-cc-pvdz"),
        ("I", "unc-def2-svp"),
        ("I", "minao"),
        ("I", "pob-tzvp-rev2"),
    ],
)
def test_a_valence_basis_is_told_by_its_functions(symbol, basis):
    with pytest.raises(ValueError, match=f"core of {symbol} to a pseudopotential"):
        Molecule(f"H 0 0 0; {symbol} 0 0 1.4", basis, active=(2, 2))


def test_a_basis_for_all_electrons_is_told_by_its_functions(tmp_path):
    (path := tmp_path / "def2-gth-pp.nw").write_text("He S\n 1.0 1.0\n")
    assert Molecule("He 0 0 0", str(path)).hartree_fock_energy == pytest.approx(3 - (8 * 2**0.5 - 2) / np.pi**0.5)
    assert not any(
        lacks_core(*pair) for pair in [("I", "sto-3g"), ("Au", "ano-rcc"), ("Na", "3-21g"), ("Li", "sto-3g")]
    )
    with pytest.raises(ValueError, match="no functions for H"):
        Molecule(LIH, {"Li": "sto-3g"})


@pytest.mark.parametrize(("geometry", "spin"), [("H 0 0 0", 1), ("He 0 0 0", 0), (H2, 2)])
def test_with_nothing_to_excite_hartree_fock_is_the_result(geometry, spin):
    molecule = Molecule(geometry, spin=spin)
    result = molecule.vqe()
    assert result.converged and result.energy == pytest.approx(molecule.exact_energy, abs=1e-10)
    with pytest.raises(ValueError, match="no electron can be excited"):
        molecule.zero_angles()


@pytest.mark.filterwarnings("error:Hartree")
def test_a_stretched_bond_does_not_end_on_the_ions():
    field = scf.RHF(gto.M(atom="Li 0 0 0; H 0 0 8", verbose=0))
    covalent = field.newton().run(scf.RHF(gto.M(atom="Li 0 0 0; H 0 0 5", verbose=0)).run().make_rdm1()).e_tot
    # There are two minima close together. From its own start, PySCF ends at -7.36.
    for nudge in np.arange(8) * 1e-9:  # enough to send the iteration elsewhere
        energy = Molecule(f"Li 0 0 0; H 0 0 {8 + nudge}").hartree_fock_energy
        assert covalent - 1e-3 < energy < covalent + 1e-7 < -7.55


def test_a_lower_solution_that_breaks_the_symmetry_is_told_and_can_be_had():
    with pytest.warns(RuntimeWarning, match="break_symmetry=True"):
        assert Molecule("N 0 0 0; N 0 0 2").hartree_fock_energy == pytest.approx(-106.871504)
    assert Molecule("N 0 0 0; N 0 0 2", break_symmetry=True).hartree_fock_energy == pytest.approx(-107.067295)
    assert Molecule("N 0 0 0", spin=1).determinants == 50  # where PySCF's test of stability fails
