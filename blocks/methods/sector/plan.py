"""Writing a sector's moves as the tables that `turns` runs. All of this is NumPy.

A turn of the loop works on the whole sector, or on a list of amplitudes where the moves touch little of it. A program
that circuits share has tables with room to spare, in a few fixed shapes.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from blocks.circuits.values import Array
from blocks.methods.capacities import capacity, padded
from blocks.methods.dense.products import numbered
from blocks.methods.sector.reach import PairMove, Sector
from blocks.methods.sector.turns import Pairs, Track, Turns
from blocks.methods.target import active_target


class Layout(NamedTuple):
    size: int  # the count of amplitudes, of which the last may be spare
    length: int  # of a list, or 0 if each turn works on the whole sector
    seconds: float  # an estimate for the turns and their gradient
    is_shared: bool


class Angles(NamedTuple):
    """A track's angle in each turn is a base, which may be traced, times a plain scale."""

    bases: list[Array]
    scales: Array


def room_for_states(count: int) -> int:
    """The count of amplitudes that a shared program has for a sector of `count` states."""
    return capacity(count, active_target().fewest_sector_states)


def layout_of(sector: Sector, is_shared: bool) -> Layout:
    """The fastest way to lay out the moves. One that changes more amplitudes than a list holds takes several turns."""
    target, counts = active_target(), np.array([len(move.states) for move in sector.moves])
    size = room_for_states(len(sector.basis)) if is_shared else len(sector.basis)
    is_wasteful = len(counts) * size > max(4 * counts.sum(), target.largest_idle_tables)

    def cost(length: int) -> float:
        if not length:
            return math.inf if is_wasteful else len(counts) * target.costs.whole_turn.of(size)
        return float(np.ceil(counts / length).sum() * target.costs.listed_turn.of(length))

    # A list holds whole pairs, so its length is even.
    if is_shared:
        lengths = [1 << power for power in range(1, size.bit_length() - 1) if 1 << power >= target.shortest_list]
    else:
        lengths = [2 * math.ceil(counts.max() * 0.8**power / 2) for power in range(24)]
    length = min([0, *lengths], key=cost)
    return Layout(size, length, 1e-9 * cost(length), is_shared)


def tabulated(sector: Sector, layout: Layout, dtype: Any) -> tuple[Turns, list[Angles]]:
    """The turns, and the angles of each track. The amplitudes are real numbers if they can be."""
    basis, start, moves = sector
    real = np.finfo(dtype).dtype
    if not start.imag.any() and all(move.generator.unit == 1 for move in moves):
        start, dtype = start.real, real
    tracks, angles = [], []
    for sequence in [moves] if layout.length else _with_diagonals_beside(moves):
        pairs, rows, by_turn = _rows(sequence, basis, layout)
        tracks.append(Track(pairs, rows, np.array([move.generator.unit for move in by_turn], dtype)))
        scales = np.array([move.scale * move.rate for move in by_turn], real)
        angles.append(Angles([move.base for move in by_turn], scales))
    turns = Turns(padded(start.astype(dtype), layout.size), tracks)
    return _with_spare_turns(turns) if layout.is_shared else turns, angles


def _with_spare_turns(turns: Turns) -> Turns:
    """The same circuit in tables whose shapes many circuits have. The loop stops before the spare turns."""
    target, used, tracks = active_target(), len(turns.tracks[0].rows), []
    room = capacity(used, target.fewest_rows, 4)
    for pairs, rows, units in turns.tracks:
        count, width = pairs.signs.shape
        height = capacity(count, min(max(target.smallest_sector_tables // width, 1), room))
        pairs = Pairs(*(None if table is None else padded(table, height) for table in pairs))
        tracks.append(Track(pairs, padded(rows, room), padded(units, room)))
    return Turns(turns.start, tracks, np.int64(used))


def _with_diagonals_beside(moves: Sequence[PairMove]) -> list[Sequence[PairMove]]:
    """The moves of one track, or of two if many are followed by a diagonal move that commutes with them.

    Such a move, like the ZZ after an XX + YY, can share a turn with the one before it at almost no cost.
    """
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


def _rows(moves: Sequence[PairMove], basis: Array, layout: Layout) -> tuple[Pairs, Array, Sequence[PairMove]]:
    """The rows of the distinct moves, and for each turn the number of its row and the move that it is a part of."""
    # A later use of a generator moves all the states that an earlier one did, so a whole row for the last serves both.
    keys = [(move.generator, move.rate, layout.length and len(move.states)) for move in moves]
    largest = dict(sorted(zip(keys, moves), key=lambda item: len(item[1].states)))
    distinct, kinds = numbered(keys)
    parts = [_pairs(largest[key], basis, layout) for key in distinct]
    edges = np.cumsum([0, *(len(part.signs) for part in parts)]).tolist()
    by_turn, rows = zip(*((move, row) for move, kind in zip(moves, kinds) for row in range(*edges[kind : kind + 2])))
    pairs = Pairs(*(None if tables[0] is None else np.concatenate(tables) for tables in zip(*parts)))
    return pairs, np.array(rows, np.uint32), by_turn


def _pairs(move: PairMove, basis: Array, layout: Layout) -> Pairs:
    """The one whole row of a move, or as many lists as it needs."""
    x, length = move.generator.x, layout.length
    firsts = np.sort(move.states[move.states <= move.states ^ x])
    # Partners go side by side, because they have to change in the same turn.
    states = np.stack([firsts, firsts ^ x], 1).ravel() if x else firsts
    targets, partners = (np.searchsorted(basis, side).astype(np.uint32) for side in (states, states ^ x))
    signs = np.sign(move.generator.rates(states)).astype(np.int8)
    if not length:
        whole = Pairs(None, np.zeros((1, layout.size), np.uint32), np.zeros((1, layout.size), np.int8))
        whole.partners[0, targets], whole.signs[0, targets] = partners, signs
        return whole
    return Pairs(
        *(padded(row, len(row) + -len(row) % length).reshape(-1, length) for row in (targets, partners, signs))
    )
