"""Mistakes, and odd names, that once gave a wrong result or an obscure error."""

import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Operator

import blocks as b
import tracer

HEAD = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "x q[99999999999999999999999];", "line 4: 9+ is too large"),
        ("OPENQASM 3;\n/* a\nb */ qubit[999999999] q;", "line 3: 9+ is too large"),
        (HEAD + "rx(1e308 * 10) q;", "an angle is inf"),
        (HEAD + "gate g(t) a { rx(1 / t) a; } g(0) q[0];", "the program: .*divide by zero"),
        (HEAD + "rx(1 / =) q;", "the program: single equals"),
    ],
)
def test_malformed_openqasm(text, message):
    with pytest.raises(ValueError, match=message):
        b.from_qasm(text)


def test_openqasm_may_give_a_legacy_name_another_meaning(tmp_path):
    own, calls = "gate p(t) a { rx(t) a; }\ngate swap a,b { p(1) a; cx a,b; }\n", "p(0.3) q[1]; swap q[0],q[1];"
    (tmp_path / "own.inc").write_text(own)
    (tmp_path / "a.qasm").write_text(HEAD + 'include "own.inc";' + calls)
    for source in (HEAD + own + calls, tmp_path / "a.qasm"):
        np.testing.assert_allclose(b.mat(b.from_qasm(source)), Operator(qasm2.loads(HEAD + own + calls)), atol=1e-14)
    assert b.gatecount(b.from_qasm(HEAD + "gate sx a { sdg a; h a; sdg a; } sx q[0];")) == {"SX": 1}


def test_a_long_parameter_vector_keeps_its_order():
    circuit, x = QuantumCircuit(1), np.arange(12.0)
    for angle in ParameterVector("θ", 12):
        circuit.rx(angle, 0)
        circuit.t(0)
    ansatz, expected = b.from_qasm(qasm3.dumps(circuit)), Operator(circuit.assign_parameters(x))
    assert ansatz.names[-2:] == ("_θ_10_", "_θ_11_")
    for found in (b.mat(ansatz(x)), Operator(b.to_qiskit(ansatz).assign_parameters(x))):
        np.testing.assert_allclose(found, expected, atol=1e-13)


@pytest.mark.parametrize("name", ['a"\\ @%é', "\n}", "h", "pi", "CNOT", "phase"])
def test_a_name_stays_a_name(name):
    def function(a):
        return [[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]]

    function.__name__, flip = name, b.matblock([[0, 1j], [1, 0]], name)
    module = tracer.code_hlo(lambda a: b.mat(b.gate(function)(a)), 0.3, optimize=False)
    np.testing.assert_allclose(tracer.Module.parse(str(module)).run(0.3), function(0.3))
    assert "\n" not in repr(flip) + b.draw(flip) and b.depth(flip) == 1
    assert "Ry" in b.gatecount(b.transform(flip, "decompose"))
    circuit = b.chain(b.put(2, 0, b.chain(flip, b.measurement(name))), b.when(name, b.put(2, 1, flip)))
    for version in (2, 3):
        state = b.apply(b.zero_state(2), b.from_qasm(b.to_qasm(circuit, version)), 0)
        assert b.probs(state)[3] == pytest.approx(1)


def test_an_outcome_that_cannot_come():
    first, second = b.put(2, 0, b.measurement("m")), b.when("m", b.put(2, 1, b.X), 2)
    measured = tracer.jit(lambda: b.apply(b.zero_state(2), first, 0))()
    for run in (
        lambda: b.apply(b.zero_state(2), b.chain(first, second)),
        lambda: b.apply(pickle.loads(pickle.dumps(b.density_matrix(measured))), second),
        lambda: b.to_qiskit(b.chain(first, second)),
    ):
        with pytest.raises(ValueError, match="never holds: the outcomes of 'm' go up to 1"):
            run()
    for value in (-1, 0.5):
        with pytest.raises(ValueError, match="is never"):
            b.when("m", b.X, value)


def test_the_length_of_a_batch():
    batch, one = b.random_state(2, 0, batch=3), b.zero_state(2)
    assert (len(batch), len(batch[:0]), b.probs(batch[:0], 0).shape) == (3, 0, (0, 2)) and one
    with pytest.raises(TypeError, match="only a batch"):
        len(one)
    with pytest.raises(ValueError, match="is empty"):
        b.apply(batch[:0], b.CNOT)


def test_a_chain_of_an_array():
    assert b.chain(np.array([b.X, b.Y])) == b.chain(b.X, b.Y)
    with pytest.raises(TypeError, match="for a matrix, use matblock"):
        b.chain(np.eye(2))


def test_a_mistyped_keyword():
    with pytest.raises(TypeError, match="vqe got an unexpected keyword argument 'max_iter': did you mean 'maxiter'"):
        b.vqe(b.Z, b.Ry, [0.1], max_iter=3)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_is_not_dropped_and_leaves_no_checkpoint(weight, tmp_path):
    def ansatz(x):
        return b.chain(b.put(8, 0, b.X), b.put(8, (0, 1), b.single_excitation(x[0])))

    hamiltonian = b.pauli(8, "Z") + weight * b.pauli(8, "XX")
    assert not np.isfinite(b.mat(b.Z + weight * b.X)).all()
    with pytest.warns(RuntimeWarning, match="the minimisation stopped"):
        assert b.vqe(hamiltonian, ansatz, [0.1], "Powell", checkpoint=tmp_path / "run").status == "nan"
    assert not (tmp_path / "run").exists()
    with pytest.raises(ValueError, match="the Hamiltonian has a NaN or an infinity"):
        b.adapt_vqe(hamiltonian, [b.pauli(8, "Y")])


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(
    ("channel", "good", "bad"),
    [
        (b.bit_flip, 1.0, 1.5),
        (b.amplitude_damping, 0.0, -0.1),
        (lambda p: b.depolarising(p, 3), 1.01, 1.1),
        (lambda t2: b.thermal_relaxation(1, t2, 0.5), 2.0, 2.5),
    ],
)
def test_a_traced_rate_is_checked_as_a_plain_one_is(channel, good, bad, fuse):
    def run(rate):
        return b.probs(b.apply(b.zero_state(channel(rate).nqubits), channel(rate)))

    compiled = tracer.jit(run, fuse=fuse)
    np.testing.assert_allclose(compiled(good), run(good), atol=1e-12)
    for function in (run, compiled):
        with pytest.raises(ValueError, match=r"must be|out of its range"):
            function(bad)


def test_a_gate_that_is_unitary_only_on_the_samples():
    @b.gate
    def leaky(a):
        return np.diag(np.stack([1, np.where((a > 3) & (a < 3.2), 0.5, 1)]))

    slope = tracer.grad(lambda x: b.expect(b.X, b.apply(b.zero_state(1), b.chain(b.Ry(x[0]), leaky(x[1])))))
    assert slope(np.array([0.3, 1.0])) == pytest.approx([np.cos(0.3), 0])
    with pytest.raises(ValueError, match="leaky is unitary at most angles, but not at these"):
        slope(np.array([0.3, 3.1]))


def test_a_checkpoint_of_another_problem_with_the_same_energy_at_its_end(tmp_path):
    path = tmp_path / "run.npz"
    assert b.vqe(-b.Z, lambda x: b.Ry(x[0]), [0.0], checkpoint=path).energy == pytest.approx(-1)
    with pytest.raises(b.CheckpointError, match="another Hamiltonian"):
        b.vqe(5 * b.X - b.Z, lambda x: b.Ry(x[0]), [0.0], checkpoint=path)
