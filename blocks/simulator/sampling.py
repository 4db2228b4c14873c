"""Probabilities, samples and collapse, in the computational basis. Bit i of an outcome is the i-th qubit asked for."""

import math
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Qubits, mask_of
from blocks.circuits.composites import Locations, locations
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.simulator import randomness
from blocks.simulator.state import DensityMatrix, State, checked_state, over_batch

UNMEASURABLE = "a state whose probabilities add up to 0 or NaN cannot be measured"


def chosen_qubits(state: State, qubits: Locations | None) -> Qubits:
    return locations(checked_state(state).nqubits, range(state.nqubits) if qubits is None else qubits)


def probs(state: State, qubits: Locations | None = None) -> Array:
    """The probability of each outcome on `qubits`, by default on them all."""
    chosen = chosen_qubits(state, qubits)
    if isinstance(state, DensityMatrix):
        weights = state.flat()[..., :: (1 << state.nqubits) + 1].real.copy()
    else:
        vector = state.flat()
        weights = vector.real**2 + vector.imag**2
    return weights if qubits is None else state_indices.by_qubits(weights, chosen).sum(-1)


def sample(state: State, shots: int, seed: Any = None, qubits: Locations | None = None) -> Array:
    """The outcomes of `shots` measurements of copies of the state, as ints."""
    count = randomness.shot_count(shots)
    total = count * math.prod(checked_state(state).batch_shape)
    tracer.require_memory(8 * total, f"a sample of {total:,} shots", plain_copies=4)  # as XLA draws them
    seeds = randomness.seeds(seed, state.batch_shape)
    return over_batch(lambda state, seed: _draw(state, qubits, seed, count)[0], state, seeds)


def _draw(state: State, qubits: Locations | None, seed: Array, count: int) -> tuple[Array, Array]:
    weights = probs(state, qubits)
    total = weights.sum()
    tracer.require((total > 0) & (total < np.inf), UNMEASURABLE)
    return randomness.choice(seed, weights, count), weights


def measure(state: State, qubits: Locations | None = None, seed: Any = None) -> tuple[Array, State]:
    """One outcome, and the normalised state that it leaves."""
    chosen = chosen_qubits(state, qubits)
    return over_batch(lambda one, seed: collapse(one, chosen, seed), state, randomness.seeds(seed, state.batch_shape))


def collapse(state: State, qubits: Qubits, seed: Array) -> tuple[Array, State]:
    (outcome,), weights = _draw(state, qubits, seed, 1)
    size, places = 1 << state.nqubits, np.array(qubits, np.int64)
    pattern = np.sum((outcome >> np.arange(len(qubits)) & 1) << places).astype(state_indices.index_dtype(size))
    kept, weight = state_indices.matching(size, mask_of(qubits), pattern), weights[outcome]
    if state.is_mixed:
        return outcome, state.holding(np.where((kept[:, None] & kept).ravel(), state.flat() / weight, 0))
    return outcome, state.holding(np.where(kept, state.flat() / np.sqrt(weight), 0))
