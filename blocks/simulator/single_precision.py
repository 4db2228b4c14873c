"""Keeping an operator's constant term out of single precision.

A molecule's constant is thousands of times its other weights. Rounding it, or the norm that it multiplies, would swamp
them, both in the energy and in the gradient.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Add, Block
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods.vectors import pauli_sums
from blocks.simulator.state import State

Terms: TypeAlias = list[Term] | None

_DRIFT = 1e-5  # a squared norm this close to 1 differs from it only by rounding
_GRID = 2.0**50


class Constants(NamedTuple):
    """The constant term of each operator, and whether one is so large that the result needs double precision."""

    weights: Array
    is_dominant: bool

    def added_to(self, rest: Array, state: State, is_one: bool) -> Array:
        """The whole expectations, from `rest`: those of the other terms, with the axes of a batch first."""
        norm: Array = np.float64(1) if state.is_normalised else _squared_norm(state)
        total = rest + (self.weights[0] * norm if is_one else self.weights * norm[..., None])
        return total if self.is_dominant else total.astype(np.complex64 if total.dtype.kind == "c" else np.float32)


def without_constants(ops: Sequence[Block], sums: Sequence[Terms]) -> tuple[list[Block], list[Terms], Constants | None]:
    """The operators and their terms, less the constants, which are None if there are none."""
    rests, rest_sums, constants, sizes = zip(*map(_split, ops, sums))
    if not any(constants):
        return list(ops), list(sums), None
    weights = [pauli_sums.weights_of(terms or [Term(0, 0, 0)]).sum() for terms in constants]
    is_dominant = any(_size(terms) > size or any(t.factors for t in terms) for terms, size in zip(constants, sizes))
    # As a table, they do not keep operators with other constants from sharing a program.
    is_table = tracer.is_tracing() and tracer.may_share() and all(weight.dtype.kind == "f" for weight in weights)
    stacked = tracer.gathered(weights, range(len(weights)), len(weights)) if is_table else np.stack(weights)
    return list(rests), list(rest_sums), Constants(stacked, is_dominant)


def _split(op: Block, terms: Terms) -> tuple[Block, Terms, list[Term], float]:
    """Take the constant terms out of an operator.

    The results are the rest as a block, the rest as terms, the constants, and the sum of the rest's absolute weights.
    Where the rest has terms, those stand for it and the block is not used.
    """
    if terms is not None:
        rest = [term for term in terms if term.x or term.z]
        return op, rest, [term for term in terms if not (term.x or term.z)], _size(rest)
    if not isinstance(op, Add):
        return op, None, [], 0
    parts, constants, size = list[Block](), list[Term](), 0.0
    for block, words, own, own_size in (_split(child, paulis.pauli_terms(child)) for child in op.children()):
        if own and words is not None:
            weighted = ((paulis.weight_of(term), *paulis.word_of(term.x, term.z)) for term in words)
            block = paulis.pauli_sum(op.nqubits, weighted)
        parts, constants, size = [*parts, block], constants + own, size + own_size
    return Add(parts, op.nqubits), None, constants, size


def _size(terms: Sequence[Term]) -> float:
    return sum(abs(term.coefficient) for term in terms)


def _squared_norm(state: State) -> Array:
    """The squared norm in double precision, or exactly 1 if it is within rounding of that, with its true derivative."""
    if state.is_mixed:
        norm = np.sum(state.flat()[..., :: (1 << state.nqubits) + 1].real, -1, dtype=float)
    else:
        values = state.amplitudes().values
        norm = np.sum(values.real**2 + values.imag**2, -1, dtype=float)
    drift = np.rint((norm - 1) * _GRID) * (1 / _GRID)  # rounding to a grid keeps the value and drops the derivative
    return norm - np.where(abs(drift) < _DRIFT, drift, 0)
