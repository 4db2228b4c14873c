import numpy as np
import pytest

import blocks
import tracer
from blocks import (
    CNOT,
    I2,
    P0,
    U3,
    H,
    Rx,
    Ry,
    Rz,
    S,
    X,
    Y,
    Z,
    chain,
    commutes,
    control,
    depth,
    dispatch,
    gatecount,
    heisenberg,
    is_hermitian,
    is_unitary,
    kron,
    mat,
    matblock,
    parameters,
    pauli,
    pauli_sum,
    put,
    repeat,
    rot,
    simplify,
    time_evolve,
)
from tests import circuits
from tests.oracles import assert_same, sample


def test_each_use_of_a_layer_gets_its_own_parameters():
    layer = chain(put(2, 0, Rx(0.1)), control(2, 0, 1, U3(0.2, 0.3, 0.4)), 2 * time_evolve(heisenberg(2), 0.5))
    circuit = chain(layer, layer)
    changed = dispatch(circuit, np.arange(10.0))
    assert_same([parameters(circuit), parameters(changed)], [np.tile(np.arange(1, 6) / 10, 2), np.arange(10.0)])
    assert changed.children()[3] == put(2, 0, Rx(5))
    assert_same(tracer.jit(lambda x: parameters(dispatch(circuit, 2 * x)))(sample(10)), 2 * sample(10))
    with pytest.raises(ValueError, match="has 10 parameters"):
        dispatch(circuit, np.zeros(9))


def test_structural_equality():
    make = lambda seed, x: circuits.random_circuit(seed, 4, 30, x, "any")  # noqa: E731
    assert make(0, sample(2)) == make(0, sample(2)) and hash(make(0, sample(2))) == hash(make(0, sample(2)))
    assert make(0, sample(2)) not in (make(0, 2 * sample(2)), make(1, sample(2)), None)
    assert chain(chain(X, Y), Z) == chain(X, chain(Y, Z)) != chain(X, Z, Y) != X + Z + Y
    assert pauli(3, "XZ", [0, 2]) == pauli(3, "ZX", [2, 0]) != pauli(3, "ZX", [0, 2])
    assert control(2, 0, 1, X) != control(2, 0, 1, X, 0) and Rx(1) != Ry(1) and S.adjoint().adjoint() == S
    assert tracer.jit(lambda x: (Rx(2 * x[0]) == Rx(x[0] * 2), Rx(x[0]) == Rx(x[1])))(sample(2)) == (True, False)


def test_simplify():
    assert simplify(X @ Y @ Z) == 1j * I2
    assert simplify(pauli(2, "XY") @ kron(Y, Y) + 2 * put(2, 0, Z) - pauli(2, "ZZ") + kron(Z, Z)) == (2 + 1j) * pauli(
        2, "Z"
    )
    assert simplify(chain(2 * H, I2, chain(1, []), 3 * Rx(1)) + chain(H, Rx(1))) == 7 * chain(H, Rx(1))
    assert not mat(simplify(X - X)).any()

    def traced(x):
        operator = simplify((x[0] * X + x[1] * Z) ** 2 + x[0] * Y)
        return len(operator.children()), mat(operator)

    count, matrix = tracer.jit(traced)(np.array([2.0, 3.0]))
    assert count == 2
    assert_same(matrix, 13 * np.eye(2) + 2 * mat(Y))


@pytest.mark.parametrize("seed", range(6))
def test_simplify_keeps_the_matrix(seed):
    operator = pauli_sum(3, circuits.random_terms(seed, 3, 5))
    block = circuits.random_circuit(seed, 3, 12, sample(2), "any") @ (operator @ operator - operator) + operator
    np.testing.assert_allclose(mat(simplify(block)), mat(block), atol=1e-11)


EXAMPLES = [
    kron(X, Z),
    kron(Y, Y),
    CNOT,
    put(2, 0, S),
    put(2, 1, P0),
    put(2, 0, Rz(0.3)),
    kron(X + Z, I2) / 2**0.5,
    heisenberg(2),
    chain(put(2, 0, H), CNOT, put(2, 0, H)),
    1j * kron(X, X),
    matblock(sample((4, 4))),
    time_evolve(kron(X, Z), 1j),
    rot(kron(Z, Z), 1),
    put(2, 0, Rx(np.pi)) * 1j,
    chain([CNOT, put(2, 0, Rx(0.2))] * 6),
    1e-20 * put(2, 0, blocks.Pu),
]


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_properties_equal_those_of_the_matrices(number):
    block = EXAMPLES[number]
    matrix = mat(block)
    close = lambda a, b: np.abs(a - b).max() <= 1e-12 * np.abs(a).max()  # noqa: E731
    assert is_unitary(block) == close(matrix @ matrix.conj().T, np.eye(4))
    assert is_hermitian(block) == close(matrix, matrix.conj().T)
    assert [commutes(block, b) for b in EXAMPLES] == [close(matrix @ mat(b), mat(b) @ matrix) for b in EXAMPLES]


def test_properties_of_large_and_traced_blocks():
    assert commutes(heisenberg(50), sum(put(50, q, Z) for q in range(50))) and not commutes(
        heisenberg(50), put(50, 3, X)
    )
    assert is_hermitian(put(60, (3, 50), chain([CNOT] * 11))) and not is_unitary(blocks.reset())
    assert tracer.jit(lambda t: (is_unitary(Rx(t)), is_hermitian(t * X), commutes(t * Z, S)))(0.1) == (True,) * 3
    with pytest.raises(TypeError, match="depends on traced values"):
        tracer.jit(lambda t: is_hermitian(Rx(t)))(0.1)


def test_gatecount_and_depth():
    circuit = chain(
        repeat(3, H),
        put(3, (0, 1), CNOT),
        control(3, 1, 2, X),
        control(3, (0, 1), 2, chain(X, Rz(1))),
        put(3, 0, blocks.phase(1)),
        put(3, 0, blocks.measurement("m")),
        blocks.when("m", put(3, 1, blocks.Sdag)),
        put(3, 2, blocks.bit_flip(0.1)),
    )
    names = {"H": 3, "CNOT": 2, "Toffoli": 1, "C2(Rz)": 1, "phase": 1, "measurement": 1, "S†": 1, "bit_flip": 1}
    assert (gatecount(circuit), depth(circuit), depth(chain(2, []))) == (names, 7, 0)
    plain = blocks.transform(circuits.random_circuit(0, 5, 30, sample(2)), "decompose")
    assert gatecount(plain).total() == len(plain.children())


def test_angles_by_name():
    assert Rx(angle=1) == Rx(1) and circuits.twist(b=2, a=1) == circuits.twist(1, 2)
    with pytest.raises(TypeError, match=r"takes the angles \(a, b\), and got 1"):
        circuits.twist(1)


def test_blocks_cross_compiled_functions():
    assert tracer.jit(blocks.bit_flip)(0.1) == blocks.bit_flip(0.1)
    returned = tracer.jit(lambda u: matblock(u, "mine"))(mat(H))
    assert repr(returned) == "mine" and set(gatecount(blocks.transform(returned, "decompose"))) == {"Rz", "Ry", "phase"}
    superoperator, before = tracer.jit(blocks.superoperator), tracer.compile_count()
    assert [superoperator(blocks.bit_flip(p))[0, 3] for p in (0.25, 0.5)] == [0.25, 0.5]
    assert tracer.compile_count() == before + 1
    for make in (Rx, lambda weight: weight * X):
        with pytest.raises(TypeError, match="a batch of blocks"):
            mat(tracer.vmap(make)(sample(2)))


def test_parameters_with_a_complex_time():
    circuit = chain(Rx(0.1), time_evolve(X + Z, -0.3j))
    assert dispatch(circuit, parameters(circuit)) == circuit


def test_simplify_leaves_weights_beside_noise():
    noisy = chain(H, put(1, 0, chain(X, Y)), blocks.bit_flip(0.1))
    assert_same(blocks.superoperator(simplify(noisy)), blocks.superoperator(noisy))


def test_operators_that_would_multiply_out_at_length():
    circuit, state = blocks.variational_circuit(9, 3, sample(90)), blocks.random_state(9, 0)
    assert blocks.expect(circuit, state) == pytest.approx(
        np.vdot(blocks.statevec(state), mat(circuit) @ blocks.statevec(state))
    )
    product = lambda x: blocks.expect(chain(a * X + b * Z for a, b in x), blocks.zero_state(1))  # noqa: E731
    assert tracer.code_hlo(product, sample((14, 2))).op_counts().total() < 2000
    nested = X
    for _ in range(3000):
        nested = 0.5 * nested + X
    assert blocks.expect(nested, blocks.uniform_state(1)) == pytest.approx(2)
    hopping = lambda x: blocks.expect(x[0] * blocks.Pu + x[0] * blocks.Pd, blocks.uniform_state(1))  # noqa: E731
    assert tracer.grad(hopping)(np.ones(1)) == pytest.approx([1])
