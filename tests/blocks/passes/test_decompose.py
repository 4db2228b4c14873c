import math

import numpy as np
import pytest

import blocks
import tracer
from blocks import (
    CNOT,
    CZ,
    RULES,
    SX,
    Decompose,
    H,
    Rx,
    Ry,
    Rz,
    S,
    X,
    Z,
    apply,
    chain,
    control,
    gatecount,
    mat,
    phase,
    probs,
    put,
    rule,
    statevec,
    transform,
    zero_state,
)
from blocks.circuits import named
from blocks.passes.rules import placed
from tests import circuits
from tests.oracles import assert_same, sample

SETS = [("Rz", "Ry", "CNOT"), ("Rz", "SX", "CZ")]
NAMED = [gate for gate in named.CONSTANTS if gate.is_unitary] + [
    kind(*sample(len(kind.angle_names))) for kind in named.KINDS
]
NAMED += [blocks.rot(blocks.pauli(len(word), word), 0.7) for word in ("XX", "ZY", "YZX")] + [blocks.rot(H, 0.7)]


def assert_decomposes(block, gates, **options):
    result = transform(block, Decompose(gates, **options))
    assert set(gatecount(result)) <= {*gates, "phase"} and gatecount(result)["phase"] <= 1
    np.testing.assert_allclose(mat(result), mat(block), atol=1e-11)
    return gatecount(result)


@pytest.mark.parametrize("name", list(RULES))
def test_each_built_in_rule_is_right_under_any_controls(name):
    gate, _, controls = RULES[name].example
    gates = [blocks.dispatch(gate, 5 * sample(len(gate.angles), seed=seed)) for seed in range(2)]
    leaves = [placed(gate, len(controls) + more) for gate in gates for more in (0, 1)]
    assert all(RULES[name].applied(leaf) is not None for leaf in leaves)
    RULES[name].check(leaves)


@pytest.mark.parametrize("gates", SETS)
@pytest.mark.parametrize("gate", NAMED, ids=lambda gate: gate.label())
def test_every_named_gate_controlled_or_not(gate, gates):
    for values in [(), (1,), (0, 1), (1, 1, 0)][: 7 - gate.nqubits]:
        n = gate.nqubits + len(values)
        assert_decomposes(control(n, range(gate.nqubits, n), range(gate.nqubits)[::-1], gate, values), gates)


@pytest.mark.parametrize("seed", range(6))
def test_random_circuits(seed):
    gates = [*SETS, ("Rx", "Rz", "CZ"), ("U3", "CNOT"), ("Rx", "Ry", "CNOT"), ("H", "shift", "CNOT")][seed]
    assert_decomposes(circuits.random_circuit(seed, 4, 12, sample(2), "named"), gates)


def test_known_counts_of_cnots():
    cases = [
        (blocks.Toffoli, 6),
        (blocks.SWAP, 3),
        (control(2, 0, 1, H), 1),
        (control(2, 0, 1, Rx(1)), 2),
        (blocks.ISWAP, 2),
    ]
    assert [assert_decomposes(gate, SETS[0])["CNOT"] for gate, _ in cases] == [count for _, count in cases]
    assert assert_decomposes(blocks.Toffoli, ("H", "T", "T†", "CNOT"))["CNOT"] == 6
    assert gatecount(transform(control(21, range(20), 20, X), "decompose"))["CNOT"] < 4000


def test_a_controlled_decomposition_keeps_the_phase():
    circuit = chain(put(2, 0, H), control(2, 0, 1, transform(H, "decompose")), put(2, 0, H))
    assert probs(apply(zero_state(2), circuit), 0)[0] == pytest.approx(0.853553, abs=1e-6)


def test_costs_choose_the_rules():
    assert gatecount(transform(CNOT, "decompose{gates=[CNOT,CZ,Ry]}")) == {"CNOT": 1}
    assert gatecount(transform(CNOT, "decompose{gates=[CNOT: 10, CZ: 1, Ry: 1]}")) == {"CZ": 1, "Ry": 2}
    assert set(gatecount(transform(H, {"decompose": {"gates": {Rz: 1, Ry: 5, SX: 1}}}))) == {"Rz", "SX", "phase"}
    assert assert_decomposes(blocks.ISWAP, dict.fromkeys(SETS[1], 0))["CZ"] >= 2
    step = Decompose({"C(H)": 2, "Sdag": 0.5}, fixed={H: "h_to_rz_sx"}, target_rules=["x_to_rx"])
    assert tracer.parse_pipeline(step.text()) == (step,)


@rule(H, register=False)
def h_by_ry_x():
    return chain(Ry(np.pi / 2), X)


def test_fixed_rules_and_target_rules():
    assert set(assert_decomposes(H, SETS[0], fixed={H: "h_to_rz_sx"})) == {"Rz", "Ry", "phase"}
    assert assert_decomposes(H, ("H", "X", "Ry"), fixed={"H": h_by_ry_x}) == {"Ry": 1, "X": 1}
    assert assert_decomposes(control(2, 0, 1, H), ("C(Ry)", "CNOT"), target_rules=[h_by_ry_x]) == {
        "C(Ry)": 1,
        "CNOT": 1,
    }
    with pytest.raises(ValueError, match=r"cannot take H to the gate set \{Rz, Ry, CNOT\} by the rules x_to_rx"):
        transform(H, "decompose{target_rules=[x_to_rx]}")


def test_cycles_of_rules_end_in_an_error():
    with pytest.raises(ValueError, match=r"cannot take X to the gate set \{H\}"):
        transform(X, Decompose(["H"], target_rules=["x_to_z", "z_to_x"]))
    itself = rule(X, "x_thrice", register=False)(lambda: X**3)
    assert "X" not in assert_decomposes(X, SETS[0], rules=[itself])
    with pytest.raises(ValueError, match="with X fixed to x_thrice"):
        transform(X, Decompose(fixed={X: itself}))


def test_rules_stay_in_the_ir_until_the_cleanup():
    passes = [
        Decompose(["H", "CZ", "Ry"], rules=[h_by_ry_x]),
        "cancel-inverses",
        "decompose{gates=[Ry,X,CZ],target_rules=[h_by_ry_x]}",
    ]
    circuit = lambda t: chain(put(2, 0, H), CNOT, put(2, 0, Ry(t)))  # noqa: E731
    outside = tracer.Report()
    assert gatecount(transform(circuit(0.3), passes, outside)) == {"Ry": 4, "X": 3, "CZ": 1}
    module = tracer.code_hlo(
        lambda t: statevec(apply(zero_state(2), circuit(t))), 0.3, pipeline=[*passes, "cse"], report=True
    )
    assert_same(module.run(0.3), mat(circuit(0.3))[:, 0])
    for report in (outside, module.report):
        assert [record.name for record in report[:5]] == [
            "circuit",
            "decompose",
            "cancel-inverses",
            "decompose",
            "cleanup",
        ]
        assert ["rule @h_by_ry_x" in record.text for record in report[:5]] == [False, True, True, True, False]
        assert "rule @x_to_z" in report[1].text and "rule @" not in report[4].text
    assert [record.name for record in module.report[5:]] == ["input", "cse"]
    with pytest.raises(ValueError, match="'h_by_ry_x' is not a known rule"):
        transform(H, passes[2])


def test_noise_measurements_and_conditions_pass_through():
    circuit = chain(
        put(2, 0, chain(H, blocks.measurement("m"), blocks.bit_flip(0.1))), control(2, 0, 1, blocks.when("m", H))
    )
    result = transform(circuit, "decompose")
    assert set(gatecount(result)) == {"Rz", "Ry", "CNOT", "phase", "measurement", "bit_flip"}
    for seed in range(4):
        assert_same(mat(apply(zero_state(2), result, seed)), mat(apply(zero_state(2), circuit, seed)))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: rule(H)(lambda: chain(Rz(np.pi), Ry(np.pi / 2))), r"only the global phase differs: add phase\(1.5707"),
        (lambda: rule(Rx)(lambda t: Ry(t)), "the matrices differ"),
        (lambda: rule(Rz, controls=1)(lambda t: Rz(t)), "on 2 qubits, not 1"),
        (lambda: rule(Rx(1))(lambda: X), "without its angles"),
        (lambda: transform(H, "decompose{rules=[h_to_rz_rx]}"), "'h_to_rz_rx' is not a known rule: did you mean"),
        (lambda: transform(CZ, "decompose{gates=[Rz,Ry]}"), r"cannot take CZ to the gate set \{Rz, Ry\}"),
        (lambda: transform(S, "decompose{gates=[rz]}"), "Did you mean 'Rz' for 'rz'"),
        (lambda: transform(blocks.P0, "decompose"), "cannot take P0"),
        (lambda: transform(circuits.squeeze(1), "decompose"), "cannot take squeeze"),
        (lambda: Decompose({Z: -1}), "cost of Z"),
        (lambda: Decompose([phase(1), 3]), "a gate set holds"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


def test_rules_with_weights_conjugates_and_limited_domains():
    by_weight = rule(H, "by_weight", register=False)(lambda: 1j * chain(Rz(np.pi), Ry(np.pi / 2)))
    assert_decomposes(H, SETS[0], fixed={H: by_weight})
    assert_decomposes(blocks.kron(blocks.U3(1, 2, 3), blocks.fSim(1, 2), blocks.shift(1)).conjugate(), SETS[1])
    mix = blocks.gate(lambda p: [[math.sqrt(1 - p), -math.sqrt(p)], [math.sqrt(p), math.sqrt(1 - p)]])
    assert rule(mix, "right", register=False)(lambda p: Ry(2 * math.asin(math.sqrt(p)))).name == "right"
    with pytest.raises(ValueError, match="the matrices differ"):
        rule(mix, register=False)(lambda p: X)
    with pytest.raises(ValueError, match="'Hh' is not a known gate"):
        transform(H, Decompose(fixed={"Hh": by_weight}))
