"""Seeded random circuits over every linear block."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse.linalg

import tracer
from blocks import (
    P0,
    H,
    Ry,
    X,
    Z,
    apply,
    chain,
    control,
    dispatch,
    expect,
    from_vector,
    gate,
    heisenberg,
    kron,
    mat,
    matblock,
    pauli,
    pauli_sum,
    put,
    random_state,
    repeat,
    statevec,
    time_evolve,
    zero_state,
)
from tests import circuits
from tests.oracles import assert_same, finite_differences, sample


def assert_close(actual, expected, tolerance=1e-11):
    np.testing.assert_allclose(actual, expected, atol=tolerance * max(1, np.abs(expected).max()), rtol=0)


@pytest.mark.parametrize("seed", range(30))
def test_apply_equals_mat_times_the_state_and_qiskit(seed):
    case = seed, 1 + seed % 6, 25, sample(3, seed=seed), "any"
    circuit, expected, start = (
        circuits.random_circuit(*case),
        circuits.qiskit_matrix(*case),
        random_state(case[1], seed),
    )
    assert_close(mat(circuit), expected)
    assert_close(mat(circuit.adjoint()), expected.conj().T)
    assert_close(mat(circuit.conjugate()), expected.conj())
    assert_close(statevec(apply(start, circuit)), expected @ statevec(start))


@pytest.mark.parametrize("seed", range(12))
def test_compiled_amplitudes_and_gradients(seed):
    nqubits, x, kinds = 2 + seed % 5, sample(3, seed=seed), ["any", "unitary"][seed % 2]
    terms = circuits.random_terms(seed, nqubits, 6)
    operator = circuits.qiskit_operator(nqubits, terms).to_matrix()

    def cost(x):
        state = apply(zero_state(nqubits), circuits.random_circuit(seed, nqubits, 16, x, kinds))
        return expect(pauli_sum(nqubits, terms), state), statevec(state)

    def expected(x):
        vector = circuits.qiskit_matrix(seed, nqubits, 16, x, kinds)[:, 0]
        return np.vdot(vector, operator @ vector).real

    (energy, vector), gradient = tracer.jit(tracer.value_and_grad(cost, has_aux=True), fuse=seed < 9)(x)
    assert_close(vector, circuits.qiskit_matrix(seed, nqubits, 16, x, kinds)[:, 0])
    assert_close(energy, expected(x))
    assert_close(gradient, finite_differences(expected, x), 1e-8)


def one_of_each(x, dtype=complex):
    """Every way that a block is lowered."""
    import blocks as b

    hamiltonian = x[1] * pauli(4, "XYZX") + heisenberg(4)
    parts = [
        repeat(4, b.U3(x[0], x[1], 0.2)), put(4, (3, 1), b.fSim(x[1], x[0])), b.double_excitation(x[0]),
        control(4, 0, 2, circuits.squeeze(x[1])), time_evolve(hamiltonian, x[0]), b.reflect(sample(16), x[1]),
        b.when(x[0] > 0, put(4, 1, H)), x[0] * pauli(4, "YX") + 1,
    ]  # fmt: skip
    return expect(heisenberg(4, field=0.3), apply(zero_state(4, dtype), chain(parts)))


def test_hessians_and_forward_mode():
    x, gradient = np.array([0.4, -0.7]), lambda x: finite_differences(one_of_each, x, 1e-3)
    assert_close(tracer.hessian(one_of_each)(x), finite_differences(gradient, x, 1e-3), 1e-6)
    assert_close(tracer.jvp(one_of_each, (x,), (x,))[1], gradient(x) @ x, 1e-8)


def test_batches_in_single_precision():
    batch = np.array([[0.4, -0.7], [-3.0, 0.0], [0.0, 2.0]])
    energies, gradients = tracer.vmap(tracer.value_and_grad(lambda x: one_of_each(x, np.complex64)))(batch)
    assert energies.dtype == np.float32
    assert_close(energies, [one_of_each(x) for x in batch], 1e-5)
    assert_close(gradients[:2], [finite_differences(one_of_each, x) for x in batch[:2]], 1e-4)


def test_a_long_circuit_has_a_fused_matrix():
    case = 1, 4, 30
    assert_close(
        tracer.jit(lambda x: mat(circuits.random_circuit(*case, x, "named")))(sample(3)),
        circuits.qiskit_matrix(*case, sample(3), "named"),
    )


@pytest.mark.parametrize("time", [0.0, 1e-9, 0.3, -40.0, -2j, 1 - 0.5j])
def test_time_evolution_equals_scipys(time):
    terms, start = circuits.random_terms(0, 9, 20), random_state(9, 0)
    matrix = circuits.qiskit_operator(9, terms).to_matrix(sparse=True)
    expected = scipy.sparse.linalg.expm_multiply(-1j * time * matrix, statevec(start))
    assert_close(statevec(apply(start, time_evolve(pauli_sum(9, terms), time))), expected)


@pytest.mark.parametrize("scale", [9, -0.9j])
def test_gradients_of_long_evolutions(scale):
    def cost(x):
        hamiltonian = heisenberg(5, coupling=(1, x[1], 0.5), field=x[2])
        state = apply(
            zero_state(5), chain(kron(Ry(x[3] * q) for q in range(5)), time_evolve(hamiltonian, scale * x[0]))
        )
        return expect(pauli(5, "XZ"), state) / expect(pauli(5, ""), state)

    x = np.array([1.1, 0.7, 0.0, 0.6])
    assert_close(tracer.grad(cost)(x), finite_differences(cost, x, 2e-5), 1e-7)


def test_evolution_under_a_hamiltonian_that_is_not_hermitian_or_not_a_pauli_sum():
    matrix = sample((32, 32), complex) / 8

    def state(x):
        hamiltonian = matblock(matrix) + control(5, 0, 3, matblock([[x[0], 1], [1, -x[0]]])) + put(5, 1, Ry(x[1]))
        return statevec(apply(zero_state(5), time_evolve(hamiltonian, 0.7))), mat(hamiltonian)

    vector, dense = state(sample(2))
    assert_close(vector, scipy.linalg.expm(-0.7j * dense)[:, 0])
    cost = lambda x: state(x)[0][9].imag  # noqa: E731
    assert_close(tracer.grad(cost)(sample(2)), finite_differences(cost, sample(2)), 1e-8)


def test_evolution_needs_no_matrix():
    module = tracer.code_hlo(
        lambda t: expect(
            pauli(20, "Z"), apply(zero_state(20), time_evolve(heisenberg(20, field=1.0) + put(20, 0, X), t))
        ),
        0.1,
    )
    assert len(str(module)) < 1 << 18
    assert module.executable.compiled.memory_analysis().temp_size_in_bytes < 10 * (16 << 20)


STRENGTH = 1.0


@gate
def tuned(angle):
    return np.array(
        [[np.cos(STRENGTH * angle), -np.sin(STRENGTH * angle)], [np.sin(STRENGTH * angle), np.cos(STRENGTH * angle)]]
    )


TEMPLATE = chain(chain(repeat(3, tuned(0.0)), control(3, 0, 1, X)) for _ in range(20))


def templated_cost(x):
    return expect(pauli(3, "ZZ"), apply(zero_state(3), dispatch(TEMPLATE, x)))


def test_a_users_gate_is_outlined_fused_and_never_stale(monkeypatch):
    x = sample(60)
    assert tracer.code_hlo(templated_cost, x, fuse=False, inline="never").function_names() == [
        "tuned_float64_complex128",
        "main",
    ]
    assert tracer.code_hlo(templated_cost, x).op_counts().total() < 200
    compiled = tracer.jit(templated_cost)
    assert compiled(x) == pytest.approx(templated_cost(x))
    monkeypatch.setitem(globals(), "STRENGTH", 0.5)
    assert compiled(x) == pytest.approx(templated_cost(x))


def test_a_gate_that_is_unitary_only_for_some_angles_is_not_undone():
    clipped = gate(lambda a: [[np.minimum(abs(a), 1) ** 0 * np.where(a > 2, 0.5, 1), 0], [0, np.exp(1j * a)]])
    cost = lambda x: expect(X + Z, apply(zero_state(1), chain(Ry(x[0]), clipped(x[1]), Ry(x[0]))))  # noqa: E731
    assert_close(tracer.grad(cost)(np.array([0.3, 3.0])), finite_differences(cost, np.array([0.3, 3.0])), 1e-8)


def test_one_projector_does_not_make_a_deep_circuit_store_its_states():
    def cost(x):
        layers = [chain(repeat(20, Ry(angle)), *(control(20, q, q + 1, X) for q in range(19))) for angle in x]
        return expect(pauli(20, "Z"), apply(zero_state(20), chain(*layers[:4], put(20, 3, P0), *layers[4:])))

    module = tracer.code_hlo(tracer.grad(cost), sample(8))
    assert module.executable.compiled.memory_analysis().temp_size_in_bytes < 10 * (16 << 20)


def test_gradients_reach_the_start_vector():
    def cost(vector):
        return expect(
            pauli(3, "XY"), apply(from_vector(vector, normalize=True), circuits.random_circuit(0, 3, 9, [0.3]))
        )

    assert_close(tracer.grad(cost)(sample(8, complex)), finite_differences(cost, sample(8, complex)), 1e-8)
    assert_same(statevec(from_vector([1, 0])), np.array([1 + 0j, 0]))
