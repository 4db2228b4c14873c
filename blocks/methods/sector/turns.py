"""Making a sector's moves in one loop, and undoing them for the gradient.

This code is traced. The tables may be constants or values of the program, so it looks only at their shapes.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.values import Array


class Pairs(NamedTuple):
    """Which amplitudes moves mix, as places in the sector's basis. Each array has the shape (rows, amplitudes).

    A row covers the whole sector, and then there are no `targets`, or else a list of amplitudes. In whole rows, the
    signs may be floats, which are rates: each amplitude then turns by its rate times the angle.
    """

    targets: Array | None
    partners: Array
    signs: Array  # 1 or −1, and 0 for an amplitude that stays as it is


class Track(NamedTuple):
    """One move for each turn of the loop.

    A turn by the angle θ takes each amplitude in its row to cos θ times itself, plus `unit * sign` sin θ times its
    partner.
    """

    pairs: Pairs
    rows: Array  # each turn's row in `pairs`
    units: Array  # 1 or i for each turn


class Turns(NamedTuple):
    """A circuit in a sector. If there is a second track, its moves are diagonal and commute with those beside them.

    It runs with one vector of angles for each track, which has an angle for each turn.
    """

    start: Array
    tracks: Sequence[Track]
    used: Array | None = None  # the count of turns to take, if the tracks have spare ones


def evolved(turns: Turns, angles: Sequence[Array]) -> Array:
    """`final_state`, with a gradient that undoes the turns and so stores no state but the last."""

    def keep_final_state(angles: Sequence[Array]) -> Any:
        final = evolve(angles)
        return final, (final, angles)

    evolve = tracer.custom_vjp(lambda angles: final_state(turns, angles))
    evolve.defvjp(keep_final_state, lambda saved, change: [slopes(turns, saved[1], saved[0], change)])
    return evolve(angles)


def final_state(turns: Turns, angles: Sequence[Array]) -> Array:
    """The amplitudes after all the turns."""
    turn, moves = functools.partial(_turn, turns.tracks), _moves(turns.tracks, angles, 1)
    return tracer.scan(lambda vector, moves: (turn(vector, moves)[0], None), turns.start, moves, count=turns.used)[0]


def slopes(turns: Turns, angles: Sequence[Array], final: Array, change: Array) -> Sequence[Array]:
    """The gradient in the angles, given the final state and the gradient `change` in that."""

    def undo(vectors: Any, moves: Any) -> Any:
        (state, _, images), (change, own, _) = (_turn(turns.tracks, vector, moves) for vector in vectors)
        return (state, change), [np.sum((np.conj(own) * image * move.unit).real) for image, move in zip(images, moves)]

    moves = _moves(turns.tracks, angles, -1)
    found: Sequence[Array] = tracer.scan(undo, (final, change), moves, reverse=True, count=turns.used)[1]
    return found


class _Move(NamedTuple):
    """What one turn needs of one track. The sine includes the unit. A track with rates has the angle instead."""

    row: Array
    unit: Array
    cosine: Array = None
    sine: Array = None
    angle: Array = None


def _moves(tracks: Sequence[Track], angles: Sequence[Array], direction: int) -> list[_Move]:
    """For each track, the moves of all the turns, stacked. A `direction` of −1 gives their inverses."""
    return [
        _Move(rows, units, angle=direction * angle)
        if pairs.signs.dtype.kind == "f"
        else _Move(rows, units, np.cos(angle), np.sin(angle) * (direction * units))
        for (pairs, rows, units), angle in zip(tracks, angles)
    ]


def _turn(tracks: Sequence[Track], vector: Array, moves: Sequence[_Move]) -> tuple[Array, Array, list[Array]]:
    """The vector after one turn, and two things that the gradient needs from before it.

    Those are the amplitudes in the turn's row, and for each track their partners times their signs.
    """
    row, unit, cosine, sine, angle = moves[0]
    targets, partners, signs = (_row(table, row) for table in tracks[0].pairs)
    others = np.take(vector, partners, mode="clip")
    paired = signs * others
    if angle is not None:
        return np.cos(angle * signs) * vector + unit * np.sin(angle * signs) * others, vector, [paired]
    if targets is not None:
        own = np.take(vector, targets, mode="clip")
        # The change is added and not written, because the spare places of a list all point at amplitude 0.
        change = np.where(signs != 0, cosine - 1, 0) * own + sine * paired
        return tracer.added_at(vector, targets, change), own, [paired]
    after = np.where(signs != 0, cosine, 1) * vector + sine * paired
    if len(tracks) == 1:
        return after, vector, [paired]
    row, _, cosine, sine, _ = moves[1]
    signs = _row(tracks[1].pairs.signs, row)
    return (np.where(signs != 0, cosine, 1) + sine * signs) * after, vector, [paired, signs * vector]


def _row(table: Array | None, row: Array) -> Array:
    return None if table is None else np.take(tracer.asarray(table), row, 0, mode="clip")
