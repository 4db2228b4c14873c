import numpy as np
import pytest
import scipy.linalg
from qiskit.quantum_info import Operator

import tracer
from blocks import (
    CNOT,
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
    mat,
    matblock,
    pauli,
    pauli_sum,
    phase,
    probs,
    put,
    repeat,
    rot,
    shift,
    statevec,
    zero_state,
)
from tests import circuits
from tests.oracles import assert_same, sample


@pytest.mark.parametrize("seed", range(8))
def test_matrices_and_adjoints_equal_qiskits(seed):
    nqubits, x = 1 + seed % 5, sample(3)
    circuit, expected = (
        circuits.random_circuit(seed, nqubits, 25, x),
        Operator(circuits.qiskit_circuit(seed, nqubits, 25, x)).data,
    )
    assert_same(mat(circuit), expected)
    assert_same(mat(circuit.adjoint()), expected.conj().T)
    assert_same(statevec(apply(zero_state(nqubits), circuit)), expected[:, 0])
    assert_same(tracer.jit(lambda x: mat(circuits.random_circuit(seed, nqubits, 25, x)))(x), expected)


def test_conventions():
    a, b = sample((2, 2), complex), sample((2, 2), complex, 1)
    assert_same(mat(chain(matblock(a), matblock(b))), b @ a)
    assert_same(mat(matblock(a) @ matblock(b)), a @ b)
    assert_same(mat(kron(matblock(a), matblock(b))), np.kron(b, a))
    assert_same(mat(repeat(3, matblock(a), [0, 2])), np.kron(a, np.kron(np.eye(2), a)))
    assert_same(mat(put(2, (1, 0), CNOT)), mat(control(2, 1, 0, X)))
    assert_same(mat(chain(2, [])), np.eye(4, dtype=complex))
    assert_same(probs(apply(zero_state(2), put(2, 0, X))), np.array([0.0, 1, 0, 0]))


def test_operator_algebra():
    terms = circuits.random_terms(0, 3, 9)
    first, dense = pauli_sum(3, terms), circuits.qiskit_operator(3, terms).to_matrix()
    other = control(3, 0, 2, H) - np.float64(2) * put(3, 1, S) / 4 + 1.5
    dense_other = mat(control(3, 0, 2, H)) - mat(put(3, 1, S)) / 2 + 1.5 * np.eye(8)
    state = apply(zero_state(3), circuits.random_circuit(1, 3, 9, sample(2)))
    vector = statevec(state)
    for block, matrix in [
        (first, dense),
        (other, dense_other),
        (first @ other, dense @ dense_other),
        (1j * first.adjoint() - first, (1j - 1) * dense),
    ]:
        assert_same(mat(block), matrix)
        assert_same(statevec(apply(state, block)), matrix @ vector)
        value = np.vdot(vector, matrix @ vector)
        assert_same(expect(block, state), value.real if block is first else value)
    assert_same(expect(first @ first, state), np.vdot(vector, dense @ dense @ vector).real)
    assert expect(first - first, state) == 0


def test_hermitian_operators_that_are_not_pauli_sums_have_real_expectations():
    wide = sample((16, 16), complex)
    state = apply(zero_state(4), circuits.random_circuit(2, 4, 9, sample(2)))
    vector = statevec(state)
    assert_same(expect(2 * matblock(wide + wide.conj().T), state), 4 * np.vdot(vector, wide @ vector).real)
    bell = apply(zero_state(2), chain(put(2, 0, H), CNOT))
    assert expect(kron(H, X), bell) == pytest.approx(0.707106781187)


@pytest.mark.parametrize(
    "generator", [kron(X, Y), -pauli(3, "ZX", [2, 0]), put(3, 1, H), CNOT, pauli(2, ""), (X + Z) / 2**0.5]
)
def test_rot_is_the_exponential(generator):
    assert_same(mat(rot(generator, 0.8)), scipy.linalg.expm(-0.4j * mat(generator)))


def test_controlled_rz_has_a_period_of_four_pi():
    assert_same(mat(control(2, 0, 1, Rz(2 * np.pi))), mat(put(2, 0, Z)))


def test_long_chains_and_sums_do_not_recurse():
    circuit, total = chain(1, []), 0
    for _ in range(5000):
        circuit, total = chain(circuit, Rx(0.001)), total + 0.001 * Z
    assert expect(total, apply(zero_state(1), circuit.adjoint())) == pytest.approx(5 * np.cos(5))


def test_blocks_print_as_trees():
    circuit = chain(put(2, 0, Rx(0.5)), control(2, 0, 1, chain(X, S.adjoint()), 0), 2 * pauli(2, "XZ"))
    assert repr(circuit).splitlines() == [
        "chain",
        "├─ put(0) Rx(0.5)",
        "├─ control(¬0 → 1) chain",
        "│  ├─ X",
        "│  └─ S†",
        "└─ 2 * X0 Z1",
    ]


def test_later_writes_do_not_change_blocks_or_states():
    def function(angle, matrix):
        state = apply(zero_state(1), chain(Ry(angle), matblock(matrix)))
        angle += 1
        matrix *= 0
        statevec(state)[0] = 9
        return statevec(state)

    for version in (function, tracer.jit(function)):
        assert_same(version(np.array(0.0), np.eye(2)), np.array([1 + 0j, 0]))
    with pytest.raises(AttributeError, match="immutable"):
        X.nqubits = 2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: put(2, 2, X), "qubit 2 is out of range"),
        (lambda: put(2, -1, X), "qubit -1 is out of range"),
        (lambda: put(3, (1, 1), CNOT), "qubit 1 is used twice"),
        (lambda: control(2, 0, 0, X), "qubit 0 is used twice"),
        (lambda: pauli(3, "XX", [2, 2]), "qubit 2 is used twice"),
        (lambda: put(3, 0, CNOT), "acts on 2 qubits, but is put on 1"),
        (lambda: chain(X, CNOT), r"one size, not \[1, 2\]"),
        (lambda: X + CNOT, "one size"),
        (lambda: apply(zero_state(3), CNOT), "acts on 2 qubits, but the state has 3"),
        (lambda: expect(Z, zero_state(2)), "acts on 1 qubits, but the state has 2"),
        (lambda: expect(zero_state(1), Z), "expected a state"),
        (lambda: pauli(3, "XA", [0, 1]), "letters I, X, Y and Z"),
        (lambda: pauli(3, "XX", [0]), "2 letters"),
        (lambda: control(2, 0, 1, X, 2), "value of 0 or 1"),
        (lambda: put(2, 0.5, X), "a qubit is a Python int"),
        (lambda: put(2, 0, Rx), r"call it, as in Rx\(0.5\)"),
        (lambda: matblock(np.eye(3)), "side of 2, 4, 8"),
        (lambda: rot(S, 1.0), "Hermitian"),
        (lambda: Rx(1j), "must be real"),
        (lambda: Rx(np.ones(2)), "one number"),
        (lambda: X * Y, "A @ B"),
        (lambda: chain([]), "needs its qubit count"),
        (lambda: zero_state(0), "positive int"),
        (lambda: mat(X, float), "complex64 or complex128"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


GATES = {"rx": Rx, "ry": Ry, "rz": Rz, "shift": shift, "phase": phase, "rot": lambda angle: rot(kron(X, Y), angle)}


@pytest.mark.parametrize("name", GATES)
def test_each_gate_is_one_function_and_each_use_a_bare_call(name):
    def three_uses(a, b, c):
        return [mat(GATES[name](angle)) for angle in (a, b, c)]

    angles = 0.1, np.float64(0.2), np.array(0.3)
    for options in ({"optimize": False}, {"inline": "never"}):
        module = tracer.code_hlo(three_uses, *angles, **options)
        counts = module.op_counts()
        assert module.function_names() == [f"{name}_float64_complex128", "main"]
        assert f"func.func private @{name}_float64_complex128(%arg0: tensor<f64>" in str(module)
        assert (counts["func.call"], counts["stablehlo.transpose"], counts["stablehlo.reshape"]) == (3, 0, 0)
        assert_same(module.run(*angles), three_uses(*angles))


def test_one_body_per_pair_of_dtypes():
    def function(single, double):
        return mat(Rz(single), np.complex64), mat(Rz(single)), mat(Rz(double)), mat(Rz(0.5))

    module = tracer.code_hlo(function, np.float32(1), 1.0, optimize=False)
    assert module.function_names() == ["rz_float32_complex64", "rz_float32_complex128", "rz_float64_complex128", "main"]
    assert_same(module.run(np.float32(1), 1.0), function(np.float32(1), 1.0))


def test_column_major_rz_is_a_call_and_the_boundary_transpose():
    expected = scipy.linalg.expm(-0.15j * np.diag([1, -1]))
    plain, optimised = (
        tracer.code_hlo(lambda t: mat(Rz(t)), 0.3, order="F", **o) for o in ({"optimize": False}, {"inline": "never"})
    )
    main = str(plain).split("@main")[1].splitlines()
    assert (
        "call @rz_float64_complex128(%arg0)" in main[1] and "stablehlo.transpose %0" in main[2] and "return" in main[3]
    )
    assert optimised.op_counts()["func.call"] == 1
    assert_same([plain.run(0.3), optimised.run(0.3)], [expected, expected])
    assert_same(tracer.jit(lambda t: mat(Ry(t)), order="F")(0.3), mat(Ry(0.3)))
