"""Blocks that are nested deeper than Python can recurse, and copies of blocks."""

import copy
import functools
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
from qiskit.quantum_info import Operator, Pauli

import blocks as b
import tracer
from blocks.circuits import matrices, paulis

DEPTH = 1100
SWAP = np.eye(4)[[0, 2, 1, 3]]
# Each way to add a gate, with what it does to the matrix.
WAYS = {
    "chain": (b.chain, lambda m, g: g @ m),
    "product": (lambda c, g: c @ g, lambda m, g: m @ g),
    "put": (lambda c, g: b.chain(b.put(2, (1, 0), c), g), lambda m, g: g @ SWAP @ m @ SWAP),
    "multiple": (lambda c, g: b.chain(1j * c, g), lambda m, g: 1j * g @ m),
    "adjoint": (lambda c, g: b.chain(c, g).adjoint(), lambda m, g: (g @ m).conj().T),
}


def nested(way, angle=0.3):
    return functools.reduce(WAYS[way][0], [b.put(2, 0, b.Rx(angle)), b.CNOT] * (DEPTH // 2), b.chain(2, []))


def dense(way, angle=0.3):
    rx = np.cos(angle / 2) * np.eye(4) - 1j * np.sin(angle / 2) * np.eye(4)[[1, 0, 3, 2]]
    return functools.reduce(WAYS[way][1], [rx, np.eye(4)[[0, 3, 2, 1]]] * (DEPTH // 2), np.eye(4))


@pytest.mark.parametrize("way", WAYS)
def test_a_deep_block(way):
    block, matrix = nested(way), dense(way)
    assert block == nested(way) != nested(way, 0.4) and hash(block) == hash(nested(way))
    assert block == pickle.loads(pickle.dumps(block)) == copy.deepcopy(block) == copy.copy(block)
    assert b.gatecount(block) == {"Rx": DEPTH // 2, "CNOT": DEPTH // 2} and len(repr(block)) < 400 * DEPTH
    found = [
        b.mat(block.adjoint()).conj().T,
        b.mat(block.conjugate()).conj(),
        b.mat(b.simplify(block)),
        Operator(b.to_qiskit(block)).data,
    ]
    np.testing.assert_allclose(found, [matrix] * 4, atol=1e-10)
    np.testing.assert_allclose(b.mat(b.dispatch(block, 2 * b.parameters(block))), dense(way, 0.6), atol=1e-10)


def test_a_deep_block_goes_into_and_out_of_a_compiled_function():
    adjoint = tracer.jit(lambda block: block.adjoint())(nested("put"))
    np.testing.assert_allclose(b.mat(adjoint), dense("put").conj().T, atol=1e-10)


def test_deep_multiples_are_compiled_and_transformed():
    np.testing.assert_allclose(tracer.jit(lambda t: b.mat(nested("multiple", t)))(0.3), dense("multiple"), atol=1e-10)
    np.testing.assert_allclose(b.mat(b.transform(nested("multiple"), "merge-rotations")), dense("multiple"), atol=1e-10)


def test_deep_multiples_have_properties():
    block, matrix = nested("multiple"), dense("multiple")
    assert b.is_unitary(block) and not b.is_hermitian(block) and not b.commutes(block, b.put(2, 0, b.Z))
    vector, operator = np.eye(4)[0], block + block.adjoint()
    evolved = b.statevec(b.apply(b.zero_state(2), b.time_evolve(operator, 1e-3)))
    np.testing.assert_allclose(evolved, scipy.linalg.expm(-1e-3j * (matrix + matrix.conj().T)) @ vector, atol=1e-10)


def test_deep_weights_that_are_no_phases():
    block = functools.reduce(lambda inner, _: 1.001 * inner, range(DEPTH), b.projector([1, 1]))
    assert b.is_hermitian(block) and b.expect(block, b.zero_state(1)).dtype == float
    assert "sum of 2 terms" in b.draw(block + b.X)
    np.testing.assert_allclose(b.mat(b.transform(block, "cancel-inverses")), np.full((2, 2), 1.001**DEPTH / 2))


def test_a_long_chain_as_an_argument_has_no_long_concatenation():
    """XLA would compile one in worse than quadratic time."""
    block, function = b.chain(map(b.Ry, np.linspace(0, 1, 300))), lambda block: b.mat(block)[0, 0].real
    lines = [line for line in tracer.code_xla(function, block).splitlines() if " concatenate(" in line]
    assert 0 < max(line.count("%") for line in lines) < 100
    value, gradient = tracer.jit(tracer.value_and_grad(function))(block)
    np.testing.assert_allclose([value, *b.parameters(gradient)], [np.cos(75), *[-np.sin(75) / 2] * 300])


def test_an_adjoint_does_not_redo_the_last():
    first = b.chain(b.S, b.T)
    assert b.chain(first.adjoint(), b.X).adjoint().blocks[1] is first


@b.gate
def tilt(a):
    return [[np.cos(a), 1j * np.sin(a)], [-np.sin(a), 1j * np.cos(a)]]


MANY = "chain(X, SXdag, Rx(1), U3(1, 2, 3), phase(1), rot(H, 1), matblock([[1, 2], [3, 4]]), bit_flip(0.1))"


def test_pickles_come_back_equal_even_from_another_process():
    for item in (tilt(0.1), tilt(0.1).adjoint(), b.rot(b.pauli(3, "XYZ"), 1), b.single_excitation(1)):
        assert pickle.loads(pickle.dumps(item)) == item
    script = f"import pickle, sys; from blocks import *; sys.stdout.buffer.write(pickle.dumps({MANY}))"
    environment = {**os.environ, "PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert pickle.loads(done.stdout) == eval(MANY, vars(b))


def test_whether_all_words_commute_is_as_qiskit_finds():
    rng, answers = np.random.default_rng(0), []
    for _ in range(300):
        words = ["".join(row) for row in rng.choice(list("IIIXYZ"), (4, 3))]
        answers.append(all(Pauli(one).commutes(Pauli(other)) for one in words for other in words))
        assert paulis.all_commute([paulis.pauli_terms(b.pauli(3, word))[0] for word in words]) == answers[-1]
    assert 10 < sum(answers) < 290
    assert paulis.all_commute([paulis.Term(x, 0) for x in range(50_000)])  # pair by pair, this would take an hour


def test_no_cache_keeps_a_large_matrix():
    kind, matrix = weakref.ref(b.rot(b.repeat(7, b.H), 0.1).kind), weakref.ref(matrices.word_matrix("XYZXYZX"))
    assert kind() is None and matrix() is None


def test_eight_threads_trace_and_run_at_once():
    def work(number):
        def cost(angle):
            circuit = b.chain(b.rot(b.H, angle).adjoint(), *[b.Ry(angle)] * number, b.Rz(0.1))
            return b.expect(b.Z, b.apply(b.zero_state(1), circuit))

        return tracer.jit(cost)(0.2)

    x, z = 0.5 - np.cos(0.2) / 2, 0.5 + np.cos(0.2) / 2  # of the Bloch vector after `rot`
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(work, range(8)))
    np.testing.assert_allclose(found, z * np.cos(0.2 * np.arange(8)) - x * np.sin(0.2 * np.arange(8)))
