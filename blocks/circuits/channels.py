"""Noise. A channel on k qubits is a linear map on 2k: a density matrix's column bits, then its row bits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Add, Block, Chain, Scale
from blocks.circuits.composites import Put, kron, qubit_count
from blocks.circuits.definitions import gate
from blocks.circuits.gates import Gate, matblock
from blocks.circuits.printing import show
from blocks.circuits.values import Array, real_scalar

# Channels on more qubits than this are applied term by term.
_WIDEST_MATRIX = 2
SLACK = 1e-6  # which single precision meets


class Channel(Block):
    name: str
    superoperator: Block
    shown: tuple[Array, ...]
    is_linear = False

    def __init__(self, name: str, superoperator: Block, *shown: Array) -> None:
        shown = tuple(real_scalar(number, "a rate") for number in shown)
        self._set(name=name, shown=shown, superoperator=superoperator, nqubits=superoperator.nqubits // 2)

    def label(self) -> str:
        return f"{self.name}({', '.join(map(show, self.shown))})" if self.shown else self.name


def probability(value: Any, role: str = "a probability", most: float = 1) -> Array:
    value = real_scalar(value, role)
    if not tracer.is_traced(value) and not 0 <= value <= most:
        raise ValueError(f"{role} must be from 0 to {most:g}, not {value}")
    return value


def _require_rates(*rates: Array) -> None:
    """Traced ones are checked in their gates, all at once. Plain ones already were."""
    if any(map(tracer.is_traced, rates)):
        tracer.require(np.all(np.stack(rates) >= -SLACK), "a noise channel's probability or time is out of its range")


def _sandwich(matrix: Array) -> Array:
    return np.kron(matrix, np.conj(matrix))


# As gates, so that any number of channels with traced rates are one batched call. No square root is taken of a
# probability, which keeps the derivative at 0.


@gate
def relaxation(decay: Array, excitation: Array, coherence: Array) -> Any:
    _require_rates(decay, excitation, 1 - decay - excitation, (1 - decay) * (1 - excitation) - coherence**2)
    return [[1 - excitation, 0, 0, decay], [0, coherence, 0, 0], [0, 0, coherence, 0], [excitation, 0, 0, 1 - decay]]


@gate
def pauli_errors(x: Array, y: Array, z: Array) -> Array:
    _require_rates(x, y, z, 1 - x - y - z)
    errors = (p * (_sandwich(error.elements).real - np.eye(4)) for p, error in zip((x, y, z), paulis.GATES.values()))
    return sum(errors, np.eye(4))


@gate
def depolarise_pair(p: Array) -> Array:
    _require_rates(p, 16 / 15 - p)
    return (1 - p) * np.eye(16) + p / 4 * np.outer(np.eye(4), np.eye(4))


def bit_flip(p: Array) -> Block:
    """X with probability `p`."""
    return Channel("bit_flip", pauli_errors(probability(p), 0, 0), p)


def phase_flip(p: Array) -> Block:
    """Z with probability `p`."""
    return Channel("phase_flip", pauli_errors(0, 0, probability(p)), p)


def pauli_error(x: Array, y: Array, z: Array) -> Block:
    """X, Y or Z, with these probabilities."""
    probability(sum(map(probability, (x, y, z))), "the sum of the probabilities", 1 + SLACK)
    return Channel("pauli_error", pauli_errors(x, y, z), x, y, z)


def depolarising(p: Array, nqubits: int = 1) -> Block:
    """ρ → (1 − p) ρ + p I / 2ⁿ."""
    nqubits = qubit_count(nqubits)
    p = probability(p, "the depolarising parameter", 1 / (1 - 0.25**nqubits))
    if nqubits <= 2:
        return Channel("depolarising", depolarise_pair(p) if nqubits == 2 else pauli_errors(*[p / 4] * 3), p)
    _require_rates(p, 1 / (1 - 0.25**nqubits) - p)
    erase = Chain(Put(2 * nqubits, (q, q + nqubits), pauli_errors(0.25, 0.25, 0.25)) for q in range(nqubits))
    return Channel("depolarising", (1 - p) + p * erase, p)


def amplitude_damping(gamma: Array, excited_population: Array = 0) -> Block:
    """Exchange of energy, with probability `gamma`, with a bath that has this population of |1⟩."""
    gamma, excited = probability(gamma), probability(excited_population, "the excited population")
    return Channel("amplitude_damping", relaxation(gamma * (1 - excited), gamma * excited, np.sqrt(1 - gamma)), gamma)


def phase_damping(gamma: Array) -> Block:
    """Multiplies the off-diagonal elements by √(1 − gamma)."""
    return Channel("phase_damping", relaxation(0, 0, np.sqrt(1 - probability(gamma))), gamma)


def thermal_relaxation(t1: Array, t2: Array, time: Array, excited_population: Array = 0) -> Block:
    """For `time`, populations relax at the rate 1 / `t1` and coherences at 1 / `t2`."""
    t1, t2, time = (probability(value, role, np.inf) for value, role in ((t1, "T1"), (t2, "T2"), (time, "the time")))
    if not tracer.is_traced(t1) and not tracer.is_traced(t2) and not 0 < t2 <= 2 * t1:
        raise ValueError(f"T2 must be above 0 and at most twice T1, but T1 is {t1} and T2 is {t2}")
    gamma, excited = -np.expm1(-time / t1), probability(excited_population, "the excited population")
    superoperator = relaxation(gamma * (1 - excited), gamma * excited, np.exp(-time / t2))
    return Channel("thermal_relaxation", superoperator, t1, t2, time)


def reset(p0: Array = 1, p1: Array = 0) -> Block:
    """Sets the qubit to |0⟩ with probability `p0`, and to |1⟩ with probability `p1`."""
    total = probability(probability(p0) + probability(p1), "the sum of the probabilities", 1 + SLACK)
    shown = () if not tracer.is_traced(total) and p0 == 1 else (p0, p1)
    return Channel("reset", relaxation(p0, p1, 1 - total), *shown)


def weighted_channel(name: str, weights: Sequence[Array], operators: Sequence[Block]) -> Block:
    """ρ → Σ w K ρ K†."""
    matrices = [block.matrix(complex) for block in operators if isinstance(block, Gate)]
    if operators[0].nqubits <= _WIDEST_MATRIX and len(matrices) == len(operators):
        return Channel(name, matblock(sum(w * _sandwich(matrix) for w, matrix in zip(weights, matrices))))
    return Channel(name, Add(Scale(w, kron(k.conjugate(), k)) for w, k in zip(weights, operators)))
