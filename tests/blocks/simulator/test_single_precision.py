"""A large constant term costs no accuracy in complex64, by dense matrices in double precision."""

import numpy as np
import pytest

import blocks as b
import tracer
from tests.oracles import sample

CONSTANT, X = -12345.6789, sample(30)
WORDS = b.heisenberg(3) * 0.1


def circuit(x):
    return b.variational_circuit(3, 3, x)


def exact(op, x=X):
    vector = b.mat(circuit(x))[:, 0]
    return np.vdot(vector, b.mat(op) @ vector).real


def single(x=X):
    return b.apply(b.zero_state(3, np.complex64), circuit(x))


def close(expected):
    return pytest.approx(expected, abs=2e-6, rel=0)


def test_the_energy_and_its_gradient_with_a_plain_or_a_traced_constant():
    def energy(x, constant=CONSTANT):
        return b.expect(WORDS + constant, single(x))

    value, (slopes, in_constant) = tracer.value_and_grad(energy, (0, 1))(X, CONSTANT)
    assert [energy(X), tracer.jit(energy)(X), value] == close([exact(WORDS) + CONSTANT] * 3) and in_constant == 1
    assert slopes == close([(exact(WORDS, X + turn) - exact(WORDS, X - turn)) / 2 for turn in np.pi / 2 * np.eye(30)])


@pytest.mark.parametrize(
    "prepared",
    [b.density_matrix, lambda state: b.from_vector(b.statevec(state)), lambda state: b.stack_states([state] * 2)],
)
@pytest.mark.parametrize("call", [lambda f: f, tracer.jit], ids=["plain", "compiled"])
def test_every_kind_of_state_and_several_operators(prepared, call):
    found = call(lambda state: b.expect([WORDS + CONSTANT, WORDS, b.pauli(3, "") * CONSTANT], state))(
        prepared(single())
    )
    assert found - np.array([exact(WORDS) + CONSTANT, exact(WORDS), CONSTANT]) == close(0)


def test_shots_and_an_operator_that_is_no_sum_of_words():
    assert b.expect(WORDS + CONSTANT, single(), 10**14, 0) == close(exact(WORDS) + CONSTANT)
    dense = b.matblock(np.diag(np.linspace(0, 1, 32)))
    assert b.expect(dense + CONSTANT, b.uniform_state(5, np.complex64)) == close(0.5 + CONSTANT)


def test_a_state_that_is_not_normalised_scales_the_constant():
    halved = b.apply(b.zero_state(1, np.complex64), 0.5 * b.X)
    assert b.expect(b.Z + 1000, halved) == close(999 / 4)
    slope = tracer.grad(lambda vector: b.expect(b.Z + 1000, b.from_vector(vector)))(np.array([1, 0], np.float32))
    assert slope == close([2002, 0])
