"""Pauli sums, against each library's own matrices."""

import numpy as np
import openfermion
import pennylane as qml
import pytest
from qiskit.circuit import Parameter
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp, random_pauli_list

import blocks as b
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


def test_refusals():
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
