"""Running a circuit on the few basis states that it can reach, as UCCSD keeps to one electron number.

Pauli rotations that flip the same qubits by multiples of one angle are one move, which mixes pairs of amplitudes.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import matrices, paulis
from blocks.circuits.block import Array, Placed
from blocks.circuits.gates import TOLERANCE, Gate, Parametrised
from blocks.engine.planner import COSTS

_LARGEST_TABLES = 1 << 24
# Nanoseconds on a CPU, for an energy and its gradient.
_MOVE_COST, _AMPLITUDE_COST = 2000, 4
_NARROW_MOVES_IN_A_STEP = 7


class _Rotation(NamedTuple):
    x: int
    z: int
    base: Array
    key: Hashable
    scale: float


class _Move(NamedTuple):
    """exp(`base` * `rate` * G), where G takes ψ to `unit * signs * ψ[states ^ x]` on `states`, and to 0 elsewhere."""

    base: Array
    rate: float
    unit: complex
    x: int
    states: Array
    signs: Array


class Sector(NamedTuple):
    basis: Array  # sorted
    start: Array
    moves: list[_Move]


def find(leaves: Sequence[Placed], nqubits: int, start: int) -> Sector | None:
    """The sector, if the circuit is constant gates and then Pauli rotations, and runs faster there."""
    constant = list(itertools.takewhile(_is_small_constant, leaves))
    rotations = list(itertools.takewhile(bool, map(_rotation, leaves[len(constant) :])))
    if not rotations or len(constant) + len(rotations) < len(leaves):
        return None
    groups = [
        list(group) for _, group in itertools.groupby(rotations, lambda r: (r.x, r.key, (r.x & r.z).bit_count() % 2))
    ]
    most = min(_break_even_size(groups, nqubits), 2**nqubits // 2, _LARGEST_TABLES // len(groups))
    first, amplitudes = np.array([start]), np.ones(1, complex)
    for leaf in constant:
        first, amplitudes = _apply_constant(leaf, first, amplitudes)
        if len(first) > most:
            return None
    basis, moves = first, []
    for group in groups:
        for move in _moves(group, basis):
            basis = _union(basis, move.states)
            moves.append(move)
            if len(basis) > most:
                return None
    vector = np.zeros(len(basis), complex)
    vector[np.searchsorted(basis, first)] = amplitudes
    return Sector(basis, vector, moves) if moves and len(basis) else None


def _break_even_size(groups: list[list[_Rotation]], nqubits: int) -> float:
    """The size of sector at which the moves take as long as steps on the whole state would."""
    is_wide = [(group[0].x | group[0].z).bit_count() > 2 for group in groups]
    steps_per_move = np.mean(np.where(is_wide, 1, 1 / _NARROW_MOVES_IN_A_STEP))
    return float((steps_per_move * COSTS["cpu"].of_step(nqubits, 4) - _MOVE_COST) / _AMPLITUDE_COST)


def _union(a: Array, b: Array) -> Array:
    both = np.sort(np.concatenate([a, b]))  # several times faster than np.union1d
    return both[np.diff(both, prepend=-1) > 0]


def _is_small_constant(leaf: Placed) -> bool:
    return isinstance(leaf.block, Gate) and not leaf.block.is_traced and len(leaf.qubits) + len(leaf.controls) <= 3


def _apply_constant(leaf: Placed, basis: Array, amplitudes: Array) -> tuple[Array, Array]:
    assert isinstance(leaf.block, Gate)
    matrix = matrices.controlled(leaf.block.matrix(complex), tuple(value for _, value in leaf.controls))
    qubits = np.array([*leaf.qubits, *(qubit for qubit, _ in leaf.controls)])
    bits = np.arange(len(qubits))
    columns = ((basis[:, None] >> qubits & 1) << bits).sum(1)
    spread = ((np.arange(len(matrix))[:, None] >> bits & 1) << qubits).sum(1)
    basis, places = np.unique(spread[:, None] | basis & ~spread[-1], return_inverse=True)
    result = np.zeros(len(basis), complex)
    np.add.at(result, places, matrix[:, columns] * amplitudes)
    return basis[result != 0], result[result != 0]


def _rotation(leaf: Placed) -> _Rotation | None:
    gate = leaf.block
    if not isinstance(gate, Parametrised) or gate.word is None or leaf.controls:
        return None
    x, z = paulis.masks(gate.word, leaf.qubits)
    if not gate.is_traced:
        return _Rotation(x, z, 1.0, None, gate.angle)
    form = tracer.linear_form(gate.angle)
    if form.offset or gate.angle.dtype != np.float64:  # where rounding could tell the two forms apart
        return _Rotation(x, z, gate.angle, id(gate.angle), 1)
    return _Rotation(x, z, form.base, form.key, form.scale)


def _moves(group: list[_Rotation], basis: Array) -> Iterator[_Move]:
    """One move for commuting rotations if it turns all its pairs at one rate, or else a move for each."""
    x, first = group[0].x, paulis.row_phase(group[0].x, group[0].z)
    states = _union(basis, basis ^ x)
    weights = np.array([(rotation.scale / 2 * paulis.row_phase(x, rotation.z) / first).real for rotation in group])
    rates = weights @ paulis.signs(np.array([rotation.z for rotation in group])[:, None], states)
    noise = TOLERANCE * 1e-2 * np.abs(weights).sum()
    states, rates = states[np.abs(rates) > noise], rates[np.abs(rates) > noise]
    if len(states) and np.ptp(np.abs(rates)) > noise:
        for rotation in group:
            yield from _moves([rotation], _union(basis, basis ^ x))
    elif len(states):
        unit = -1j * first
        yield _Move(
            group[0].base, abs(rates[0]), 1 if unit.real else 1j, x, states, np.sign(rates) * (unit.real or unit.imag)
        )


def run(sector: Sector, dtype: Any) -> Array:
    """The amplitudes of the sector's basis states. They are real numbers if they can be."""
    basis, start, moves = sector
    real = np.finfo(dtype).dtype
    is_real = all(move.unit == 1 for move in moves) and not start.imag.any()
    partners = np.tile(np.arange(len(basis), dtype=np.uint32), (len(moves), 1))
    signs = np.zeros(partners.shape, np.int8)
    for number, move in enumerate(moves):
        places = np.searchsorted(basis, move.states)
        partners[number, places], signs[number, places] = np.searchsorted(basis, move.states ^ move.x), move.signs
    units = np.array([move.unit for move in moves]).astype(real if is_real else dtype)
    angles = np.stack([move.base for move in moves], dtype=real) * np.array([move.rate for move in moves], real)
    return _reversible(start.real.astype(real) if is_real else start.astype(dtype), partners, signs, units)(angles)


def _reversible(start: Array, partners: Array, signs: Array, units: Array) -> Any:
    def tables(angles: Array) -> Any:
        return np.cos(angles), np.sin(angles) * units, partners, signs

    def paired(vectors: Array, move: Any) -> Array:
        return move[3] * np.take(vectors, move[2], -1, mode="clip")

    def turned(vectors: Array, move: Any) -> Array:
        return np.where(move[3] != 0, move[0], 1) * vectors + move[1] * paired(vectors, move)

    @tracer.custom_vjp
    def evolve(angles: Array) -> Array:
        return tracer.scan(lambda vector, move: (turned(vector, move), None), start, tables(angles))[0]

    def keep_final_state(angles: Array) -> Any:
        final = evolve(angles)
        return final, (final, angles)

    def undo(vectors: Any, move: Any) -> Any:
        state, change = vectors
        return (turned(state, move), turned(change, move)), np.sum(np.conj(change) * paired(state, move))

    def evolve_back(saved: Any, change: Array) -> Any:
        final, angles = saved
        return [(tracer.scan(undo, (final, change), tables(-angles), reverse=True)[1] * units).real]

    evolve.defvjp(keep_final_state, evolve_back)
    return evolve
