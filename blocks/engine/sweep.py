"""Applying the steps to the whole state, and undoing them for the gradient.

The state is held as real pairs, since XLA's real matrix product is the faster. Each step gathers its qubits into the
low bits of the index, through its CNOTs, and multiplies. Only matrices that are not unitary need states stored.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Array
from blocks.engine import indices, products
from blocks.engine.planner import Plan
from blocks.engine.schedule import Step

# Steps that can be undone get a loop of their own, between others, once storing their states would take this much.
_MOST_STORED_BYTES = 1 << 25


def run(plan: Plan, vector: Array) -> Array:
    nqubits = len(vector).bit_length() - 1
    forward, backward, conditions = _tables(plan.steps, nqubits)
    pairs = np.stack([vector.real, vector.imag], -1)
    if plan.products:
        weights = _real_form(products.multiply_out(plan.products, vector.dtype))
        pairs = pairs.reshape(-1, weights.shape[-1])
        for part, is_reversible in _stretches(plan.products, vector.nbytes):
            tables = (
                [t[part] for t in forward],
                [t[part] for t in backward],
                None if conditions is None else conditions[part],
            )
            pairs = _sweep(*tables, is_reversible)(pairs, weights[part])
    pairs = _permutation([t[-1] for t in forward], [t[-1] for t in backward])(pairs.reshape(-1, 2))
    return pairs[:, 0] + pairs[:, 1] * 1j


def _stretches(matrices: Sequence[products.Product], state_bytes: int) -> Iterator[tuple[slice, bool]]:
    """The steps of each loop, and whether it is undone for the gradient."""
    flags = [product.is_unitary for product in matrices]
    if not all(flags):
        runs = [list(run) for _, run in itertools.groupby(flags)]
        flags = [flag and (len(run) - 2) * state_bytes > _MOST_STORED_BYTES for run in runs for flag in run]
    start = 0
    for flag, run in itertools.groupby(flags):
        yield slice(start, start := start + len(list(run))), flag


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
    dtype = indices.index_dtype(1 << nqubits)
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
    return span(columns[:, half:]), span(columns[:, :half])


def _moved(state: Array, table: Array) -> Array:
    return np.take(state.reshape(-1, 2), table[0][:, None] ^ table[1], 0, mode="clip").reshape(state.shape)


def _permutation(forward: Array, backward: Array) -> Any:
    @tracer.custom_vjp
    def permute(state: Array) -> Array:
        return _moved(state, list(map(tracer.unfolded, forward)))

    permute.defvjp(
        lambda state: (permute(state), None), lambda _, change: [_moved(change, list(map(tracer.unfolded, backward)))]
    )
    return permute


def _where_met(condition: Array | None, then: Array, otherwise: Array) -> Array:
    if condition is None:
        return then
    is_met = indices.matching(then.size, 2 * condition[0], 2 * condition[1])  # the lowest bit is real or imaginary
    return np.where(is_met.reshape(then.shape), then, otherwise)


def _sweep(forward: Array, backward: Array, conditions: Array | None, is_reversible: bool) -> Any:
    def apply_step(state: Array, step: Any, keeps: bool = False) -> Any:
        weights, table, condition = step
        state = _moved(state, table)
        return _where_met(condition, state @ weights, state), state if keeps else None

    def undo_step(carry: Any, step: Any) -> Any:
        (state, later), (weights, table, condition, stored) = carry, step
        state = _where_met(condition, state @ weights, state) if is_reversible else stored
        change = _moved(_where_met(condition, later @ weights, later), table)
        return (_moved(state, table) if is_reversible else None, change), state.T @ _where_met(condition, later, 0)

    @tracer.custom_vjp
    def sweep(state: Array, weights: Array) -> Array:
        return tracer.scan(apply_step, state, (weights, forward, conditions))[0]

    def keep_states(state: Array, weights: Array) -> Any:
        step = functools.partial(apply_step, keeps=not is_reversible)
        final, stored = tracer.scan(step, state, (weights, forward, conditions))
        return final, (final if is_reversible else None, stored, weights)

    def sweep_back(saved: Any, change: Array) -> Any:
        final, stored, weights = saved
        steps = weights.mT, backward, conditions, stored
        (_, change), gradient = tracer.scan(undo_step, (final, change), steps, reverse=True)
        return change, gradient

    sweep.defvjp(keep_states, sweep_back)
    return sweep
