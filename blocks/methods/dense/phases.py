"""A step of diagonal gates, however many, as long as each is on one qubit or two.

Together they turn each amplitude by sᵀΘs, where s is the ±1 signs of the index's bits and a last 1.
The symmetric matrix Θ is their form.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import matrices, paulis
from blocks.circuits.block import Qubits
from blocks.circuits.gates import ConstantGate
from blocks.circuits.parametrised import Kind, Parametrised
from blocks.circuits.values import Array
from blocks.methods.dense.schedule import Step


def forms_of(steps: Sequence[Step], orders: Sequence[Qubits], precision: Any) -> Array:
    """For each step, in its order of the qubits. None if no step has phases."""
    if not any(step.phases for step in steps):
        return None
    dtype = np.finfo(precision).dtype
    size, angles, rates, places = len(orders[0]) + 1, [0.0], [0.0], [0]  # never empty, even if no gate does anything
    for number, (step, order) in enumerate(zip(steps, orders)):
        for node in step.phases:
            gate, bits = node.gate, [*map(order.index, node.qubits), size - 1]
            for row, column, rate in rates_of(gate.kind if isinstance(gate, Parametrised) else gate, node.values):
                angles.append(gate.angles[0] if gate.angles else 1.0)
                rates.append(rate)
                places.append((number * size + bits[row]) * size + bits[column])
    terms = np.stack(angles, dtype=dtype) * np.array(rates, dtype)
    empty = tracer.asarray(np.zeros(len(steps) * size * size, dtype))
    forms = tracer.added_at(empty, np.array(places), terms).reshape(-1, size, size)
    return (forms + forms.mT) / 2


@functools.lru_cache(1024)
def rates_of(gate: Kind | ConstantGate, values: tuple[int, ...]) -> list[tuple[int, int, float]]:
    """The gate's own form for an angle of 1, by row and column, where -1 stands for the constant."""
    if isinstance(gate, Kind):
        generator = gate.generator.elements if gate.generator else matrices.word_matrix(gate.word or "")
        turns = -np.diag(generator).real / 2
    else:
        turns = np.angle(np.diag(gate.elements))
    turns = np.outer(np.eye(2)[values[0]], turns).ravel() if values else turns
    states = np.arange(len(turns))
    rates = paulis.signs(states[:, None], states) @ turns / len(turns)
    return [(*place, rate) for place, rate in zip([(-1, -1), (0, -1), (1, -1), (0, 1)], rates) if rate]


def _signs(nqubits: int, parts: int, dtype: Any = float) -> tuple[Array, list[int]]:
    """For the index in parts, highest first: tables, of which a row of each adds up to s, and their true lengths."""
    edges = list(itertools.pairwise(np.linspace(nqubits, 0, parts + 1).astype(int).tolist()))
    lengths = [1 << stop - start for stop, start in edges]
    tables = np.zeros((parts, max(lengths), nqubits + 1), dtype)
    for table, (stop, start) in zip(tables, edges):
        table[:, start:stop] = paulis.signs(np.arange(len(table))[:, None], 1 << np.arange(stop - start))
    tables[-1, :, -1] = 1
    return tables, lengths


@tracer.outline(inline="never")  # or XLA would take a sine and a cosine for each amplitude
def tables_of(form: Array) -> Array:
    """The phases are a product of these three small tables, one for each pair of thirds of the index."""
    signs = _signs(len(form) - 1, 3, form.dtype)[0]
    halfway = (2 * signs) @ form
    angles = halfway @ np.roll(signs, -1, 0).mT + np.sum(halfway * (signs / 2), -1, keepdims=True)
    return np.cos(angles) + 1j * np.sin(angles)


def factors_of(form: Array) -> list[Array]:
    return factors_in(tables_of(form), len(form) - 1)


def factors_in(tables: Array, nqubits: int) -> list[Array]:
    """The tables, shaped so that their product has a phase for each index."""
    high, middle, low = _signs(nqubits, 3)[1]
    return [tables[0, :high, :middle, None], tables[1, :middle, :low], tables[2, :low, None, :high].T]


def turned(rows: Array, factors: Sequence[Array]) -> Array:
    phases = factors[0] * factors[1] * factors[2]
    pairs = rows.reshape(*phases.shape, 2)
    after = (pairs[..., 0] + 1j * pairs[..., 1]) * phases
    return np.stack([after.real, after.imag], -1).reshape(rows.shape)


def gradient(nqubits: int, rows: Array, changes: Array) -> Array:
    """The gradient in the form, for its symmetric changes, from a state and its cotangent."""
    high, low = (table[:length] for table, length in zip(*_signs(nqubits, 2, rows.dtype)))
    state, change = (array.reshape(len(high), len(low), 2) for array in (rows, changes))
    slopes = change[..., 1] * state[..., 0] - change[..., 0] * state[..., 1]
    by_high = slopes @ low  # the constant makes its last column the sums of rows
    rates = np.concatenate([2 * by_high + high * by_high[:, -1:], low * slopes.sum(0)[:, None]])
    return np.concatenate([high, low]).T @ rates
