"""Making a sector's moves in one loop, and undoing them for the gradient.

A turn of the loop works on the whole sector, or where moves touch little of it, on a list of their amplitudes.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.block import Array
from blocks.engine import indices
from blocks.engine.products import numbered
from blocks.engine.sector import Move, Sector

# An amplitude in a list takes as long as this many in the whole sector, and a turn as long as this many more.
_LISTED_COST, _TURN_COST = 2.5, 100


class _Tables(NamedTuple):
    """By row: the amplitudes that change, or None for them all, their partners, and the signs, 0 where idle."""

    targets: Array | None
    partners: Array
    signs: Array


def run(sector: Sector, dtype: Any) -> Array:
    """The amplitudes of the sector's basis states. They are real numbers if they can be."""
    basis, start, moves = sector
    real, length = np.finfo(dtype).dtype, _best_length([len(move.states) for move in moves], len(basis))
    # The states of a move only grow, so without lists its last use will do for all.
    keys = [(move.generator, move.rate, length and len(move.states)) for move in moves]
    (distinct, kinds), latest = numbered(keys), dict(zip(keys, moves))
    parts = [_tables(latest[key], basis, length) for key in distinct]
    edges = np.cumsum([0, *(len(part.signs) for part in parts)]).tolist()
    turns, rows = zip(*((move, row) for move, kind in zip(moves, kinds) for row in range(*edges[kind : kind + 2])))
    tables = _Tables(*(None if column[0] is None else np.concatenate(column) for column in zip(*parts)))
    units: Array = np.array([move.generator.unit for move in turns])
    if not start.imag.any() and not units.imag.any():
        start, units, dtype = start.real, units.real, real
    angles = np.stack([move.base for move in turns], dtype=real) * np.array([m.scale * m.rate for m in turns], real)
    indices.limit_batch(4 * start.nbytes)
    return _reversible(start.astype(dtype), np.array(rows, np.uint32), tables, units.astype(dtype))(angles)


def _best_length(counts: Sequence[int], size: int) -> int:
    """Of the lists, or 0 for none. A longer move takes several turns."""

    def cost(length: int) -> float:
        if not length:
            return len(counts) * (size + _TURN_COST)
        return float(np.ceil(np.divide(counts, length)).sum() * (_LISTED_COST * length + _TURN_COST))

    return min([0, *(2 * math.ceil(max(counts) * 0.8**power / 2) for power in range(24))], key=cost)


def _tables(move: Move, basis: Array, length: int) -> _Tables:
    x = move.generator.x
    firsts = np.sort(move.states[move.states <= move.states ^ x])
    states = np.stack([firsts, firsts ^ x], 1).ravel() if x else firsts  # a pair has to be in one turn
    targets, partners = (np.searchsorted(basis, side).astype(np.uint32) for side in (states, states ^ x))
    signs = np.sign(move.generator.rates(states)).astype(np.int8)
    if length:
        return _Tables(
            *(np.pad(row, (0, -len(row) % length)).reshape(-1, length) for row in (targets, partners, signs))
        )
    whole = _Tables(None, np.zeros((1, len(basis)), np.uint32), np.zeros((1, len(basis)), np.int8))
    whole.partners[0, targets], whole.signs[0, targets] = partners, signs
    return whole


def _row(table: Array | None, row: Array) -> Array:
    return None if table is None else np.take(tracer.asarray(table), row, 0, mode="clip")


def _reversible(start: Array, rows: Array, tables: _Tables, units: Array) -> Any:
    def by_turn(angles: Array) -> Any:
        return np.cos(angles), np.sin(angles) * units, rows

    def turn(vector: Array, move: Any) -> tuple[Array, Array, Array]:
        """The vector after the turn, and from before, the amplitudes that change and the generator's image there."""
        cosine, sine, row = move
        targets, partners, signs = (_row(table, row) for table in tables)
        paired = signs * np.take(vector, partners, mode="clip")
        if targets is None:
            return np.where(signs != 0, cosine, 1) * vector + sine * paired, vector, paired
        own = np.take(vector, targets, mode="clip")
        return tracer.added_at(vector, targets, np.where(signs != 0, cosine - 1, 0) * own + sine * paired), own, paired

    @tracer.custom_vjp
    def evolve(angles: Array) -> Array:
        return tracer.scan(lambda vector, move: (turn(vector, move)[0], None), start, by_turn(angles))[0]

    def keep_final_state(angles: Array) -> Any:
        final = evolve(angles)
        return final, (final, angles)

    def undo(vectors: Any, move: Any) -> Any:
        (state, _, paired), (change, own, _) = (turn(vector, move) for vector in vectors)
        return (state, change), np.sum(np.conj(own) * paired)

    def evolve_back(saved: Any, change: Array) -> Any:
        final, angles = saved
        return [(tracer.scan(undo, (final, change), by_turn(-angles), reverse=True)[1] * units).real]

    evolve.defvjp(keep_final_state, evolve_back)
    return evolve
