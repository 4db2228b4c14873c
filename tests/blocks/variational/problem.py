"""A small problem, both as blocks and as dense matrices."""

import functools

import numpy as np
import optax

from blocks import CNOT, Ry, Rz, chain, pauli_sum, put
from blocks.variational import Eigensolver

WORDS = ["ZZ", "XI", "IX", "YI"]
WEIGHTS = np.array([1.0, 0.5, 0.3, 0.2])
STARTS = np.array([[0.1, -0.2, 0.6, 0.3], [1.0, 0.4, -0.5, 0.2], [-0.7, 1.3, 0.9, -0.4]])
X0 = STARTS[0]
ADAM = optax.adam(0.1)

_I, _X, _Y, _Z = np.eye(2), np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
_LETTERS = {"I": _I, "X": _X, "Y": _Y, "Z": _Z}


def hamiltonian(weights=WEIGHTS):
    return pauli_sum(2, zip(weights, WORDS))


def ansatz(x):
    angles = np.zeros(4)  # takes traced writes only if the tracer finds this function
    angles[:] = x
    a, b, c, d = angles
    return chain(put(2, 0, Ry(a)), put(2, 1, Ry(b)), CNOT, put(2, 0, Ry(c)), put(2, 0, Rz(d)))


@functools.cache
def solver():
    """Shared, so that each program is compiled once."""
    return Eigensolver(hamiltonian(), ansatz)


def matrix(weights=WEIGHTS):
    return sum(weight * np.kron(_LETTERS[high], _LETTERS[low]) for weight, (low, high) in zip(weights, WORDS))


def ground_energy(weights=WEIGHTS):
    return np.linalg.eigvalsh(matrix(weights))[0]


def vector(x, start=0):
    a, b, c, d = (np.cos(t / 2) * _I - 1j * np.sin(t / 2) * g for t, g in zip(x, [_Y, _Y, _Y, _Z]))
    return np.kron(_I, d @ c) @ np.kron(b, a)[[0, 3, 2, 1], start]


def energy(x, start=0):
    state = vector(x, start)
    return np.vdot(state, matrix() @ state).real


def gradient(x):
    """By the parameter-shift rule."""
    return np.array([energy(x + shift) - energy(x - shift) for shift in np.pi / 2 * np.eye(4)]) / 2
