import numpy as np
import pytest
import scipy.stats
from qiskit import quantum_info as qi

import tracer
from blocks import (
    CNOT,
    H,
    Rx,
    Ry,
    X,
    Z,
    apply,
    bit_flip,
    chain,
    control,
    density_matrix,
    depolarising,
    entropy,
    expect,
    fidelity,
    from_vector,
    ghz_state,
    kron,
    mat,
    matblock,
    measure,
    measurement,
    partial_trace,
    pauli,
    pauli_sum,
    probs,
    product_state,
    put,
    random_state,
    repeat,
    sample,
    stack_states,
    statevec,
    tracedist,
    uniform_state,
    when,
    zero_state,
)
from tests import circuits, oracles
from tests.oracles import assert_same, finite_differences


def test_the_standard_states():
    for bits in (6, "110", [0, 1, 1], np.array([0, 1, 1])):
        assert_same(statevec(product_state(3, bits)), qi.Statevector.from_label("110").data)
    assert_same(tracer.vmap(lambda index: statevec(product_state(2, index)))(np.arange(4)), np.eye(4, dtype=complex))
    assert_same(statevec(uniform_state(3, np.complex64)), qi.Statevector.from_label("+++").data.astype(np.complex64))
    assert_same(statevec(ghz_state(2)), np.array([1, 0, 0, 1 + 0j]) / 2**0.5)


def test_random_states_are_seeded_and_follow_the_haar_measure():
    assert_same(tracer.jit(lambda seed: statevec(random_state(3, seed)))(np.int64(7)), statevec(random_state(3, 7)))
    assert fidelity(random_state(6), random_state(6)) < 0.9
    assert scipy.stats.kstest(probs(random_state(2, 0, batch=2000))[:, 0], scipy.stats.beta(1, 3).cdf).pvalue > 0.01


def test_values_from_yao():
    assert fidelity(uniform_state(3), zero_state(3)) == pytest.approx(0.353553390593, abs=1e-12)
    assert tracedist(uniform_state(3), zero_state(3)) == pytest.approx(0.935414346693, abs=1e-12)
    assert entropy(ghz_state(3), [0, 1]) == pytest.approx(np.log(2))
    assert entropy(partial_trace(ghz_state(3), 2)) == pytest.approx(np.log(2))


@pytest.mark.parametrize("compiled", [False, True])
def test_quantum_information_equals_qiskits(compiled):
    def quantities(u, v):
        u, v = from_vector(u), from_vector(v)
        rho, sigma = partial_trace(u, [3, 1]), partial_trace(density_matrix(v), [0, 4])
        pure = product_state(3, 5)
        return (
            mat(rho),
            mat(sigma),
            probs(u, [4, 0]),
            probs(rho, [2, 1]),
            entropy(rho),
            entropy(u, [0, 1, 4]),
            entropy(sigma, 1),
            fidelity(u, v),
            fidelity(rho, sigma),
            fidelity(rho, pure),
            tracedist(rho, sigma),
            tracedist(pure, rho),
            tracedist(u, u),
        )

    u, v = qi.random_statevector(32, 0), qi.random_statevector(32, 1)
    rho, sigma, pure = qi.partial_trace(u, [1, 3]), qi.partial_trace(v, [0, 4]), qi.DensityMatrix.from_label("101")
    expected = (
        rho.data,
        sigma.data,
        u.probabilities([4, 0]),
        rho.probabilities([2, 1]),
        qi.entropy(rho, np.e),
        qi.entropy(qi.partial_trace(u, [2, 3]), np.e),
        qi.entropy(qi.partial_trace(sigma, [0, 2]), np.e),
        *(qi.state_fidelity(*pair) ** 0.5 for pair in ((u, v), (rho, sigma), (rho, qi.Statevector.from_label("101")))),
        *(np.linalg.norm((a - b).data, "nuc") / 2 for a, b in ((rho, sigma), (pure, rho))),
        0,
    )
    for found, wanted in zip(
        (tracer.jit(quantities) if compiled else quantities)(u.data, v.data), expected, strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=1e-7 if np.ndim(found) == 0 else 1e-13)


def test_quantum_information_differentiates_where_eigenvalues_repeat():
    def cost(x):
        state = apply(zero_state(3), chain(kron(Ry(x[0]), Rx(x[1]), H), control(3, 0, 1, X)))
        rho, sigma = (apply(s, depolarising(0.2, 3)) for s in (state, ghz_state(3)))
        return (
            fidelity(rho, sigma)
            + entropy(state, 0)
            + tracedist(state, ghz_state(3))
            + fidelity(density_matrix(state), sigma)
        )

    x = np.array([0.4, 1.0])
    np.testing.assert_allclose(tracer.grad(cost)(x), finite_differences(cost, x), atol=1e-7)
    assert tracer.jvp(cost, (x,), (x,))[1] == pytest.approx(finite_differences(cost, x) @ x, abs=1e-6)


def test_samples_follow_the_probabilities():
    state = apply(random_state(4, 1), put(4, 2, matblock(np.diag([0, 3]))))
    drawn, weights = sample(state, 50_000, seed=3), probs(state) / probs(state).sum()
    counts = np.bincount(drawn, minlength=16)
    assert not counts[weights == 0].any()
    assert scipy.stats.chisquare(counts[weights > 0], 50_000 * weights[weights > 0]).pvalue > 0.01
    assert_same(tracer.jit(lambda state, seed: sample(state, 50_000, seed))(state, np.uint32(3)), drawn)
    assert (sample(state, 100, seed=4) != drawn[:100]).any()
    assert set(sample(density_matrix(product_state(3, "100")), 9, qubits=[2, 0])) == {1}


@pytest.mark.parametrize("prepare", [lambda state: state, density_matrix])
def test_measurement_collapses(prepare):
    start, seen = random_state(3, 0), set()
    compiled = tracer.jit(lambda state, seed: measure(state, [2, 0], seed))
    for seed in np.arange(30):
        outcome, state = compiled(prepare(start), seed)
        kept = statevec(start) * ((np.arange(8) >> 2) + 2 * (np.arange(8) & 1) == outcome)
        assert_same(mat(density_matrix(state)), np.outer(kept, kept.conj()) / np.vdot(kept, kept))
        assert measure(prepare(start), [2, 0], seed)[0] == outcome
        seen.add(int(outcome))
    assert seen == {0, 1, 2, 3}


def teleported(angle, seed, noise=()):
    circuit = chain(
        put(3, 0, Ry(angle)),
        put(3, 1, H),
        control(3, 1, 2, X),
        control(3, 0, 1, X),
        put(3, 0, H),
        put(3, 0, measurement("z")),
        put(3, 1, measurement("x")),
        when("x", put(3, 2, X)),
        put(3, 2, when("z", chain(Z, *noise))),
    )
    state = apply(zero_state(3), circuit, seed)
    return expect(put(3, 2, Z), state), state.outcomes


def test_teleportation_by_classical_control():
    seeds = np.arange(24)
    (values, outcomes), gradients = tracer.vmap(tracer.value_and_grad(teleported, has_aux=True), (None, 0))(0.7, seeds)
    assert_same([values, gradients], [np.full(24, np.cos(0.7)), np.full(24, -np.sin(0.7))])
    assert len(set(zip(outcomes["z"], outcomes["x"]))) == 4
    assert [teleported(0.7, seed)[1]["x"] for seed in seeds] == outcomes["x"].tolist()
    values, outcomes = tracer.vmap(lambda seed: teleported(0.7, seed, [bit_flip(0.25)]))(seeds)
    assert_same(values, np.cos(0.7) * np.where(outcomes["z"], 0.5, 1))


@pytest.mark.parametrize("prepare", [lambda state: state, density_matrix])
def test_several_observables_and_their_gradients(prepare):
    sums = [circuits.random_terms(seed, 4, 5) for seed in range(3)]

    def values(x):
        state = prepare(apply(zero_state(4), circuits.random_circuit(0, 4, 9, x)))
        return expect([*(pauli_sum(4, terms) for terms in sums), x[0] * pauli(4, "XX")], state)

    x = oracles.sample(2)
    expected = [circuits.qiskit_energy(circuits.qiskit_circuit(0, 4, 9, x), t) for t in (*sums, [(x[0], "XX", [0, 1])])]
    assert_same(tracer.jit(values)(x), np.array(expected))
    np.testing.assert_allclose(tracer.jacobian(values)(x), finite_differences(values, x), atol=1e-8)


def test_shot_estimates_have_the_right_mean_and_variance():
    def estimate(angle, seed):
        return expect(2 * Z + X + 1, apply(zero_state(1), Ry(angle)), shots=100, seed=seed)

    found, exact = tracer.vmap(estimate, (None, 0))(0.7, np.arange(4000)), 2 * np.cos(0.7) + np.sin(0.7) + 1
    variance = (4 * np.sin(0.7) ** 2 + np.cos(0.7) ** 2) / 100
    assert abs(found.mean() - exact) < 4 * (variance / 4000) ** 0.5 and found.var() == pytest.approx(variance, rel=0.1)
    assert np.allclose(found * 50, np.round(found * 50)) and estimate(0.7, 5) == pytest.approx(found[5])
    assert tracer.grad(estimate)(0.7, 1) == pytest.approx(np.cos(0.7) - 2 * np.sin(0.7))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_batch_acts_as_each_of_its_states(compiled):
    def results(state, x):
        state = apply(state, circuits.random_circuit(1, 3, 9, x))
        noisy = apply(state, repeat(3, bit_flip(0.1)))
        return (
            statevec(state),
            probs(noisy, 1),
            expect([pauli(3, "XY"), put(3, 0, H)], noisy),
            fidelity(state, ghz_state(3)),
            entropy(noisy, 0),
        )

    vectors = statevec(random_state(3, 0, batch=6))
    batch = from_vector(vectors.reshape(2, 3, 8))
    found = (tracer.jit(results) if compiled else results)(batch, oracles.sample(2))
    singles = [results(from_vector(vector), oracles.sample(2)) for vector in vectors]
    assert_same([part.reshape(6, *part.shape[2:]) for part in found], list(map(np.stack, zip(*singles))))
    assert_same(statevec(stack_states(batch[1])), vectors[3:])


def test_the_states_of_a_batch_are_measured_independently():
    batch = stack_states([ghz_state(2)] * 40)
    state = apply(batch, put(2, 0, measurement("m")), seed=0)
    assert 10 < state.outcomes["m"].sum() < 30
    assert_same(sample(state, 2, seed=1), 3 * np.stack([state.outcomes["m"]] * 2, 1))
    assert state[3].outcomes["m"] == state.outcomes["m"][3]
    assert_same(tracer.jit(lambda b: measure(b, 1, 2)[0])(batch), measure(batch, 1, 2)[0])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: product_state(2, 4), "from 0 to 3"),
        (lambda: product_state(2, "012"), "bits of 0 or 1"),
        (lambda: tracer.jit(product_state)(2, np.int64(-1)), "from 0 to 3"),
        (lambda: tracer.jit(product_state)(2, np.array([2, 0])), "bits of 0 or 1"),
        (lambda: tracer.jit(product_state)(2, 1.5), "an integer"),
        (lambda: tracer.jit(lambda t: sample(apply(zero_state(1), Rx(t)), 1, 0))(np.nan), "0 or NaN"),
        (lambda: density_matrix(np.diag([2, -1])), "not negative"),
        (lambda: from_vector([1, 0, 0]), "side of 2, 4, 8"),
        (lambda: from_vector([0, 0], normalize=True), "cannot be normalised"),
        (lambda: density_matrix([[1, 1], [0, 0]]), "Hermitian"),
        (lambda: statevec(density_matrix(zero_state(1))), "no amplitudes"),
        (lambda: mat(zero_state(1)), "use statevec"),
        (lambda: sample(zero_state(1), 0), "positive"),
        (lambda: sample(zero_state(1), 1, 0.5), "one integer"),
        (lambda: sample(from_vector([0, 0]), 1), "add up to 0"),
        (lambda: tracer.jit(lambda: sample(zero_state(1), 1))(), "needs a seed"),
        (lambda: partial_trace(zero_state(1), 0), "at least one"),
        (lambda: fidelity(zero_state(1), zero_state(2)), "1 and 2 qubits"),
        (lambda: apply(zero_state(1), when("m", X)), "no measurement named 'm'"),
        (lambda: apply(zero_state(2), control(2, 0, 1, measurement("m"))), "quantum control"),
        (lambda: mat(measurement("m")), "has no matrix"),
        (lambda: expect(Z, zero_state(1), seed=1), "without `shots`"),
        (lambda: stack_states([zero_state(1), zero_state(2)]), "one kind, size"),
        (lambda: CNOT @ measurement("m", 2).adjoint(), "no adjoint"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError, tracer.TraceError), match=message):
        mistake()
