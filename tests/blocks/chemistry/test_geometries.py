"""A molecule at a new geometry runs on the programs of the one before."""

import numpy as np
import pytest

import blocks
import tracer

pytest.importorskip("pyscf")


def chain_of_four(length):
    return blocks.Molecule("; ".join(f"H 0 0 {length * place}" for place in (0, 1, 2.1, 3.1)))


@pytest.mark.parametrize("solve", [blocks.Molecule.vqe, blocks.Molecule.adapt_vqe])
def test_a_new_geometry_compiles_nothing(solve):
    counts = []
    for molecule in map(chain_of_four, (0.8, 0.9, 1.0)):
        assert 0 < solve(molecule).energy - molecule.exact_energy < 2e-4
        counts.append(tracer.compile_count())
    assert len(set(counts)) == 1


def test_other_excitations_in_another_order_compile_nothing():
    molecule, rng, counts = chain_of_four(1.0), np.random.default_rng(0), []
    hamiltonian = blocks.mat(molecule.hamiltonian)
    for count in (26, 12, 19):
        pairs, x = [molecule.excitations[i] for i in rng.permutation(26)[:count]], rng.normal(size=count)

        def cost(x, pairs=pairs):
            gates = (blocks.excitation(8, *pair, x[i]) for i, pair in enumerate(pairs))
            state = blocks.apply(blocks.zero_state(8), blocks.chain(molecule.hartree_fock, *gates))
            return blocks.expect(molecule.hamiltonian, state)

        energy, _ = tracer.jit(tracer.value_and_grad(cost))(x)
        counts.append(tracer.compile_count())
        vector = np.eye(256)[0b1111]
        for (emptied, filled), angle in zip(pairs, x):
            # With K = T − T†, K³ = −K, so exp(θK / 2) is a quadratic in K.
            product = np.linalg.multi_dot([*(lowering(q).T for q in filled), *map(lowering, emptied[::-1])])
            image = (product - product.T) @ vector
            vector = vector + np.sin(angle / 2) * image + (1 - np.cos(angle / 2)) * (product - product.T) @ image
        assert energy == pytest.approx((vector @ hamiltonian @ vector).real, abs=1e-11)
    assert len(set(counts)) == 1


def lowering(qubit):
    """The Jordan–Wigner matrix that empties a spin orbital."""
    states = np.arange(256)
    return np.eye(256, k=1 << qubit) * (states >> qubit & 1) * (-1.0) ** np.bitwise_count(states % (1 << qubit))
