"""Making a sector's moves in one loop, and undoing them for the gradient.

A turn of the loop works on the whole sector, or where moves touch little of it, on a list of their amplitudes.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.dense.products import numbered
from blocks.methods.sector.reach import PairMove, Sector
from blocks.methods.target import active_target


class _Tables(NamedTuple):
    """By row: the amplitudes that change, or None for them all, their partners, and the signs, 0 where idle."""

    targets: Array | None
    partners: Array
    signs: Array


class _Turns(NamedTuple):
    """By turn: the row of the tables, and 1 or i, which is `Generator.unit`."""

    tables: _Tables
    rows: Array
    units: Array


def run(sector: Sector, dtype: Any) -> Array:
    """The amplitudes of the sector's basis states. They are real numbers if they can be."""
    basis, start, moves = sector
    real, length = np.finfo(dtype).dtype, _best_length([len(move.states) for move in moves], len(basis))
    if not start.imag.any() and all(move.generator.unit == 1 for move in moves):
        start, dtype = start.real, real
    turns, angles = [], []
    for column in [moves] if length else _with_diagonals_beside(moves):
        found, owners = _turns(column, basis, length, dtype)
        turns.append(found)
        scales = np.array([move.scale * move.rate for move in owners], real)
        angles.append(np.stack([move.base for move in owners], dtype=real) * scales)
    state_indices.limit_batch(4 * start.nbytes)
    return _reversible(start.astype(dtype), turns)(angles)


def _with_diagonals_beside(moves: Sequence[PairMove]) -> list[Sequence[PairMove]]:
    """The moves, and beside each the diagonal one after it that commutes with it, if many have such a one."""
    firsts: list[PairMove] = []
    seconds: dict[int, PairMove] = {}
    for move in moves:
        is_free = firsts and len(firsts) - 1 not in seconds and not move.generator.x
        if is_free and not any((firsts[-1].generator.x & z).bit_count() % 2 for z, _ in move.generator.words):
            seconds[len(firsts) - 1] = move
        else:
            firsts.append(move)
    if 3 * len(seconds) < len(firsts):
        return [moves]
    idle = next(iter(seconds.values()))._replace(base=0.0)
    return [firsts, [seconds.get(place, idle) for place in range(len(firsts))]]


def _turns(moves: Sequence[PairMove], basis: Array, length: int, dtype: Any) -> tuple[_Turns, Sequence[PairMove]]:
    """With the move that each is a part of."""
    # The states of a move only grow, so without lists its largest use will do for all.
    keys = [(move.generator, move.rate, length and len(move.states)) for move in moves]
    largest = dict(sorted(zip(keys, moves), key=lambda item: len(item[1].states)))
    distinct, kinds = numbered(keys)
    parts = [_tables(largest[key], basis, length) for key in distinct]
    edges = np.cumsum([0, *(len(part.signs) for part in parts)]).tolist()
    owners, rows = zip(*((move, row) for move, kind in zip(moves, kinds) for row in range(*edges[kind : kind + 2])))
    tables = _Tables(*(None if column[0] is None else np.concatenate(column) for column in zip(*parts)))
    return _Turns(tables, np.array(rows, np.uint32), np.array([move.generator.unit for move in owners], dtype)), owners


def _best_length(counts: Sequence[int], size: int) -> int:
    """The fastest length of list, or 0 to work on the whole sector. A move on more amplitudes takes several turns."""
    costs = active_target().costs
    is_wasteful = len(counts) * size > max(4 * sum(counts), active_target().largest_idle_tables)

    def cost(length: int) -> float:
        if not length:
            return math.inf if is_wasteful else len(counts) * costs.whole_turn.of(size)
        return float(np.ceil(np.divide(counts, length)).sum() * costs.listed_turn.of(length))

    return min([0, *(2 * math.ceil(max(counts) * 0.8**power / 2) for power in range(24))], key=cost)


def _tables(move: PairMove, basis: Array, length: int) -> _Tables:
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


def _turn(tables: Sequence[_Tables], vector: Array, moves: Any) -> tuple[Array, Array, list[Array]]:
    """The vector after a turn, and from before it, the amplitudes that change and each generator's image there."""
    (cosine, sine, row, _), *diagonal = moves
    targets, partners, signs = (_row(table, row) for table in tables[0])
    paired = signs * np.take(vector, partners, mode="clip")
    if targets is not None:
        own = np.take(vector, targets, mode="clip")
        return (
            tracer.added_at(vector, targets, np.where(signs != 0, cosine - 1, 0) * own + sine * paired),
            own,
            [paired],
        )
    after = np.where(signs != 0, cosine, 1) * vector + sine * paired
    if not diagonal:
        return after, vector, [paired]
    ((cosine, sine, row, _),) = diagonal
    signs = _row(tables[1].signs, row)
    return (np.where(signs != 0, cosine, 1) + sine * signs) * after, vector, [paired, signs * vector]


def _reversible(start: Array, turns: Sequence[_Turns]) -> Any:
    turn = functools.partial(_turn, [column.tables for column in turns])

    def by_turn(angles: Sequence[Array], sign: int) -> Any:
        return [
            (np.cos(a), np.sin(a) * (sign * column.units), column.rows, column.units)
            for a, column in zip(angles, turns)
        ]

    @tracer.custom_vjp
    def evolve(angles: Sequence[Array]) -> Array:
        return tracer.scan(lambda vector, moves: (turn(vector, moves)[0], None), start, by_turn(angles, 1))[0]

    def keep_final_state(angles: Sequence[Array]) -> Any:
        final = evolve(angles)
        return final, (final, angles)

    def undo(vectors: Any, moves: Any) -> Any:
        (state, _, images), (change, own, _) = (turn(vector, moves) for vector in vectors)
        return (state, change), [np.sum((np.conj(own) * image * unit).real) for image, (*_, unit) in zip(images, moves)]

    def evolve_back(saved: Any, change: Array) -> Any:
        final, angles = saved
        return [tracer.scan(undo, (final, change), by_turn(angles, -1), reverse=True)[1]]

    evolve.defvjp(keep_final_state, evolve_back)
    return evolve
