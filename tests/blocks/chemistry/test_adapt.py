"""ADAPT-VQE against dense matrices and FCI."""

import dataclasses

import numpy as np
import pytest
import scipy.linalg

import tracer
from blocks import CNOT, H, apply, expect, ising, mat, pauli, repeat, zero_state
from blocks.chemistry import Molecule
from blocks.methods.target import CPU, targeting
from blocks.variational import adapt_vqe

PLUS = repeat(3, H)
POOL = [pauli(3, word, (a, b)) for a in range(3) for b in range(3) if a != b for word in ("YZ", "YX")]


def test_lih_grows_to_chemical_accuracy_in_one_compilation():
    molecule, before = Molecule("Li 0 0 0; H 0 0 1.595"), tracer.compile_count()
    result = molecule.adapt_vqe()
    assert tracer.compile_count() == before + 1
    assert result.converged and 0 < result.energy + 7.882401932290217 < 1e-4
    assert 10 < result.steps == len(result.chosen) < len(molecule.excitations) / 2
    assert result.history[0] == pytest.approx(-7.862023860127116) and (np.diff(result.history) < 0).all()
    state = apply(zero_state(12), result.ansatz(result.parameters))
    assert expect(molecule.hamiltonian, state) == pytest.approx(result.energy, abs=1e-10)


def test_each_round_takes_the_steepest_generator_and_minimises():
    """With complex amplitudes, generators of several moves or uneven rates, and tables that fill up."""
    hamiltonian = ising(3, coupling=0.7, field=[0.3, -0.5, 0.9]) + 0.4 * pauli(3, "XYZ") + 0.8 * pauli(3, "YII")
    sums = pauli(3, "ZZI") + 0.3 * pauli(3, "IZZ"), pauli(3, "YII") - 2 * pauli(3, "IYI") + pauli(3, "IIZ")
    pool, rounds = [*sums, 2 * pauli(3, "XYI") + 0.7 * pauli(3, "YXI"), *POOL], []
    with targeting(dataclasses.replace(CPU, fewest_pool_turns=4)):
        result = adapt_vqe(hamiltonian, pool, PLUS, maxiter=6, callback=rounds.append)
    assert result.status == "maxiter" and len(rounds) == 6 and {0, 1, 2} & set(result.chosen)
    h, generators = mat(hamiltonian), list(map(mat, pool))

    def state(chosen, x):
        vector = np.full(8, 8**-0.5)
        for place, angle in zip(chosen, x):
            vector = scipy.linalg.expm(-1j * angle * generators[place]) @ vector
        return vector

    def energy(chosen, x):
        return np.vdot(state(chosen, x), h @ state(chosen, x)).real

    vector = state((), ())
    for done in rounds:
        slopes = np.abs([np.vdot(vector, (g @ h - h @ g) @ vector) for g in generators])
        assert slopes[done.chosen[-1]] == pytest.approx(slopes.max())
        assert done.energy == pytest.approx(energy(done.chosen, done.parameters), abs=1e-12)
        steps = 1e-3 * np.vstack([np.eye(done.steps), -np.eye(done.steps)])
        assert min(energy(done.chosen, done.parameters + step) for step in steps) > done.energy - 1e-7
        vector = state(done.chosen, done.parameters)


def test_a_spin_model_reaches_its_ground_state_and_ctrl_c_keeps_a_round():
    hamiltonian = ising(3, field=-1.0, periodic=False)
    result = adapt_vqe(hamiltonian, POOL, PLUS, tol=1e-5)
    assert result.converged and result.energy == pytest.approx(np.linalg.eigvalsh(mat(hamiltonian))[0], abs=1e-8)

    def interrupt(_):
        raise KeyboardInterrupt

    stopped = adapt_vqe(hamiltonian, POOL, PLUS, callback=interrupt)
    assert (stopped.status, stopped.chosen) == ("interrupted", result.chosen[:1])


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (pauli(3, "X") + pauli(3, "Z"), "generator 1 do not commute"),
        (1j * pauli(3, "X"), "generator 1 must be a sum of Pauli words with real weights"),
        (CNOT, "acts on 3 qubits, but generator 1 on 2"),
    ],
)
def test_a_bad_generator_is_named(generator, message):
    with pytest.raises(ValueError, match=message):
        adapt_vqe(ising(3), [POOL[0], generator])


def test_a_hamiltonian_of_zero():
    assert adapt_vqe(pauli(1, "Z") - pauli(1, "Z"), [pauli(1, "Y")]).energy == 0
