import numpy as np
import openfermion
import pytest
import scipy.linalg
from qiskit.circuit.library import qaoa_ansatz
from qiskit.quantum_info import Statevector

import blocks
import tracer
from blocks import Z, apply, expect, from_vector, mat, probs, put, random_state, statevec, zero_state
from tests import circuits
from tests.oracles import assert_same, finite_differences, sample

EDGES = [(0, 1, 0.5), (1, 3, -1.0), (2, 0, 2.0)]


def test_variational_circuit_has_yaos_parameters():
    assert len(blocks.parameters(blocks.variational_circuit(5, 5))) == 80
    assert blocks.gatecount(blocks.variational_circuit(5, 5)) == {"Rx": 30, "Rz": 50, "CNOT": 25}
    assert_same(
        mat(blocks.variational_circuit(1, 1, [1, 2, 3, 4])), mat(blocks.chain(blocks.Rx(1), blocks.Rz(5), blocks.Rx(4)))
    )


def test_models_on_a_graph():
    bonds = [(w * j, word, [a, b]) for a, b, w in EDGES for j, word in zip((1, 2, 3), ("XX", "YY", "ZZ"))]
    dense = lambda terms: circuits.qiskit_operator(4, terms).to_matrix()  # noqa: E731
    assert_same(mat(blocks.heisenberg(4, EDGES, (1, 2, 3), [0, 0, 0, 1])), dense([*bonds, (1, "Z", [3])]))
    line = [*((-1, "ZZ", [q, q + 1]) for q in range(3)), *((0.5, "X", [q]) for q in range(4))]
    assert_same(mat(blocks.ising(4, coupling=-1, field=0.5, periodic=False)), dense(line))
    cuts = [-sum(w for a, b, w in EDGES if (i >> a ^ i >> b) & 1) for i in range(16)]
    assert_same(mat(blocks.maxcut(4, EDGES)), np.diag(cuts).astype(complex))


def test_qaoa_equals_qiskits():
    terms, x = [(w, "ZZ", [a, b]) for a, b, w in EDGES], sample(4)
    expected = Statevector(qaoa_ansatz(circuits.qiskit_operator(4, terms), 2).assign_parameters(x))
    state = lambda x: statevec(apply(zero_state(4), blocks.qaoa(blocks.ising(4, EDGES), x[2:], x[:2])))  # noqa: E731
    assert_same(tracer.jit(state)(x), expected.data)


def test_uccsd_equals_openfermions_exponentials():
    n, moves = 6, blocks.uccsd_excitations(6, 2)
    x, expected = sample(len(moves)), np.eye(2**n)[0b110000]  # there, qubit 0 is the high bit
    for (emptied, filled), angle in zip(moves, x):
        term = openfermion.FermionOperator([*((q, 1) for q in filled), *((q, 0) for q in emptied[::-1])])
        matrix = openfermion.get_sparse_operator(term, n).toarray()
        expected = scipy.linalg.expm(angle / 2 * (matrix - matrix.T)) @ expected
    state = lambda x: apply(zero_state(n), blocks.uccsd(n, 2, x))  # noqa: E731
    assert len(moves) == 8 and len(blocks.uccsd_excitations(12, 4)) == 92
    assert_same(tracer.jit(lambda x: statevec(state(x)))(x), expected.reshape([2] * n).T.ravel())
    cost = lambda x: expect(blocks.heisenberg(n), state(x))  # noqa: E731
    np.testing.assert_allclose(tracer.grad(cost)(x), finite_differences(cost, x), atol=1e-8)


def test_excitation_gates_run_in_a_sector():
    def cost(n):
        def gates(x):
            return [
                put(n, (0, 1, 4, n - 1), blocks.double_excitation(x[0])),
                put(n, (4, 2), blocks.single_excitation(x[1])),
                blocks.control(n, 2, 0, blocks.Ry(x[0])),
            ]

        return lambda x: expect(
            put(n, 2, Z) + put(n, 0, blocks.X), apply(blocks.product_state(n, 3), blocks.chain(gates(x)))
        )

    np.testing.assert_allclose(tracer.grad(cost(50))(sample(2)), finite_differences(cost(6), sample(2)), atol=1e-9)


def test_qft_is_the_inverse_discrete_fourier_transform():
    state = random_state(7, 0)
    assert_same(
        tracer.jit(lambda s: statevec(apply(s, blocks.qft(7))))(state), np.fft.ifft(statevec(state), norm="ortho")
    )


@pytest.mark.parametrize(
    "unitary",
    [
        blocks.shift(5 * np.pi / 8),
        blocks.matblock(np.diag([1, np.exp(5j * np.pi / 8)])),
        blocks.time_evolve(Z, 5 * np.pi / 8),
        blocks.S @ blocks.shift(np.pi / 8),
    ],
)
def test_phase_estimation(unitary):
    assert probs(apply(blocks.product_state(5, 16), blocks.phase_estimation(unitary, 4)), range(4))[5] == pytest.approx(
        1
    )


def test_hadamard_and_swap_tests():
    u, v, unitary = statevec(random_state(2, 0)), statevec(random_state(2, 1)), circuits.random_circuit(0, 2, 5, [0.3])
    start = from_vector(np.kron(u, [1, 0]))
    real, imaginary = (expect(put(3, 0, Z), apply(start, blocks.hadamard_test(unitary, t))) for t in (0, -np.pi / 2))
    assert real + 1j * imaginary == pytest.approx(np.vdot(u, mat(unitary) @ u))
    final = apply(from_vector(np.kron(v, statevec(start))), blocks.swap_test(2))
    assert expect(put(5, 0, Z), final) == pytest.approx(abs(np.vdot(u, v)) ** 2)
