import numpy as np
import pytest
from qiskit import quantum_info as qi

import blocks
import tracer
from blocks import (
    Ry,
    X,
    Z,
    apply,
    chain,
    control,
    density_matrix,
    expect,
    mat,
    pauli_sum,
    put,
    superoperator,
    zero_state,
)
from tests import circuits
from tests.oracles import assert_same, finite_differences, sample


def mixture(*pairs):
    return [np.sqrt(p) * qi.Pauli(word).to_matrix() for p, word in pairs]


def depolarising(p, n):
    return [np.sqrt(p / 4**n + (1 - p) * (i == 0)) * word.to_matrix() for i, word in enumerate(qi.pauli_basis(n))]


def damping(p, excited=0):
    down = [np.diag([1, np.sqrt(1 - p)]), np.array([[0, np.sqrt(p)], [0, 0]])]
    return [np.sqrt(1 - excited) * k for k in down] + [np.sqrt(excited) * k[::-1, ::-1] for k in down]


RANDOM = [qi.Kraus(qi.random_quantum_channel(2**n, rank=3, seed=n)).data for n in (1, 2, 3)]
UNITARY = qi.random_unitary(4, 0).data
# Each channel from a probability, and its Kraus operators.
CHANNELS = [
    (blocks.bit_flip, lambda p: mixture((1 - p, "I"), (p, "X"))),
    (blocks.phase_flip, lambda p: mixture((1 - p, "I"), (p, "Z"))),
    (lambda p: blocks.pauli_error(p, 0.1, 0.2), lambda p: mixture((0.7 - p, "I"), (p, "X"), (0.1, "Y"), (0.2, "Z"))),
    *((lambda p, n=n: blocks.depolarising(p, n), lambda p, n=n: depolarising(p, n)) for n in (1, 2, 3)),
    (blocks.amplitude_damping, damping),
    (lambda p: blocks.amplitude_damping(p, 0.2), lambda p: damping(p, 0.2)),
    (blocks.phase_damping, lambda p: [np.diag([1, np.sqrt(1 - p)]), np.diag([0, np.sqrt(p)])]),
    (lambda p: blocks.thermal_relaxation(2, 4, p, 0.1), lambda p: damping(1 - np.exp(-p / 2), 0.1)),
    (lambda p: blocks.reset(), lambda p: damping(1)),
    (lambda p: blocks.reset(p, 0.1), lambda p: [np.sqrt(0.9 - p) * np.eye(2), *(np.sqrt(p + 0.1) * k for k in damping(1, 0.1 / (p + 0.1)))]),
    *((lambda p, k=k: blocks.kraus(k), lambda p, k=k: k) for k in RANDOM),
    (lambda p: blocks.kraus([[[1, 0], [0, np.sqrt(1 - p)]], np.sqrt(p) * blocks.Pu]), damping),
    (lambda p: blocks.mixed_unitary([p, 1 - p], [UNITARY, blocks.CZ]), lambda p: [p**0.5 * UNITARY, (1 - p) ** 0.5 * np.diag([1, 1, 1, -1])]),
    (lambda p: blocks.mixed_unitary([p, 1 - p], [blocks.pauli(3, "XYZ"), blocks.pauli(3, "")]), lambda p: mixture((p, "ZYX"), (1 - p, "III"))),
]  # fmt: skip


@pytest.mark.parametrize("number", range(len(CHANNELS)))
def test_each_channel_equals_its_kraus_operators(number):
    channel, operators = CHANNELS[number]
    assert_same(superoperator(channel(0.3)), sum(np.kron(k, k.conj()) for k in operators(0.3)).astype(complex))


@pytest.mark.parametrize("seed", range(6))
def test_a_noisy_vqe_equals_qiskit_and_differentiates(seed):
    n, terms, rng = 3, circuits.random_terms(seed, 3, 6), np.random.default_rng(seed)
    noise = [(*pair, rng.permutation(n)[: pair[0](0.1).nqubits].tolist()) for pair in CHANNELS[seed::6]]

    def cost(x):
        layers = [
            chain(circuits.random_circuit(seed + i, n, 5, x, "named"), put(n, qubits, channel(x[0])))
            for i, (channel, _, qubits) in enumerate(noise)
        ]
        state = apply(zero_state(n), chain(layers))
        return expect(pauli_sum(n, terms), state), mat(state)

    def qiskit_state(x):
        rho = qi.DensityMatrix.from_label("0" * n)
        for i, (_, operators, qubits) in enumerate(noise):
            rho = rho.evolve(qi.Operator(circuits.qiskit_matrix(seed + i, n, 5, x, "named")))
            rho = rho.evolve(qi.Kraus(operators(x[0])), qubits)
        return rho

    x, expected = (
        np.array([0.3, -0.8]),
        lambda x: qiskit_state(x).expectation_value(circuits.qiskit_operator(n, terms)).real,
    )
    (energy, matrix), gradient = tracer.jit(tracer.value_and_grad(cost, has_aux=True), fuse=seed != 5)(x)
    assert_same([matrix, cost(x)[1], energy], [qiskit_state(x).data, qiskit_state(x).data, expected(x)])
    np.testing.assert_allclose(gradient, finite_differences(expected, x), atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_any_block_acts_on_a_density_matrix(seed):
    case, rho = (
        (seed, 1 + seed % 4, 15, sample(2), "any"),
        qi.random_density_matrix(2 ** (1 + seed % 4), seed=seed).data,
    )
    circuit, matrix = circuits.random_circuit(*case), circuits.qiskit_matrix(*case)
    np.testing.assert_allclose(mat(apply(density_matrix(rho), circuit)), matrix @ rho @ matrix.conj().T, atol=1e-11)
    assert expect(circuit, density_matrix(rho)) == pytest.approx(np.trace(matrix @ rho))


def test_thermal_relaxation_has_yaos_superoperator():
    diagonal = np.diag(superoperator(blocks.thermal_relaxation(100, 200, 1)))
    assert diagonal == pytest.approx([1, 0.99501248, 0.99501248, 0.99004983], abs=1e-8)


def test_the_derivative_in_a_rate_holds_at_zero_and_single_precision_stays():
    def cost(p):
        return expect(Z, apply(zero_state(1, np.complex64), chain(Ry(1.0), blocks.bit_flip(p), blocks.depolarising(p))))

    value, slope = tracer.value_and_grad(cost)(0.0)
    assert value.dtype == np.float32 and slope == pytest.approx(-3 * np.cos(1), rel=1e-6)


def test_code_does_not_grow_with_the_noise():
    def cost(x):
        layer = lambda t: chain(blocks.repeat(4, chain(Ry(t), blocks.amplitude_damping(x[0]))), control(4, 0, 2, X))  # noqa: E731
        return expect(blocks.heisenberg(4), apply(zero_state(4), chain(map(layer, x))))

    short, long = (tracer.code_hlo(tracer.grad(cost), sample(depth)).op_counts().total() for depth in (8, 32))
    assert long < 1.3 * short


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: blocks.bit_flip(1.5), "from 0 to 1"),
        (lambda: blocks.pauli_error(0.5, 0.5, 0.5), "sum of the probabilities"),
        (lambda: blocks.thermal_relaxation(1, 3, 1), "at most twice T1"),
        (lambda: blocks.kraus([np.eye(2), np.eye(2)]), "preserve the trace"),
        (lambda: blocks.kraus([np.eye(2), np.eye(4)]), "one size"),
        (lambda: blocks.mixed_unitary([0.5, 0.6], [X, Z]), "add up to 1"),
        (lambda: blocks.mixed_unitary([1], [blocks.P0]), "must be unitary"),
        (lambda: apply(zero_state(2), control(2, 0, 1, blocks.reset())), "quantum control"),
        (lambda: apply(zero_state(1), X + blocks.reset()), "has no matrix"),
        (lambda: mat(blocks.reset()), "has no matrix"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


def test_resetting_untouched_qubits_leaves_the_state_pure():
    start = chain(put(2, 0, chain(blocks.reset(), Ry(1.0))), put(2, 1, blocks.reset()))
    assert_same(blocks.statevec(apply(zero_state(2), start)), mat(put(2, 0, Ry(1.0)))[:, 0])
    for state, circuit in ((zero_state(1), chain(X, blocks.reset())), (blocks.product_state(1, 1), blocks.reset())):
        assert_same(mat(apply(state, circuit)), mat(blocks.P0))
