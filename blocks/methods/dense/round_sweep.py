"""The loop over the turns of a dynamic circuit. Its derivatives hold the outcomes fixed."""

from typing import Any

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.dense.rounds import RoundTables
from blocks.methods.dense.row_sweep import after_rows
from blocks.methods.dense.rows import RowTables

_IDLE_FACTORS = (1, 1, 0, 0, 0, 0)  # of a row that changes nothing, at an angle of 0


def after_rounds(vector: Array, is_mixed: bool, fractions: Array, tables: RoundTables) -> tuple[Array, Array]:
    """The final vector and record. The record's last slot is -1 if some state could not be measured.

    `fractions` has a random number in (0, 1] for each measurement.
    """
    noise = tables.noise

    def take_turn(carry: Any, turn: Any) -> Any:
        (vector, record, fraction), (gates, tests, reading, channel) = carry, turn
        holds = np.all((np.take(record, tests[..., 0], mode="clip") == tests[..., 1]) | (tests[..., 1] < 0), -1)
        vector = after_rows(vector.reshape(1, -1, 1), _idle_unless(holds[:-1], gates)).ravel()
        if noise is not None:
            kind, bits, flips = channel
            weights = np.take(noise.weights, np.where(holds[-1], kind, 0), 0, mode="clip")
            vector = _after_channel(vector, weights, bits, flips)
        mask, slot, is_first = reading[0].astype(np.uint32), reading[1], reading[2] != 0
        fraction = np.where(is_first, np.take(fractions, reading[3], mode="clip"), fraction)
        vector, bit, fraction, is_valid = _measured(vector, is_mixed, mask, fraction)
        is_written = (np.arange(len(record)) == slot) & (mask != 0)
        record = np.where(is_written, np.where(is_first, 0, 2 * record) + bit, record)
        return (vector, np.where(is_valid, record, -1), fraction), None

    turns = tables.gates, tables.tests, tables.readings, noise and (noise.kinds, noise.bits, noise.flips)
    start = vector, tables.record.astype(np.int64), np.float64(1)
    vector, record, _ = tracer.scan(take_turn, start, turns)[0]
    return vector, record


def _idle_unless(holds: Array, gates: RowTables) -> RowTables:
    """The masks stay as they are, so that a batch of seeds shares the indices that follow from them."""
    factors = np.where(holds[:, None, None], gates.factors, np.array(_IDLE_FACTORS, gates.factors.dtype))
    return gates._replace(factors=factors, angles=np.where(holds, gates.angles, 0))


def _indices(size: int) -> Array:
    high, low = state_indices.halves(size)
    return (state_indices.kept_small(high, size)[:, None] + low).ravel()


def _after_channel(vector: Array, weights: Array, bits: Array, flips: Array) -> Array:
    index = _indices(len(vector))
    pattern = sum((index & bits[place] != 0).astype(np.int32) << place for place in range(4))
    terms = np.take(weights, pattern, 1, mode="clip") * np.take(vector, index ^ flips[:, None], mode="clip")
    return terms.sum(0)


def _measured(vector: Array, is_mixed: bool, mask: Array, fraction: Array) -> Any:
    """Measure the qubit in `mask`, if there is one. Gives the vector, the bit, a fraction, and whether it could.

    The bit is 1 if `fraction` lies beyond the share of the probability that 0 has. The new fraction is its place within
    the bit's share, so reading several qubits from the highest down gives what one draw among all their outcomes does.
    """
    nqubits = len(vector).bit_length() - 1 >> is_mixed
    weights = vector[:: (1 << nqubits) + 1].real if is_mixed else vector.real**2 + vector.imag**2
    is_one = _indices(len(weights)) & mask != 0
    zero, one = np.sum(np.where(is_one == np.array([[False], [True]]), weights, 0), 1, dtype=float)
    total, is_idle = zero + one, mask == 0
    bit = (one > 0) & ((fraction * total > zero) | (zero <= 0))
    weight = np.where(is_idle, 1, np.where(bit, one, zero))
    scale = (1 / (weight if is_mixed else np.sqrt(weight))).astype(weights.dtype)
    is_kept = is_one == bit
    vector = np.where((is_kept[:, None] & is_kept).ravel() if is_mixed else is_kept, vector * scale, 0)
    fraction = (fraction * total - np.where(bit, zero, 0)) / weight
    return vector, bit, fraction, is_idle | ((total > 0) & (total < np.inf))
