"""Circuits with many measurements and conditions, against a dense simulator that follows the same outcomes."""

import numpy as np
import pytest

import blocks as b
import tracer
from blocks.methods.dense import round_sweep
from blocks.simulator import dynamic

X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
ZERO, ONE, SEED = np.diag([1, 0]), np.diag([0, 1]), np.uint32(5)
ANGLES = np.array([0.3, -1.1, 2.0])


def turn(word, angle):
    return np.cos(angle / 2) * np.eye(len(word)) - 1j * np.sin(angle / 2) * word


# For each name, the count of qubits, and as functions of an angle the block and its Kraus operators.
GATES = {
    "H": (1, lambda t: b.H, lambda t: [(X + Z) / np.sqrt(2)]),
    "T": (1, lambda t: b.T, lambda t: [np.diag([1, np.exp(0.25j * np.pi)])]),
    "Ry": (1, b.Ry, lambda t: [turn(Y, t)]),
    "Rx": (1, lambda t: b.Rx(2 * t + 1), lambda t: [turn(X, 2 * t + 1)]),
    "CNOT": (2, lambda t: b.CNOT, lambda t: [np.kron(np.eye(2), ZERO) + np.kron(X, ONE)]),
    "YZ": (2, lambda t: b.rot(b.kron(b.Y, b.Z), t), lambda t: [turn(np.kron(Z, Y), t)]),
}
PAIRS = [np.kron(p, q) for p in (np.eye(2), X, Y, Z) for q in (np.eye(2), X, Y, Z)]
NOISE = {
    "reset": (1, lambda t: b.reset(), lambda t: [ZERO, X @ ONE]),
    "flip": (1, lambda t: b.bit_flip(t * t / 9), lambda t: [np.sqrt(1 - t * t / 9) * np.eye(2), t / 3 * X]),
    "kraus": (1, lambda t: b.kraus([0.6 * turn(X, 1), 0.8 * Y]), lambda t: [0.6 * turn(X, 1), 0.8 * Y]),
    "pair": (2, lambda t: b.depolarising(0.16, 2), lambda t: [np.sqrt(0.84) * np.eye(4), *(0.1 * p for p in PAIRS)]),
}
# This one has no rows, so its round cannot be in the loop.
MATRIX = {"matrix": (2, lambda t: b.matblock(turn(np.kron(X, Y), 1)), lambda t: [turn(np.kron(X, Y), 1)])}
KINDS = GATES | NOISE | MATRIX


def random_steps(seed, nqubits, rounds, kinds=GATES, prefix="m"):
    """Each step has a kind, qubits, and a measurement's name or else an angle's number and its tests."""
    rng, steps, widths = np.random.default_rng(seed), [], {}
    for number in range(rounds):
        for kind in ["Ry", *rng.choice(list(kinds), rng.integers(5))]:
            names = rng.choice(list(widths), rng.integers(3)).tolist() if widths and kind != "Ry" else []
            tests = [(name, int(rng.integers(1 << widths[name]))) for name in names]
            steps.append((kind, rng.permutation(nqubits)[: KINDS[kind][0]].tolist(), (int(rng.integers(3)), tests)))
        name = f"{prefix}{number}"
        widths[name] = int(rng.choice([1, 1, 2, 3]))
        steps.append(("measure", rng.permutation(nqubits)[: widths[name]].tolist(), name))
    return [*steps, ("H", [0], (0, [(name, 0)]))]


def circuit_of(steps, nqubits, angles):
    def block_of(kind, qubits, detail):
        if kind == "measure":
            return b.put(nqubits, qubits, b.measurement(detail, len(qubits)))
        block = b.put(nqubits, qubits, KINDS[kind][1](angles[detail[0]]))
        for name, value in detail[1]:
            block = b.when(name, block, value)
        return block

    return b.chain(block_of(*step) for step in steps)


def times(matrix, qubits, array):
    """The matrix on these qubits of the array's first axis."""
    nqubits = len(array).bit_length() - 1
    axes, first = [nqubits - 1 - qubit for qubit in reversed(qubits)], range(len(qubits))
    moved = np.moveaxis(array.reshape(*[2] * nqubits, -1), axes, first)
    return np.moveaxis((matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape), first, axes).reshape(array.shape)


def followed(steps, nqubits, angles, outcomes, is_mixed=False):
    state = np.zeros((1 << nqubits,) * (1 + is_mixed), complex)
    state.flat[0] = 1
    for kind, qubits, detail in steps:
        if kind == "measure":
            operators = [np.diag(np.arange(1 << len(qubits)) == outcomes[detail])]
        elif all(outcomes[name] == value for name, value in detail[1]):
            operators = KINDS[kind][2](angles[detail[0]])
        else:
            continue
        if is_mixed:
            state = sum(times(k.conj(), qubits, times(k, qubits, state).T).T for k in operators)
        else:
            state = times(operators[0], qubits, state)
        state = state / (np.trace(state) if is_mixed else np.linalg.norm(state))
    return state


def runner(steps, nqubits, dtype=complex):
    def run(angles, seed):
        state = b.apply(b.zero_state(nqubits, dtype=dtype), circuit_of(steps, nqubits, angles), seed)
        return b.mat(state) if state.is_mixed else b.statevec(state), state.outcomes

    return run


@pytest.fixture
def loops(monkeypatch):
    """A list that gets the count of rounds in each loop."""
    counts, after_loop = [], dynamic.after_loop

    def counted(*args):
        state, count = after_loop(*args)
        counts.extend([count] if count else [])
        return state, count

    monkeypatch.setattr(dynamic, "after_loop", counted)
    return counts


@pytest.mark.parametrize(
    ("nqubits", "rounds", "dtype", "kinds"),
    [(3, 3, complex, GATES), (4, 40, np.complex64, GATES), (14, 9, complex, GATES), (3, 20, complex, GATES | NOISE)],
)
def test_a_compiled_circuit_draws_the_plain_outcomes_and_leaves_their_state(loops, nqubits, rounds, dtype, kinds):
    steps = random_steps(rounds, nqubits, rounds, kinds)
    run = runner(steps, nqubits, dtype)
    compiled = tracer.jit(run)
    for seed in map(np.uint32, range(3)):
        state, outcomes = compiled(ANGLES, seed)
        assert outcomes == run(ANGLES, seed)[1]
        assert state.dtype == dtype
        expected = followed(steps, nqubits, ANGLES, outcomes, "reset" in kinds)
        np.testing.assert_allclose(state, expected, atol=1e-12 if dtype is complex else 1e-4)
    assert max(loops) > rounds - 3


def test_a_dump_runs_and_does_not_grow_with_its_measurements():
    def dump(rounds):
        steps = random_steps(1, 4, rounds)

        def run(angles, seed):
            vector, outcomes = runner(steps, 4)(angles, seed)
            return vector, np.stack(list(outcomes.values()))

        return steps, tracer.code_hlo(run, ANGLES, SEED)

    (_, short), (steps, long) = dump(20), dump(100)
    assert long.op_counts().total() <= short.op_counts().total() + 5
    vector, outcomes = long.run(ANGLES, SEED)
    expected = followed(steps, 4, ANGLES, {f"m{number}": outcome for number, outcome in enumerate(outcomes)})
    np.testing.assert_allclose(vector, expected, atol=1e-12)


def test_circuits_of_like_size_share_one_executable(monkeypatch):
    traces, measured = [], round_sweep._measured
    monkeypatch.setattr(round_sweep, "_measured", lambda *args: traces.append(1) or measured(*args))
    counts = []
    for rounds in (22, 25, 28):
        steps = random_steps(rounds, 5, rounds)
        run = runner(steps, 5)
        vector = tracer.jit(lambda angles, seed, run=run: run(angles, seed)[0])(ANGLES, SEED)
        np.testing.assert_allclose(vector, followed(steps, 5, ANGLES, run(ANGLES, SEED)[1]), atol=1e-12)
        counts.append(len(traces))
    assert counts[0] == counts[-1] > 0


def test_reused_names_earlier_outcomes_and_traced_conditions(loops):
    earlier = b.chain(b.repeat(3, b.H), b.put(3, [2, 0], b.measurement("m", 2)), b.put(3, 1, b.measurement("kept")))

    def run(start, level, seed):
        def one_round(k):
            nested = b.when(level > k, b.when("kept", b.put(3, k % 3, b.Rx(level)), k % 2))
            controlled = b.control(3, 0, 1, b.when("m", b.Ry(0.4 + k), 1 if k else 2))
            return b.chain(nested, controlled, b.put(3, k % 3, b.chain(b.Ry(1.0), b.measurement("m"))))

        state = b.apply(start, b.chain(map(one_round, range(9))), seed)
        return b.statevec(state), state.outcomes

    compiled = tracer.jit(run)
    for seed in map(np.uint32, range(8)):
        start = b.apply(b.zero_state(3), earlier, seed + 100)
        (vector, outcomes), expected = compiled(start, 0.5 + seed, seed), run(start, 0.5 + seed, seed)
        assert outcomes == expected[1]
        np.testing.assert_allclose(vector, expected[0], atol=1e-12)
    assert loops == [9]


def test_batches_of_seeds_and_of_states(loops):
    steps, seeds = random_steps(3, 3, 9), np.arange(4, dtype=np.uint32)
    run, circuit = runner(steps, 3), circuit_of(steps, 3, ANGLES)
    vectors, outcomes = tracer.jit(tracer.vmap(run, (None, 0)))(ANGLES, seeds)
    batch = b.stack_states([b.zero_state(3)] * 4)
    compiled, plain = (
        tracer.jit(lambda batch, seed: b.apply(batch, circuit, seed))(batch, SEED),
        b.apply(batch, circuit, 5),
    )
    for i, seed in enumerate(seeds):
        own = run(ANGLES, seed)[1]
        assert {name: values[i] for name, values in outcomes.items()} == own
        np.testing.assert_allclose(vectors[i], followed(steps, 3, ANGLES, own), atol=1e-12)
        assert compiled[i].outcomes == plain[i].outcomes
        np.testing.assert_allclose(b.statevec(compiled[i]), followed(steps, 3, ANGLES, plain[i].outcomes), atol=1e-12)
    assert loops == [10, 10]


@pytest.mark.parametrize("kinds", [GATES, GATES | NOISE])
def test_derivatives_follow_the_sampled_branch(loops, kinds):
    steps, is_mixed = random_steps(8, 4, 11, kinds), "reset" in kinds
    steps += [("Rx", [qubit], (qubit % 3, [])) for qubit in range(4)]
    run, weights = runner(steps, 4), np.random.default_rng(0).normal(size=(16,) * (1 + is_mixed))
    outcomes = run(ANGLES, SEED)[1]

    def cost(angles, seed):
        return np.sum(weights * ((1 + 2j) * run(angles, seed)[0]).real)

    def slopes(function, angles):
        return np.array([function(angles + step) - function(angles - step) for step in 1e-4 * np.eye(3)]) / 2e-4

    def gradient(angles):
        return slopes(lambda x: np.sum(weights * ((1 + 2j) * followed(steps, 4, x, outcomes, is_mixed)).real), angles)

    np.testing.assert_allclose(tracer.jit(tracer.grad(cost))(ANGLES, SEED), gradient(ANGLES), atol=1e-5)
    if not is_mixed:
        np.testing.assert_allclose(tracer.jit(tracer.hessian(cost))(ANGLES, SEED), slopes(gradient, ANGLES), atol=1e-4)
    assert loops


def test_a_round_without_rows_runs_between_two_loops(loops):
    steps = [*random_steps(0, 3, 8), ("matrix", [2, 0], (0, [("m3", 0)])), *random_steps(1, 3, 9, prefix="n")]
    run = runner(steps, 3)
    vector, outcomes = tracer.jit(run)(ANGLES, SEED)
    assert loops == [8, 9]
    assert outcomes == run(ANGLES, SEED)[1]
    np.testing.assert_allclose(vector, followed(steps, 3, ANGLES, outcomes), atol=1e-12)


def test_long_runs_on_a_large_state_and_unfused_circuits_stay_out_of_the_loop(loops):
    layer = b.chain(*[b.repeat(14, b.H)] * 3, b.put(14, 0, b.measurement("m")), b.when("m", b.put(14, 0, b.X)))
    tracer.code_hlo(lambda seed: b.apply(b.zero_state(14), b.chain([layer] * 8), seed).outcomes, SEED)
    tracer.code_hlo(runner(random_steps(0, 3, 8), 3), ANGLES, SEED, fuse=False)
    assert not loops


def test_errors_are_those_of_a_plain_call(loops):
    rounds = b.chain([b.put(2, 0, b.measurement("m"))] * 9)
    run = tracer.jit(lambda vector, seed: b.apply(b.from_vector(vector), rounds, seed).outcomes["m"])
    assert run(np.array([0, 1, 0, 0j]), SEED) == 1
    for bad in (0, np.nan, np.inf):
        with pytest.raises(ValueError, match="cannot be measured"):
            run(np.array([bad, 0, 0, 0j]), SEED)
    assert loops == [9]
    for block, message in [
        (b.when("other", b.put(2, 0, b.X)), "no measurement named"),
        (b.when("m", b.put(2, 0, b.X), 2), "never holds"),
        (b.when("m", b.put(2, 0, b.measurement("inner"))), "inside `when`"),
        (b.control(2, 0, 1, b.measurement("inner")), "quantum control"),
    ]:
        with pytest.raises(ValueError, match=message):
            tracer.code_hlo(lambda seed, last=block: b.apply(b.zero_state(2), b.chain(rounds, last), seed), SEED)
