import re

import jax
import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import tracer
from blocks import (
    H,
    Rx,
    Ry,
    Rz,
    S,
    X,
    Y,
    Z,
    apply,
    chain,
    control,
    expect,
    kron,
    matblock,
    pauli,
    pauli_sum,
    put,
    repeat,
    rot,
    statevec,
    zero_state,
)
from tests import circuits
from tests.oracles import assert_same, finite_differences, sample


def run(circuit, dtype=complex):
    return apply(zero_state(circuit.nqubits, dtype), circuit)


def assert_gradient(cost, x, **options):
    value, gradient = tracer.jit(tracer.value_and_grad(cost), **options)(x)
    assert value == pytest.approx(cost(x), abs=1e-11)
    np.testing.assert_allclose(gradient, finite_differences(cost, x), atol=1e-8)


@pytest.mark.parametrize("seed", range(24))
def test_amplitudes_energy_and_gradient_equal_qiskits(seed):
    nqubits, count, x = 1 + seed % 8, 40, sample(4, seed=seed)
    terms = circuits.random_terms(seed, nqubits, 12)

    def cost(x):
        state = run(circuits.random_circuit(seed, nqubits, count, x))
        return expect(pauli_sum(nqubits, terms), state), statevec(state)

    options = [{}, {"pipeline": f"fuse-gates{{width={1 + seed % 5}}},inline,cse"}, {"fuse": False}][seed // 8]
    (energy, vector), gradient = tracer.jit(tracer.value_and_grad(cost, has_aux=True), **options)(x)
    assert_same(vector, Statevector(circuits.qiskit_circuit(seed, nqubits, count, x)).data)
    expected = lambda x: circuits.qiskit_energy(circuits.qiskit_circuit(seed, nqubits, count, x), terms)  # noqa: E731
    assert energy == pytest.approx(expected(x), abs=1e-11)
    np.testing.assert_allclose(gradient, finite_differences(expected, x), atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_circuits_of_commuting_gates_and_cnots(seed):
    """These are the ones that the scheduler reorders."""
    nqubits = 5 + seed

    def state(x):
        rng, gates = np.random.default_rng(seed), [repeat(nqubits, Ry(0.3))]
        for _ in range(150):
            a, b = rng.permutation(nqubits)[:2].tolist()
            word, angle = rng.choice(["ZZ", "ZZ", "XX", "XZ", "YY", "X", "Z", "Z"]), x[rng.integers(len(x))]
            choices = [
                rot(pauli(nqubits, word, [a, b][: len(word)]), angle),
                control(nqubits, a, b, X),
                control(nqubits, a, b, Z),
            ]
            gates.append(choices[rng.choice([0, 0, 0, 1, 1, 2] if seed % 2 else [0, 0, 2])])
        return statevec(run(chain(gates)))

    assert_same(tracer.jit(state)(sample(9)), state(sample(9)))


def excitations(nqubits, x, shared=True):
    """Singles and doubles in the Jordan–Wigner form, on two electrons."""
    gates, angles = [put(nqubits, 0, X), put(nqubits, 1, X)], iter(x)
    for high in range(2, nqubits - 1):
        angle, string = next(angles), "Z" * (high - 2)
        for word, sign in (("Y" + string + "X", 1), ("X" + string + "Y", -1)):
            gates.append(rot(pauli(nqubits, word, range(1, high + 1)), sign * angle))
        angle = next(angles)
        for number, word in enumerate(["XXXY", "XXYX", "YXYY", "XYYY", "XYXX", "YXXX", "YYXY", "YYYX"]):
            factor = (0.25 if number < 4 else -0.25) * (1 if shared else 1 + number)
            gates.append(rot(pauli(nqubits, word, [0, 1, high, high + 1]), factor * angle))
    return chain(gates)


@pytest.mark.parametrize("variant", ["real", "complex", "unshared", "followed"])
def test_circuits_that_keep_to_few_basis_states(variant):
    nqubits, x = 9, sample(12)
    hamiltonian = pauli_sum(nqubits, [*circuits.random_terms(0, 4, 30), (1.0, "YZZX", [1, 2, 3, 4])])

    def state(x):
        result = run(excitations(nqubits, x, variant != "unshared"))
        if variant == "complex":
            result = apply(result, chain(put(nqubits, 1, Rz(x[0] + 1)), rot(pauli(nqubits, "XZX"), 0.4)))
        if variant == "followed":
            expect(hamiltonian, result)
            result = apply(result, put(nqubits, 3, H))
        return result

    assert_same(tracer.jit(lambda x: statevec(state(x)))(x), statevec(state(x)))
    assert_gradient(lambda x: expect(hamiltonian, state(x)), x)


def test_a_sector_needs_nothing_of_the_full_size():
    def energy(nqubits):
        return lambda x: expect(pauli(nqubits, "Z", [1]), run(put(nqubits, range(6), excitations(6, x))))

    assert tracer.jit(energy(50))(sample(6)) == pytest.approx(energy(6)(sample(6)))


@pytest.mark.parametrize("fuse", [True, False])
def test_traced_weights_and_gates_that_cannot_be_undone(fuse):
    def cost(x):
        projector, traced = matblock([[1, 0], [0, 0]]), matblock([[x[0], 1], [1j * x[1], 2]])
        mixture = x[2] * pauli(4, "XY") + control(4, 2, 3, Ry(x[0]))
        parts = [
            put(4, 0, projector),
            control(4, 3, 1, traced),
            mixture,
            control(4, 0, (1, 2), 0.5 * kron(X, Y) + x[1] * kron(Z, Z)),
        ]
        circuit = chain(
            block for seed, part in enumerate(parts) for block in (circuits.random_circuit(seed, 4, 5, x), part)
        )
        operator = x[3] * pauli(4, "XYZ") + x[2] ** 2 * (pauli(4, "ZZ") + put(4, 3, H)) + pauli(4, "Y", [2])
        return expect(operator, run(circuit)) + expect(put(4, 0, Rx(x[1])), run(circuit)).imag

    assert_gradient(cost, sample(4) / 2, fuse=fuse)


def test_large_states_and_many_terms():
    nqubits, terms = 15, circuits.random_terms(0, 15, 20)

    def cost(x):
        operator = pauli_sum(nqubits, [(weight * x[0], *rest) for weight, *rest in terms]) + pauli(nqubits, "ZZ")
        return expect(
            operator, run(chain(repeat(nqubits, Ry(x[1])), control(nqubits, 0, 14, X), repeat(nqubits, Rz(x[0]))))
        )

    assert_gradient(cost, np.array([0.4, 1.1]))


def test_other_transformations_go_through_the_engine():
    cost, size, _ = circuits.layered_cost(3, 1)
    x, gradient = sample((2, size)), tracer.grad(cost)
    assert_same(tracer.vmap(gradient)(x), np.stack([gradient(row) for row in x]))
    assert tracer.jvp(cost, (x[0],), (x[1],))[1] == pytest.approx(gradient(x[0]) @ x[1])
    np.testing.assert_allclose(tracer.hessian(cost)(x[0]), finite_differences(gradient, x[0]), atol=1e-8)
    with jax.enable_x64(True):
        assert_same(jax.grad(tracer.jit(cost))(x[0]), gradient(x[0]))


def test_states_and_blocks_cross_calls_and_loops():
    def layer(angle):
        return chain(repeat(3, Ry(angle)), control(3, 0, 2, X))

    def cost(x):
        start = run(layer(x[0]))
        final = tracer.fori_loop(
            1, 3, lambda i, state: apply(state, layer(x[i] + expect(pauli(3, "Z"), start))), zero_state(3)
        )
        return expect(pauli(3, "XZ"), final) * expect(pauli(3, "X"), start)

    assert_gradient(cost, sample(3))
    state = tracer.jit(apply)(tracer.jit(run)(layer(0.1)), tracer.jit(layer)(0.2))
    assert_same(statevec(state), statevec(run(chain(layer(0.1), layer(0.2)))))


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("circuit", [lambda x: circuits.random_circuit(3, 6, 30, x), lambda x: excitations(6, x)])
def test_single_precision_stays_single_and_accurate(circuit, fuse):
    def results(x, dtype):
        state = run(circuit(x), dtype)
        return statevec(state), expect(pauli_sum(6, circuits.random_terms(1, 6, 9)), state)

    vector, energy = results(sample(6), complex)
    assert_same(
        tracer.jit(results, fuse=fuse)(sample(6), np.complex64), (vector.astype(np.complex64), np.float32(energy))
    )


@pytest.mark.parametrize(
    ("cost", "x", "gradient"),
    [
        (lambda x: expect(Z, run(chain(Rx(x[0]), Ry(x[1])))), [0.2, 0.3], [-0.189796, -0.289629]),
        (lambda x: expect(Z, run(chain(Rx(x[0]), Rx(x[0])))), [0.4], [-2 * np.sin(0.8)]),
        (lambda x: expect(Y, run(Rx(x[0]))), [0.0], [-1]),
        (lambda x: expect(Y, run(Rx(x[0]))), [np.pi], [1]),
        (
            lambda x: expect(2.1 * (pauli(2, "ZI") + pauli(2, "IZ")), run(kron(Rx(x[0]), Ry(x[1])))),
            [1.7, 2.5],
            [-2.082496, -1.256792],
        ),
        (
            lambda x: expect(kron(Z, Z, Z), run(chain(kron(map(Ry, x)), matblock(np.eye(8))))),
            [1 / 3, 2 / 3, 1],
            [-0.138932, -0.315716, -0.624901],
        ),
    ],
)
def test_gradients_that_other_simulators_have_got_wrong(cost, x, gradient):
    assert tracer.grad(cost)(np.array(x)) == pytest.approx(gradient, abs=1e-6)


def test_amplitudes_that_other_simulators_have_got_wrong():
    assert tracer.jit(lambda t: statevec(run(chain(X, Rx(t), Y))))(1.0) == pytest.approx(
        [-0.877583j, 0.479426], abs=1e-6
    )
    assert statevec(run(chain(H, S.adjoint().adjoint()))) == pytest.approx(np.array([1, 1j]) / 2**0.5)
    sandwich = lambda t: run(chain(control(2, 0, 1, chain(S.adjoint(), Rx(t), S), 0), put(2, 1, Ry(t))))  # noqa: E731
    assert abs(statevec(tracer.jit(sandwich)(1.0))[2]) ** 2 == pytest.approx(0.708073, abs=1e-6)


def test_outlining_halves_the_gate_by_gate_module_and_survives_xla():
    cost, size, gates = circuits.layered_cost(8, 10)
    inlined, outlined, _, fused = tracer.compare(cost, sample(size))
    assert outlined["ops"] <= 5 * gates and outlined["ops"] <= inlined["ops"] / 2
    assert (outlined["functions"], outlined["calls"]) == (3, size) and fused["ops"] < 300
    cost, size, _ = circuits.layered_cost(3, 1)
    optimised = tracer.code_xla(cost, sample(size), fuse=False, inline="never")
    assert len(re.findall(r" call\(.*to_apply=%?r[xz]_float64_complex128", optimised)) == size


def test_code_and_stored_states_do_not_grow_with_depth():
    sizes = []
    for depth, transform in [(4, lambda f: f), (16, lambda f: f), (16, tracer.vmap)]:
        cost, size, _ = circuits.layered_cost(20, depth)
        module = tracer.code_hlo(
            transform(tracer.value_and_grad(cost)), sample((1, size) if transform is tracer.vmap else size)
        )
        states = module.executable.compiled.memory_analysis().temp_size_in_bytes / (16 << 20)
        sizes.append(module.op_counts().total())
        assert states < 7
    assert sizes[1] < 1.25 * sizes[0]


@pytest.mark.parametrize("fuse", [True, False])
def test_a_dumped_module_runs_by_itself(fuse):
    cost, size, _ = circuits.layered_cost(4, 2)
    text = str(tracer.code_hlo(cost, np.zeros(size), fuse=fuse))
    assert tracer.Module.parse(text).run(sample(size)) == pytest.approx(cost(sample(size)), abs=1e-12)


def test_fusion_cannot_follow_a_module_pass():
    with pytest.raises(ValueError, match="must come before"):
        tracer.jit(np.sin, pipeline="cse,fuse-gates")
    with pytest.raises(ValueError, match="finished module"):
        tracer.code_hlo(np.sin, 1.0).transform("fuse-gates")


def test_a_variance_with_traced_weights_is_real():
    def variance(x):
        operator, state = x[1] * X + x[2] * Z, run(Ry(x[0]))
        return expect(operator @ operator, state) - expect(operator, state) ** 2

    assert_gradient(variance, sample(3))


def test_multiples_of_modulus_one_stay_in_one_fused_loop():
    def state(x):
        return statevec(
            run(chain(chain(repeat(3, Ry(t)), -put(3, 0, Z), control(3, 0, (1, 2), 1j * kron(H, Rx(t)))) for t in x))
        )

    assert_same(tracer.jit(state)(sample(9)), state(sample(9)))
    assert tracer.code_hlo(state, sample(9)).op_counts()["stablehlo.while"] <= 3


@pytest.mark.parametrize("angle", [np.uint8(3), np.True_])
def test_angles_of_any_real_dtype(angle):
    def state(angle):
        return statevec(run(Rx(angle).adjoint()))

    assert_same(tracer.jit(state)(angle), state(angle))


def test_wide_rotations_gate_by_gate():
    def cost(x):
        words = (control(7, 6, range(i % 3, i % 3 + 4), rot(pauli(4, "XYZX"), t), i % 2) for i, t in enumerate(x))
        return expect(pauli(7, "YZ"), run(chain(repeat(7, Ry(x[0])), *words, *(rot(pauli(7, "YXXZ"), t) for t in x))))

    assert_gradient(cost, sample(8), fuse=False)


def test_a_sector_does_not_drop_a_nan():
    cost = lambda x: expect(pauli(6, "Z"), run(chain(excitations(6, x), put(6, 0, Rx(np.nan)))))  # noqa: E731
    assert np.isnan(tracer.jit(cost)(sample(6)))


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_exchange_and_repulsion_with_traced_weights_in_a_sector(dtype):
    def cost(x, dtype=complex):
        bonds = [(q % 10, (q + 1) % 10) for q in range(0, 30, 3)]
        words = [
            rot(pauli(10, w, bond), x[i % 3 + (w == "ZZ")]) for i, bond in enumerate(bonds) for w in ("XX", "YY", "ZZ")
        ]
        operator = pauli_sum(10, [(x[i % 4], w, bond) for i, bond in enumerate(bonds) for w in ("XX", "XY", "ZZ")])
        return expect(operator, run(chain(repeat(10, X, [0, 4]), *words), dtype))

    assert "1024" not in str(tracer.code_hlo(cost, sample(4)))
    gradient = tracer.grad(cost)(sample(4), dtype)
    np.testing.assert_allclose(
        gradient, finite_differences(cost, sample(4)), atol=1e-8 if dtype is np.complex128 else 1e-4
    )


def test_a_batch_in_uneven_chunks():
    cost, size, _ = circuits.layered_cost(13, 1)
    points = sample((11, size))
    assert_same(tracer.vmap(cost)(points), np.array([cost(x) for x in points]))


def test_large_plain_jobs_are_compiled():
    circuit, before = chain(repeat(18, Ry(0.01)) for _ in range(30)), tracer.compile_count()
    assert expect(pauli(18, "Z"), run(circuit)) == pytest.approx(np.cos(0.3))
    assert tracer.compile_count() == before + 1
