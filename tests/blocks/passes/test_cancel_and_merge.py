import numpy as np
import pytest

import blocks
import tracer
from blocks import (
    CNOT,
    CZ,
    P0,
    SX,
    H,
    Rx,
    Ry,
    Rz,
    S,
    SXdag,
    X,
    Z,
    apply,
    chain,
    control,
    expect,
    gatecount,
    mat,
    parameters,
    pauli,
    put,
    rot,
    shift,
    transform,
    zero_state,
)
from tests import circuits
from tests.oracles import assert_same, finite_differences, sample

BOTH = "cancel-inverses,merge-rotations"


def on(n, *pairs):
    return chain(n, [put(n, *pair) for pair in pairs])


def counts_when_traced(circuit, pipeline):
    return tracer.jit(lambda x: dict(gatecount(transform(circuit(x), pipeline))))(sample(3))


def test_cases_that_other_compilers_have_got_wrong():
    assert transform(on(2, (0, H), *[(0, H), (1, H)] * 4), "cancel-inverses") == on(2, (0, H))
    assert transform(on(2, ((0, 1), CNOT), ((1, 0), CNOT)), BOTH) == on(2, ((0, 1), CNOT), ((1, 0), CNOT))
    for pipeline in BOTH.split(","):
        assert transform(chain(shift(0.3), shift(-0.3), shift(0.3)), pipeline) == on(1, (0, shift(0.3)))
        assert transform(chain(Rx(1.2), Rx(1.2).adjoint()), pipeline) == on(1)
    assert_same(mat(transform(on(2, (1, SXdag), (0, SX), (1, SXdag)), BOTH)), mat(on(2, (0, SX), (1, X))))
    assert_same(mat(transform(control(2, 0, 1, chain(Rz(np.pi), Rz(np.pi))), BOTH)), mat(put(2, 0, Z)))


@pytest.mark.parametrize("angle", [0.0, np.pi])
def test_a_traced_angle_stays_whatever_its_first_value(angle):
    cost = lambda t: expect(blocks.Y, apply(zero_state(1), chain(Rx(t / 2), X, Rx(t / 2), X)))  # noqa: E731
    assert tracer.jit(tracer.grad(cost), pipeline=BOTH + ",fuse-gates")(angle) == pytest.approx(-np.cos(angle))


def test_cancelling_across_commuting_gates():
    between = [(0, Rz(1)), (1, X), ((0, 2), CNOT), ((2, 1), CNOT)]
    assert transform(on(3, ((0, 1), CNOT), *between, ((0, 1), CNOT)), "cancel-inverses") == on(3, *between)
    assert transform(chain(CZ, control(2, 1, 0, Z), blocks.SWAP, put(2, (1, 0), blocks.SWAP)), "cancel-inverses") == on(
        2
    )
    assert gatecount(transform(chain(blocks.SWAP, CZ, blocks.SWAP), "cancel-inverses")) == {"CZ": 1}
    assert gatecount(transform(chain(S, *[Rz(1)] * 500, S.adjoint()), "cancel-inverses")) == {"Rz": 500}
    for stuck in (
        chain(P0, P0),
        chain(H, Z, H),
        chain(X, blocks.bit_flip(0.1), X),
        chain(X, blocks.measurement("m"), X),
    ):
        assert gatecount(transform(stuck, BOTH)) == gatecount(stuck)
    deep = circuits.random_circuit(0, 5, 200, sample(3))
    assert transform(chain(deep, deep.adjoint()), "cancel-inverses") == on(5)


def test_traced_angles_cancel_and_merge():
    def there_and_back(x):
        circuit = circuits.random_circuit(1, 4, 40, x, "named")
        return chain(circuit, circuit.adjoint())

    def bonds(x):
        return chain(rot(pauli(2, word), angle) for angle in x for word in ("XX", "YY", "ZZ"))

    assert not set(counts_when_traced(there_and_back, BOTH))
    assert counts_when_traced(bonds, "merge-rotations") == {"Rxx": 1, "Ryy": 1, "Rzz": 1}
    assert counts_when_traced(lambda x: chain(Rz(2 * x[0]), S, Rz(-x[0]), Rz(-x[0]), Ry(x[1])), "merge-rotations") == {
        "S": 1,
        "Ry": 1,
    }
    assert_same(
        tracer.jit(lambda x: parameters(transform(chain(map(Rx, x)), "merge-rotations")))(sample(40)),
        sample(40).sum(keepdims=True),
    )


def crowded_circuit(seed, x):
    """Few kinds of gates on few qubits, so that many meet."""
    rng, kinds = np.random.default_rng(seed), [Rx, Ry, Rz, shift, blocks.phase, blocks.single_excitation]
    pool = [X, Z, H, S, SX, CNOT, CZ, blocks.SWAP, blocks.ISWAP, P0 + 1]
    pool += (
        [kind(x[0]) for kind in kinds] + [rot(pauli(2, word), x[1]) for word in ("XX", "YY", "XZ")] + [blocks.fSim(*x)]
    )
    pool, gates = [pool[i] for i in rng.choice(len(pool), 4)], []
    for _ in range(60):
        gate, order = pool[rng.integers(4)], rng.permutation(3).tolist()
        controls = order[gate.nqubits :][: int(rng.random() < 0.3)]
        gate = gate.adjoint() if rng.random() < 0.5 else gate
        gates.append(control(3, controls, order[: gate.nqubits], gate, rng.integers(0, 2, len(controls))))
    return chain(gates)


@pytest.mark.parametrize("pipeline", [*BOTH.split(","), f"{BOTH},{BOTH}"])
def test_the_passes_keep_the_matrix(pipeline):
    removed = 0
    for seed in range(60):
        circuit = (
            crowded_circuit(seed, sample(2)) if seed > 5 else circuits.random_circuit(seed, 3, 30, sample(2), "any")
        )
        result = transform(circuit, pipeline)
        np.testing.assert_allclose(mat(result), mat(circuit), atol=1e-12 * np.abs(mat(circuit)).max())
        removed += gatecount(circuit).total() - gatecount(result).total()
    assert removed > 200


@pytest.mark.parametrize("seed", range(3))
def test_circuit_passes_run_in_a_pipeline_with_module_passes(seed):
    def cost(x):
        return expect(
            blocks.heisenberg(3),
            apply(zero_state(3), chain(circuits.random_circuit(seed, 3, 9, x, "named"), blocks.repeat(3, H))),
        )

    pipeline = f"{BOTH},decompose,{BOTH},fuse-gates,inline,cse"
    np.testing.assert_allclose(
        tracer.jit(tracer.grad(cost), pipeline=pipeline)(sample(2)), finite_differences(cost, sample(2)), atol=1e-8
    )


def test_passes_in_the_wrong_place_are_refused():
    with pytest.raises(ValueError, match="must come before"):
        tracer.jit(np.sin, pipeline="cse,cancel-inverses")
    for name in ("cse", "fuse-gates"):
        with pytest.raises(ValueError, match=f"{name} .* cannot transform a block"):
            transform(X, name)


@pytest.mark.parametrize("large", [1e8, 1e-17])
def test_the_size_of_a_generator_does_not_make_gates_commute(large):
    shared, scale = max(large, 1) * pauli(2, "ZI") + pauli(2, "IZ"), min(large, 1)
    a, b = (blocks.time_evolve(scale * (shared + pauli(2, word)), 1 / scale) for word in ("IX", "IY"))
    assert gatecount(transform(chain(a, b, a.adjoint()), BOTH)).total() == 3
    assert not blocks.commutes(shared + pauli(2, "IX"), shared + pauli(2, "IY"))


def test_a_pass_runs_once_for_each_word_of_a_sum(monkeypatch):
    pairs = [(a, b) for a in range(4) for b in range(4) if a != b]
    total = blocks.pauli_sum(4, [(-1, "", ()), *((a - b, word, (a, b)) for a, b in pairs for word in ("XY", "ZZ"))])
    sizes, run = [], blocks.CancelInverses.run
    monkeypatch.setattr(blocks.CancelInverses, "run", lambda self, c: sizes.append(c.nqubits) or run(self, c))
    assert transform(total, BOTH) == chain(put(4, range(4), total))
    assert sizes == [2, 2, 4]
    decomposed = transform(total, "decompose")
    assert set(gatecount(decomposed)) <= {"Ry", "Rz", "phase"}
    assert_same(mat(decomposed), mat(total))
