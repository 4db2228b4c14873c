"""Pauli sums, against each library's own matrices."""

import functools

import numpy as np
import openfermion
import pennylane as qml
import pytest
import scipy.linalg
from qiskit.circuit import Parameter
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp, random_pauli_list

import blocks as b
import tracer
from blocks.interop import from_openfermion, from_pennylane, from_qiskit, to_qiskit


def close(block, expected):
    np.testing.assert_allclose(b.mat(block), expected, rtol=0, atol=1e-12)


def reversed_bits(matrix):
    n = len(matrix).bit_length() - 1
    order = np.arange(2**n).reshape([2] * n).T.ravel()
    return matrix[np.ix_(order, order)]


def test_qiskit_both_ways():
    operator = SparsePauliOp(random_pauli_list(4, 30, seed=0), np.arange(30) / 7)
    close(from_qiskit(operator), operator.to_matrix())
    assert to_qiskit(from_qiskit(operator)).equiv(operator)
    close(from_qiskit(Pauli("-iXIY")), Pauli("-iXIY").to_matrix())
    close(
        from_qiskit(SparseObservable("1Xr")),
        np.kron(np.diag([0, 1]), np.kron([[0, 1], [1, 0]], [[1, -1j], [1j, 1]])) / 2,
    )
    assert to_qiskit(-b.pauli(3, "XZ")) == SparsePauliOp("IZX", -1)
    assert to_qiskit(b.put(2, 1, b.X + 2 * b.Z)) == SparsePauliOp(["XI", "ZI"], [1, 2])
    assert not to_qiskit(b.pauli_sum(2, [])).to_matrix().any()


def test_ten_thousand_terms():
    operator = SparsePauliOp(random_pauli_list(20, 10_000, seed=0, phase=False), np.linspace(1, 2, 10_000))
    assert to_qiskit(from_qiskit(operator)) == operator


@pytest.mark.parametrize(
    "operator",
    [
        openfermion.QubitOperator("X0 Y3", 0.5j) + openfermion.QubitOperator("Z1") + 2,
        openfermion.fermi_hubbard(2, 1, 1.0, 4.0) + openfermion.FermionOperator("3^ 0", 0.2j),
        openfermion.random_interaction_operator(4, real=False, seed=0),
        openfermion.InteractionOperator(1.0, np.triu(np.ones((3, 3))), np.zeros((3,) * 4)),
    ],
)
def test_openfermion(operator):
    matrix = reversed_bits(openfermion.get_sparse_operator(operator).toarray())
    close(from_openfermion(operator), matrix)
    close(from_openfermion(operator, len(matrix).bit_length()), np.kron(np.eye(2), matrix))


@pytest.mark.parametrize(
    ("operator", "wires", "order"),
    [
        (qml.Hamiltonian([0.5, 2, 1], [qml.Z(3) @ qml.X(0), qml.Y(1), qml.I(0)]), None, [0, 1, 2, 3]),
        (qml.Y("b") @ qml.Z(0) + 0.5j * qml.X("a"), None, ["b", 0, "a"]),
        (qml.Y("b") + qml.X("a"), ["a", "idle", "b"], ["a", "idle", "b"]),
        (qml.Hermitian(np.arange(16).reshape(4, 4) + np.arange(16).reshape(4, 4).T, [2, 0]) + qml.Y(1), None, range(3)),
        (2 * qml.Projector([0, 1], [1, 0]) @ qml.Hadamard(2), None, range(3)),
    ],
)
def test_pennylane(operator, wires, order):
    matrix = qml.matrix(operator, wire_order=list(order)[::-1])
    close(from_pennylane(operator, wires), matrix)
    if operator.pauli_rep is not None:
        close(from_pennylane(operator.pauli_rep, wires), matrix)


def ladder(mode, creates, size):
    factors = [np.diag([1, -1])] * mode + [np.eye(2, k=-1 if creates else 1)] + [np.eye(2)] * (size - mode - 1)
    return functools.reduce(np.kron, factors[::-1])


def fermion_matrix(products, size):
    return sum(w * functools.reduce(np.matmul, [ladder(*f, size) for f in p], np.eye(2**size)) for p, w in products)


@pytest.mark.parametrize("scale", [1, 1e-8, 1e-30])
def test_small_fermionic_weights_are_kept(scale):
    close(from_openfermion(openfermion.FermionOperator("0^ 0", scale)) / scale, np.diag([0, 1]))
    rng, operator = np.random.default_rng(0), openfermion.FermionOperator()
    for length in rng.integers(0, 6, 30):  # Its `+` would drop them.
        operator.terms[tuple(map(tuple, rng.integers(0, [4, 2], (length, 2)).tolist()))] = (
            scale * rng.normal(size=2) @ [1, 1j]
        )
    close(from_openfermion(operator, 4) / scale, fermion_matrix(operator.terms.items(), 4) / scale)
    one, two = (scale * (rng.normal(size=[3] * n) + 1j * rng.normal(size=[3] * n)) for n in (2, 4))
    products = [(zip(modes, [1, 0]), w) for modes, w in np.ndenumerate(one)]
    products += [(zip(modes, [1, 1, 0, 0]), w) for modes, w in np.ndenumerate(two)]
    close(from_openfermion(openfermion.InteractionOperator(0, one, two)) / scale, fermion_matrix(products, 3) / scale)


def test_small_weights_beside_large_ones():
    one = np.array([[1, 3e-9], [1e-9, 1e-10]])
    block = from_openfermion(openfermion.InteractionOperator(0, one, np.zeros([2] * 4)))
    np.testing.assert_allclose(b.mat(block)[1:3, 1:3], one, rtol=0, atol=1e-15)


def test_a_hermitian_operator_has_real_weights_and_no_terms_from_rounding():
    operator = openfermion.random_interaction_operator(4, real=False, seed=1)
    expected = openfermion.jordan_wigner(operator).terms
    for each in (operator, openfermion.get_fermion_operator(operator)):
        weights = [term.weight for term in from_openfermion(each).children()]
        assert len(weights) == len(expected) and not np.iscomplexobj(weights)


def test_a_change_of_basis_wherever_it_stands():
    x, y, z = (Pauli(letter).to_matrix() for letter in "XYZ")
    changed, matrix = qml.change_op_basis(qml.S(0), qml.X(0)), np.diag([1, -1j]) @ x @ np.diag([1, 1j])
    for operator, expected in [
        (changed, qml.matrix(changed)),
        (changed, matrix),
        (qml.change_op_basis(qml.X(0), qml.Y(0), qml.Z(0)), z @ y @ x),
        (qml.Hamiltonian([2, 3], [changed, qml.Z(0)]), 2 * matrix + 3 * z),
        (qml.adjoint(1j * changed) @ qml.X(0), -1j * matrix @ x),
        (qml.pow(changed + qml.X(0), 3), np.linalg.matrix_power(matrix + x, 3)),
        (qml.pow(changed + 2 * qml.I(0), -1), np.linalg.inv(matrix + 2 * np.eye(2))),
        (qml.exp(changed + qml.Z(0), 0.3j), scipy.linalg.expm(0.3j * (matrix + z))),
        (qml.ctrl(changed @ qml.Z(0), 1), scipy.linalg.block_diag(np.eye(2), matrix @ z)),
    ]:
        close(from_pennylane(operator), expected)


@pytest.mark.parametrize("seed", range(3))
def test_random_pennylane_arithmetic(seed):
    rng = np.random.default_rng(seed)
    gates = [qml.X, qml.Y, qml.Z, qml.I, qml.H, qml.S, qml.T, qml.SX, qml.CNOT, qml.ISWAP, qml.ECR, qml.RY, qml.CRot]

    def drawn(depth):
        if not depth:
            gate = gates[rng.integers(len(gates))]
            leaf = gate(*rng.normal(size=gate.num_params), wires=rng.permutation(3)[: gate.num_wires or 1].tolist())
            return leaf, qml.matrix(leaf, wire_order=[2, 1, 0])
        (first, left), (second, right) = drawn(depth - 1), drawn(rng.integers(depth))
        return [
            lambda: (first + second, left + right),
            lambda: (first @ second, left @ right),
            lambda: (qml.dot([0.5j, -2], [first, second]), 0.5j * left - 2 * right),
            lambda: (qml.adjoint(first), left.conj().T),
            lambda: (qml.pow(first, 2), left @ left),
            lambda: (qml.change_op_basis(first, second), left.conj().T @ right @ left),
        ][rng.integers(6)]()

    for _ in range(10):
        operator, matrix = drawn(3)
        close(from_pennylane(operator, range(3)), matrix)


def test_pennylane_weights_may_be_tiny_or_traced():
    def matrix(weight):
        return b.mat(from_pennylane(qml.pauli.PauliSentence({qml.pauli.PauliWord({0: "Y"}): weight})))

    close(from_pennylane(1e-20 * qml.Hermitian(np.diag([1, 3]), 0)) * 1e20, np.diag([1, 3]))
    np.testing.assert_allclose(tracer.jit(matrix)(0.5), [[0, -0.5j], [0.5j, 0]])


def test_refusals():
    for batch in (qml.RX(np.ones(2), 0), qml.s_prod(np.ones(2), qml.X(0))):
        with pytest.raises(ValueError, match="batch"):
            from_pennylane(batch)
    with pytest.raises(ValueError, match=r"weight.*bind"):
        from_qiskit(SparsePauliOp(["X"], np.array([Parameter("w")])))
    with pytest.raises(ValueError, match="qubit 3 is out of range"):
        from_openfermion(openfermion.QubitOperator("X3"), 2)
    with pytest.raises(ValueError, match="each of the operator's wires"):
        from_pennylane(qml.X("a"), ["b"])
    with pytest.raises(ValueError, match="BitFlip"):
        from_pennylane(qml.BitFlip(0.1, 0))
    for convert in (from_qiskit, from_openfermion, from_pennylane):
        with pytest.raises(TypeError, match="not BosonOperator"):
            convert(openfermion.BosonOperator("0^"))
