"""Applying the steps to the whole state, and undoing them for the gradient.

The state is held as real pairs, since XLA's real matrix product is the faster. Each step gathers its qubits into the
low bits of the index, through its CNOTs, and multiplies. Nothing is stored for the backward pass.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Array
from blocks.engine import products
from blocks.engine.planner import Plan
from blocks.engine.schedule import Step


def run(plan: Plan, vector: Array) -> Array:
    nqubits = len(vector).bit_length() - 1
    forward, backward, conditions = _tables(plan.steps, nqubits)
    pairs = np.stack([vector.real, vector.imag], -1)
    if plan.products:
        weights = _real_form(products.multiply_out(plan.products, vector.dtype))
        pairs = _reversible(forward[:-1], backward[:-1], conditions)(pairs.reshape(-1, weights.shape[-1]), weights)
    pairs = _permutation(forward[-1], backward[-1])(pairs.reshape(-1, 2))
    return pairs[:, 0] + pairs[:, 1] * 1j


def _real_form(matrices: Array) -> Array:
    """The real matrices that do the same to rows of interleaved real and imaginary parts."""
    re, im = matrices.mT.real, matrices.mT.imag
    size = 2 * matrices.shape[-1]
    return np.stack([np.stack([re, im], -1), np.stack([-im, re], -1)], 2).reshape(-1, size, size)


def _tables(steps: Sequence[Step], nqubits: int) -> tuple[Array, Array, Array | None]:
    """For each step: its gather, the reverse gather, and the mask and value of its conditions on the index.

    A gather is linear over the bits of the index, so it is the XOR of a table for the low bits and one for the high.
    """
    order = list(range(nqubits))
    forward, backward, conditions = [], [], []
    for step in steps:
        # Where flipping a qubit leads in the old index, and which old index bits add up to the qubit.
        flips = {qubit: 1 << place for place, qubit in enumerate(order)}
        parities = dict(flips)
        for control, target in step.cnots:
            flips[control] ^= flips[target]
            parities[target] ^= parities[control]
        order = [*step.qubits, *(q for q in order if q not in step.qubits)] if step.qubits else sorted(order)
        forward.append([flips[qubit] for qubit in order])
        backward.append([parities[qubit] for qubit in order])
        bits = [(1 << order.index(qubit), value) for qubit, value in step.conditions]
        conditions.append([sum(bit for bit, _ in bits), sum(bit * value for bit, value in bits)])
    dtype = np.uint32 if nqubits <= 32 else np.int64
    places = np.arange(nqubits)
    transposed = ((np.array(backward)[:, :, None] >> places & 1) << places[:, None]).sum(1)
    masks = np.array(conditions[:-1], dtype) if np.any(conditions) else None
    return _spans(np.array(forward, dtype)), _spans(transposed.astype(dtype)), masks


def _spans(columns: Array) -> Array:
    def span(part: Array) -> Array:
        table = np.zeros((len(part), 1), part.dtype)
        for column in part.T:
            table = np.hstack([table, table ^ column[:, None]])
        return table

    half = columns.shape[1] // 2
    return np.hstack([span(columns[:, :half]), span(columns[:, half:])])


def _moved(state: Array, table: Array) -> Array:
    low = 1 << ((state.size // 2).bit_length() - 1) // 2
    indices = table[low:, None] ^ table[:low]
    return np.take(state.reshape(-1, 2), indices, 0, mode="clip").reshape(state.shape)


def _permutation(forward: Array, backward: Array) -> Any:
    @tracer.custom_vjp
    def permute(state: Array) -> Array:
        return _moved(state, tracer.unfolded(forward))

    permute.defvjp(lambda state: (permute(state), None), lambda _, change: [_moved(change, tracer.unfolded(backward))])
    return permute


def _where_met(condition: Array | None, then: Array, otherwise: Array) -> Array:
    if condition is None:
        return then
    size = then.size // 2
    low = 1 << size.bit_length() // 2
    high_bits = np.arange(0, size, low, dtype=condition.dtype) & condition[0]
    low_bits = np.arange(low, dtype=condition.dtype).repeat(2) & condition[0]
    return np.where((high_bits[:, None] | low_bits).reshape(then.shape) == condition[1], then, otherwise)


def _reversible(forward: Array, backward: Array, conditions: Array | None) -> Any:
    def apply_step(state: Array, step: Any) -> Any:
        weights, table, condition = step
        state = _moved(state, table)
        return _where_met(condition, state @ weights, state), None

    def undo_step(states: Any, step: Any) -> Any:
        weights, table, condition = step
        state, change = (_where_met(condition, item @ weights, item) for item in states)
        gradient = state.T @ _where_met(condition, states[1], 0)
        return (_moved(state, table), _moved(change, table)), gradient

    @tracer.custom_vjp
    def sweep(state: Array, weights: Array) -> Array:
        return tracer.scan(apply_step, state, (weights, forward, conditions))[0]

    def keep_final_state(state: Array, weights: Array) -> Any:
        final = sweep(state, weights)
        return final, (final, weights)

    def sweep_back(saved: Any, change: Array) -> Any:
        final, weights = saved
        (_, change), gradient = tracer.scan(
            undo_step, (final, change), (weights.mT, backward, conditions), reverse=True
        )
        return change, gradient

    sweep.defvjp(keep_final_state, sweep_back)
    return sweep
