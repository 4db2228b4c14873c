"""The sector method against dense matrices, on shared programs and on specialised ones."""

import dataclasses
import functools

import numpy as np
import pytest
import scipy.sparse

import blocks as b
import tracer
from blocks.methods.sector import plan
from blocks.methods.target import CPU, TurnCost, targeting

N, FILLED = 8, [0, 1, 2]
LETTERS = {"I": [[1, 0], [0, 1]], "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}
# Each gate is a list of rotations by multiples of one angle, and keeps the count of ones.
GIVENS, HOP, REPULSION = [("XY", 1), ("YX", -1)], [("XX", 0.7), ("YY", 0.7)], [("ZZ", -2)]
KINDS = {"real": [[GIVENS]], "complex": [[GIVENS], [HOP]], "diagonals": [[HOP, REPULSION]]}
# On such costs, the fastest turn is one on the shortest list, or one on the whole sector.
LAYOUTS = {
    "whole": dataclasses.replace(CPU, costs=CPU.costs._replace(listed_turn=TurnCost(1e9, 0))),
    "lists": dataclasses.replace(CPU, costs=CPU.costs._replace(listed_turn=TurnCost(0, 0.01)), shortest_list=8),
}


def matrix(word, qubits):
    letters = dict(zip(qubits, word))
    factors = (scipy.sparse.csr_array(LETTERS[letters.get(qubit, "I")]) for qubit in reversed(range(N)))
    return functools.reduce(functools.partial(scipy.sparse.kron, format="csr"), factors)


class Problem:
    """A seeded circuit that reaches all 56 states with three ones, and an observable."""

    def __init__(self, seed, kind="real", dtype=complex):
        rng, self.dtype = np.random.default_rng(seed), dtype
        bonds = [[q, q + 1] for top in FILLED[::-1] for q in range(top, N - 1)]
        bonds += [rng.permutation(N)[:2].tolist() for _ in range(rng.integers(3, 9))]
        gates = [(gate, bond) for bond in bonds for gate in KINDS[kind][rng.integers(len(KINDS[kind]))]]
        self.rotations = [(word, bond, i, scale) for i, (gate, bond) in enumerate(gates) for word, scale in gate]
        self.x = rng.normal(size=len(gates))
        words = ["XX", "XY", "YY", "ZZ", "XZX", "XXYY", "Y", "Z"] * rng.integers(8, 12)
        self.terms = [(rng.normal(), word, rng.permutation(N)[: len(word)].tolist()) for word in words]

    def state(self, x):
        gates = (b.rot(b.pauli(N, word, bond), scale * x[i]) for word, bond, i, scale in self.rotations)
        return b.apply(b.zero_state(N, self.dtype), b.chain(b.repeat(N, b.X, FILLED), *gates))

    def cost(self, x):
        return b.expect(b.pauli_sum(N, self.terms), self.state(x))

    def exact(self):
        """The state, the energy and its gradient, from the derivative of each rotation in turn."""
        vectors = np.zeros((2**N, 1 + len(self.x)), complex)  # the state, and its derivative in each angle
        vectors[sum(1 << q for q in FILLED), 0] = 1
        for word, bond, i, scale in self.rotations:
            generator, half = -1j * matrix(word, bond), scale * self.x[i] / 2
            vectors = np.cos(half) * vectors + np.sin(half) * (generator @ vectors)
            vectors[:, 1 + i] += scale / 2 * (generator @ vectors[:, 0])
        image = sum(weight * (matrix(word, qubits) @ vectors[:, 0]) for weight, word, qubits in self.terms)
        products = (image.conj() @ vectors).real
        return vectors[:, 0], products[0], 2 * products[1:]


@pytest.fixture
def layouts(monkeypatch):
    """The layouts of the sectors that have been run."""
    seen, tabulated = [], plan.tabulated
    monkeypatch.setattr(plan, "tabulated", lambda *args: seen.append(args[1]) or tabulated(*args))
    return seen


def assert_exact(problem, function, tolerance=1e-11):
    for found, expected in zip(function(problem.x), problem.exact()[1:], strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize(
    ("kind", "layout", "dtype"),
    [("real", "whole", complex), ("diagonals", "whole", complex), ("complex", "lists", np.complex64)],
)
def test_energy_and_gradient(kind, layout, dtype, is_shared, layouts):
    problem = Problem(1, kind, dtype)
    function = tracer.value_and_grad(problem.cost)
    with targeting(LAYOUTS[layout]):
        compiled = tracer.jit(function) if is_shared else tracer.compile(function, problem.x)
        assert_exact(problem, compiled, 1e-11 if dtype is complex else 1e-4)
    assert [(found.is_shared, found.length > 0) for found in layouts] == [(is_shared, layout == "lists")]


def test_new_circuits_and_observables_compile_nothing(layouts):
    counts = []
    for problem in map(Problem, range(2, 7)):
        assert_exact(problem, tracer.jit(tracer.value_and_grad(problem.cost)))
        counts.append(tracer.compile_count())
    assert len(layouts) == 5 and len(set(counts)) == 1


def test_a_shared_state_has_no_spare_amplitudes_and_takes_more_questions(layouts):
    problem = Problem(7, "complex")

    def answers(x):
        state = problem.state(x)
        return b.expect(b.pauli_sum(N, problem.terms), state), b.expect(b.pauli(N, "Z"), state), b.statevec(state)

    (energy, z, vector), (expected, expected_energy, _) = tracer.jit(answers)(problem.x), problem.exact()
    np.testing.assert_allclose(vector, expected, atol=1e-12)
    assert (energy, z) == pytest.approx((expected_energy, np.vdot(expected, matrix("Z", [0]) @ expected).real))
    assert [found.is_shared for found in layouts] == [True]


def test_batches_and_forward_mode_on_a_shared_program():
    problem = Problem(8)
    _, energy, gradient = problem.exact()
    energies, gradients = tracer.jit(tracer.vmap(tracer.value_and_grad(problem.cost)))(np.outer([0, 1], problem.x))
    np.testing.assert_allclose([energies[1], *gradients[1]], [energy, *gradient], atol=1e-11)
    slope = tracer.jit(lambda x: tracer.jvp(problem.cost, (x,), (x,))[1])(problem.x)
    assert slope == pytest.approx(gradient @ problem.x)


def test_a_slow_sector_gets_its_own_program_at_once(layouts):
    problem = Problem(9)
    with targeting(dataclasses.replace(CPU, fewest_shared_calls=10**6)):
        assert_exact(problem, tracer.jit(tracer.value_and_grad(problem.cost)))
    assert [found.is_shared for found in layouts] == [False]
