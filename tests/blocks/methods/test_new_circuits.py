"""Circuits on the programs that they share, and as layers, against dense matrices."""

import functools
import itertools

import numpy as np
import optax
import pytest
import scipy.linalg
import scipy.stats

import blocks as b
import tracer
from blocks.methods.dense import layer_sweep
from tests.oracles import finite_differences, sample

PAULIS = {"I": np.eye(2), "X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}


def word(letters):
    return functools.reduce(np.kron, [PAULIS[letter] for letter in letters[::-1]])


def turn(generator, angle):
    return scipy.linalg.expm(-0.5j * angle * generator)


def shift(angle):
    return np.diag([1, np.exp(1j * angle)])


def rotation(letters):
    return len(letters), lambda t: b.rot(b.pauli(len(letters), letters), t), lambda t: turn(word(letters), t)


def fixed(block, matrix):
    return block.nqubits, lambda t: block, lambda t: np.array(matrix)


def under_control(gate, value):
    size, block, matrix = gate
    return (
        size + 1,
        lambda t: b.control(size + 1, size, range(size), block(t), value),
        lambda t: scipy.linalg.block_diag(*[np.eye(1 << size), matrix(t)][:: 1 if value else -1]),
    )


# Each is a count of qubits, and the block and the matrix for an angle.
ANY = scipy.stats.unitary_group.rvs(2, random_state=0)
SHIFT, H = (1, b.shift, shift), fixed(b.H, (word("X") + word("Z")) / 2**0.5)
CZ, CNOT = fixed(b.CZ, np.diag([1, 1, 1, -1])), fixed(b.CNOT, np.eye(4)[[0, 3, 2, 1]])
SINGLE = [
    *map(rotation, "XYZ"),
    *(H, SHIFT, fixed(b.matblock(ANY), ANY), fixed(b.Y, word("Y")), fixed(b.T, shift(np.pi / 4))),
    (1, lambda t: b.U3(t, 0.3, -t), lambda t: shift(0.3) @ turn(word("Y"), t) @ shift(-t)),
    (1, b.phase, lambda t: np.exp(1j * t) * np.eye(2)),
]
DIAGONAL = [rotation("ZZ"), CZ, under_control(SHIFT, 1), under_control(rotation("Z"), 0)]
JOINT = [
    *(*DIAGONAL, CNOT, rotation("XY"), rotation("ZXY"), fixed(b.SWAP, np.eye(4)[[0, 2, 1, 3]])),
    *(under_control(rotation("X"), 0), under_control(H, 1), under_control(CNOT, 1)),
    (2, b.single_excitation, lambda t: scipy.linalg.block_diag(1, turn(word("Y"), t), 1)),
]
REAL = [rotation("Y"), H, CZ, CNOT, under_control(rotation("Y"), 1)]


class Problem:
    """Gates on random qubits, from a basis state, under a random observable."""

    def __init__(self, nqubits, gates, seed, dtype=complex):
        rng = np.random.default_rng(seed)
        self.nqubits, self.dtype, self.x = nqubits, dtype, rng.normal(size=2 + seed % 3)
        self.start = int(rng.integers(1 << nqubits))
        self.rows = [
            (gate, rng.permutation(nqubits)[: gate[0]].tolist(), int(rng.integers(len(self.x))), rng.normal())
            for gate in gates
        ]
        words = ["ZZ", "Z", "XX", "YZ", "YY", "X", ""][seed % 2 :]
        self.terms = [(rng.normal(), w, rng.permutation(nqubits)[: len(w)].tolist()) for w in words]

    def ours(self, x):
        blocks = (b.put(self.nqubits, on, gate[1](scale * x[i] + 0.1)) for gate, on, i, scale in self.rows)
        state = b.apply(b.product_state(self.nqubits, self.start, self.dtype), b.chain(blocks))
        return b.expect(b.pauli_sum(self.nqubits, self.terms), state), b.statevec(state)

    def times(self, matrix, on, vector):
        axes = [self.nqubits - 1 - qubit for qubit in on[::-1]]
        moved = np.moveaxis(vector.reshape([2] * self.nqubits), axes, range(len(on)))
        return np.moveaxis((matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape), range(len(on)), axes).ravel()

    def vector(self, x):
        vector = np.eye(1, 1 << self.nqubits, self.start)[0]
        for gate, on, i, scale in self.rows:
            vector = self.times(gate[2](scale * x[i] + 0.1), on, vector)
        return vector

    def energy(self, x):
        vector = self.vector(x)
        return sum(
            w * np.vdot(vector, self.times(word(p), on, vector) if p else vector) for w, p, on in self.terms
        ).real

    def check(self, compile=lambda function, x: tracer.jit(function)):
        tolerance = 1e-11 if self.dtype is complex else 1e-4
        (energy, vector), gradient = compile(tracer.value_and_grad(self.ours, has_aux=True), self.x)(self.x)
        np.testing.assert_allclose(vector, self.vector(self.x), atol=tolerance)
        assert vector.dtype == self.dtype and energy == pytest.approx(self.energy(self.x), abs=10 * tolerance)
        np.testing.assert_allclose(gradient, finite_differences(self.energy, self.x), atol=max(1e-6, 30 * tolerance))


def drawn(kinds, count, seed):
    return [kinds[place] for place in np.random.default_rng(seed).integers(len(kinds), size=count)]


def layered(nqubits, seed):
    parts = (drawn(SINGLE, nqubits // 2, seed + layer) + drawn(DIAGONAL, 6 * nqubits, seed + layer) for layer in (0, 1))
    return [*drawn(DIAGONAL, 5, seed), *itertools.chain(*parts)]


@pytest.mark.parametrize(
    ("nqubits", "kinds", "dtype"),
    [(3, SINGLE + JOINT, complex), (9, SINGLE + JOINT, complex), (8, REAL, complex), (8, SINGLE + JOINT, np.complex64)],
)
def test_circuits_of_like_size_share_a_program(nqubits, kinds, dtype):
    counts = []
    for seed in range(4):
        Problem(nqubits, drawn(kinds, 30 + 7 * seed, seed), seed, dtype).check()
        counts.append(tracer.compile_count())
    assert len(set(counts)) == 1


@pytest.mark.parametrize("nqubits", [5, 9])
def test_wide_rotations_and_long_runs_on_few_qubits(nqubits):
    problem = Problem(nqubits, [H] * 4 + [rotation("XYZYX"), rotation("ZZXY")] * 2 + drawn(SINGLE, 70, 0), 0)
    problem.rows[8:] = [(gate, [on[0] % 2], *rest) for gate, on, *rest in problem.rows[8:]]
    problem.check()


@pytest.fixture
def layers(monkeypatch):
    """The sweeps over layers that are traced."""
    found, sweep = [], layer_sweep._Sweep
    monkeypatch.setattr(layer_sweep, "_Sweep", lambda *args: found.append(args) or sweep(*args))
    return found


@pytest.mark.parametrize(("nqubits", "dtype"), [(10, complex), (9, np.complex64)])
def test_layers_shared_and_specialised(nqubits, dtype, layers):
    for seed in range(3):
        Problem(nqubits, layered(nqubits, seed), seed, dtype).check()
    assert len(layers) == 1
    Problem(nqubits, layered(nqubits, 3), 3, dtype).check(tracer.compile)
    assert len(layers) == 2


def test_layers_from_any_state_and_under_other_transformations(layers):
    problem, start = Problem(9, layered(9, 0), 0), sample(512, complex)

    def cost(x):
        blocks = (b.put(9, on, gate[1](scale * x[i])) for gate, on, i, scale in problem.rows)
        return b.expect(b.pauli(9, "XY"), b.apply(b.from_vector(start * x[0]), b.chain(blocks)))

    points = sample((2, 2))
    expected = np.stack([finite_differences(cost, x) for x in points])
    np.testing.assert_allclose(tracer.vmap(tracer.grad(cost))(points), expected, atol=1e-6)
    assert tracer.jvp(cost, (points[0],), (points[1],))[1] == pytest.approx(expected[0] @ points[1], abs=1e-6)
    assert len(layers) == 2


def test_one_long_chunk_is_specialised_at_once(monkeypatch):
    monkeypatch.setattr(tracer, "shared", None)
    result = b.vqe(b.Z, lambda x: b.Ry(x[0]), np.ones(1), optax.sgd(0.5), chunk=10**6, maxiter=10**6)
    assert result.energy == pytest.approx(-1)


@pytest.mark.parametrize(("optimizer", "starts"), [("L-BFGS-B", ()), ("L-BFGS-B", (2,)), (optax.adam(0.1), ())])
def test_vqe_compiles_nothing_for_a_new_problem(optimizer, starts):
    counts = []
    for seed in range(3):
        problem = Problem(4, [H, *drawn(SINGLE + JOINT, 20, seed)], 3 * seed)

        def ansatz(x, rows=problem.rows, start=problem.start):
            flips = b.repeat(4, b.X, [qubit for qubit in range(4) if start >> qubit & 1])
            return b.chain(flips, *(b.put(4, on, gate[1](scale * x[i] + 0.1)) for gate, on, i, scale in rows))

        result = b.vqe(b.pauli_sum(4, problem.terms), ansatz, sample((*starts, 2)), optimizer, maxiter=3)
        assert result.energy == pytest.approx(problem.energy(result.parameters), abs=1e-11)
        counts.append(tracer.compile_count())
    assert len(set(counts)) == 1
