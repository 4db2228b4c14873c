"""Running a circuit on the few basis states that it can reach, as UCCSD keeps to one electron number.

Pauli rotations that flip the same qubits by multiples of one angle are one move, which mixes pairs of amplitudes.
"""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import matrices, paulis
from blocks.circuits.block import Array, Placed
from blocks.circuits.gates import Gate, Parametrised
from blocks.engine.planner import COSTS
from blocks.engine.products import numbered

_LARGEST_TABLES = 1 << 23
# Nanoseconds on a CPU, for an energy and its gradient.
_MOVE_COST, _AMPLITUDE_COST = 2000, 4
_NARROW_MOVES_IN_A_STEP = 5
# What is left of weights that cancel, relative to the largest.
_ROUNDING = 1e-14


class _Rotation(NamedTuple):
    x: int
    z: int
    base: Array
    key: Hashable
    scale: float


class _Generator(NamedTuple):
    """A sum of commuting words that flip the qubits in `x`. Each is a Z mask with a weight of at most 1."""

    x: int
    words: tuple[tuple[int, float], ...]

    @property
    def unit(self) -> complex:
        """1 if −i times the generator is real, or else i."""
        return 1 if paulis.row_phase(self.x, self.words[0][0]).imag else 1j

    def rates(self, states: Array) -> Array:
        """The real r with which −i times the generator takes ψ to `unit * r * ψ[states ^ x]`."""
        weights = [(-1j * weight * paulis.row_phase(self.x, z) / self.unit).real for z, weight in self.words]
        return sum(weight * paulis.signs(z, states) for weight, (z, _) in zip(weights, self.words))


class _Move(NamedTuple):
    """exp(−i * `scale` * `base` * generator), on states where the generator's rate is 0 or ±`rate`."""

    generator: _Generator
    rate: float
    base: Array
    scale: float


class Sector(NamedTuple):
    basis: Array  # sorted
    start: Array
    moves: list[_Move]


def find(leaves: Sequence[Placed], nqubits: int, first: Array, amplitudes: Array) -> Sector | None:
    """The sector, if the circuit is constant gates and then Pauli rotations, and runs faster there.

    The start has `amplitudes` on the sorted basis states `first`.
    """
    constant = list(itertools.takewhile(_is_small_constant, leaves))
    rotations = []
    for leaf in leaves[len(constant) :]:
        if (parts := _rotations(leaf)) is None:
            return None
        rotations += parts
    runs = itertools.groupby(rotations, lambda r: (r.x, r.key, (r.x & r.z).bit_count() % 2))
    groups = [list(group) for _, group in runs]
    if not groups:
        return None
    kinds = len({_generator(group)[0] for group in groups})
    most = min(_break_even_size(groups, nqubits), 2**nqubits // 2, _LARGEST_TABLES // kinds)
    for leaf in constant:
        first, amplitudes = _apply_constant(leaf, first, amplitudes)
        if not 0 < len(first) <= most:
            return None
    reached = _follow(groups, first, most)
    if reached is None or not reached[1]:
        return None
    basis, moves = reached
    vector = np.zeros(len(basis), complex)
    vector[np.searchsorted(basis, first)] = amplitudes
    return Sector(basis, vector, moves)


def _break_even_size(groups: list[list[_Rotation]], nqubits: int) -> float:
    """The size of sector at which the moves take as long as steps on the whole state would."""
    is_wide = [(group[0].x | group[0].z).bit_count() > 2 for group in groups]
    steps_per_move = np.mean(np.where(is_wide, 1, 1 / _NARROW_MOVES_IN_A_STEP))
    return float((steps_per_move * COSTS["cpu"].of_step(nqubits, 4) - _MOVE_COST) / _AMPLITUDE_COST)


def _is_small_constant(leaf: Placed) -> bool:
    return isinstance(leaf.block, Gate) and not leaf.block.is_traced and len(leaf.qubits) + len(leaf.controls) <= 4


def _apply_constant(leaf: Placed, basis: Array, amplitudes: Array) -> tuple[Array, Array]:
    assert isinstance(leaf.block, Gate)
    matrix = matrices.controlled(leaf.block.matrix(complex), tuple(value for _, value in leaf.controls))
    qubits = np.array([*leaf.qubits, *(qubit for qubit, _ in leaf.controls)])
    bits = np.arange(len(qubits))
    elements = matrix[:, ((basis[:, None] >> qubits & 1) << bits).sum(1)]
    spread = ((np.arange(len(matrix))[:, None] >> bits & 1) << qubits).sum(1)
    basis, places = np.unique((spread[:, None] | basis & ~spread[-1])[elements != 0], return_inverse=True)
    result = np.zeros(len(basis), complex)
    np.add.at(result, places, (elements * amplitudes)[elements != 0])
    return basis[result != 0], result[result != 0]


def _rotations(leaf: Placed) -> list[_Rotation] | None:
    gate = leaf.block
    if not isinstance(gate, Parametrised) or (terms := paulis.generator_terms(leaf)) is None:
        return None
    (angle,) = gate.angles
    base: Array
    key: Hashable
    if not gate.is_traced:
        base, key, scale = 1.0, None, angle
    elif (form := tracer.linear_form(angle)).offset:
        base, key, scale = angle, id(angle), 1
    else:
        base, key, scale, _ = form
    return [_Rotation(x, z, base, key, scale * weight.real) for x, z, weight, _ in terms]


def _generator(group: list[_Rotation]) -> tuple[_Generator, float]:
    """The generator of commuting rotations, and the scale that was taken out so that other groups can share it."""
    scale = max((rotation.scale for rotation in group), key=abs) or 1
    return _Generator(group[0].x, tuple((rotation.z, rotation.scale / scale) for rotation in group)), scale / 2


def _follow(groups: list[list[_Rotation]], basis: Array, most: float) -> tuple[Array, list[_Move]] | None:
    """The states that the groups reach from `basis`, and their moves. None as soon as there are more than `most`."""
    moves, pending = [], groups[::-1]
    rates_by_size: dict[tuple[_Generator, int], float] = {}
    while pending:
        group = pending.pop()
        generator, scale = _generator(group)
        if (generator, len(basis)) not in rates_by_size:
            rates = np.abs(generator.rates(basis))
            is_moving = rates > _ROUNDING
            if is_moving.any() and np.ptp(rates[is_moving]) > _ROUNDING:  # a move turns all its pairs alike
                pending += [[rotation] for rotation in reversed(group)]
                continue
            basis = _union(basis, basis[is_moving] ^ generator.x)
            if len(basis) > most:
                return None
            rates_by_size[generator, len(basis)] = rates[is_moving].max(initial=0)
        if rate := rates_by_size[generator, len(basis)]:
            moves.append(_Move(generator, rate, group[0].base, scale))
    return basis, moves


def _union(a: Array, b: Array) -> Array:
    both = np.sort(np.concatenate([a, b]))  # several times faster than np.union1d
    return both[np.diff(both, prepend=-1) > 0]


def _tables(basis: Array, generator: _Generator, rate: float) -> tuple[Array, Array]:
    """Each state's partner, and the sign with which it takes that amplitude.

    Pairs that do not fit the move hold nothing yet when it is made, so they are left alone.
    """
    partners = np.minimum(np.searchsorted(basis, basis ^ generator.x), len(basis) - 1)
    rates = generator.rates(basis)
    is_moving = (basis[partners] == basis ^ generator.x) & (np.abs(np.abs(rates) - rate) <= _ROUNDING)
    return partners.astype(np.uint32), (np.sign(rates) * is_moving).astype(np.int8)


def run(sector: Sector, dtype: Any) -> Array:
    """The amplitudes of the sector's basis states. They are real numbers if they can be."""
    basis, start, moves = sector
    real = np.finfo(dtype).dtype
    units: Array = np.array([move.generator.unit for move in moves])
    if not start.imag.any() and not units.imag.any():
        start, units, dtype = start.real, units.real, real
    distinct, kinds = numbered([move[:2] for move in moves])
    partners, signs = map(np.array, zip(*(_tables(basis, *kind) for kind in distinct)))
    scales = np.array([move.scale * move.rate for move in moves], real)
    angles = np.stack([move.base for move in moves], dtype=real) * scales
    return _reversible(start.astype(dtype), np.array(kinds, np.uint32), partners, signs, units.astype(dtype))(angles)


def _reversible(start: Array, kinds: Array, partners: Array, signs: Array, units: Array) -> Any:
    def by_move(angles: Array) -> Any:
        return np.cos(angles), np.sin(angles) * units, kinds

    def turn(vector: Array, move: Any) -> tuple[Array, Array]:
        """The vector after the move, and what the generator makes of it before."""
        cosine, sine, kind = move
        partner, sign = (np.take(tracer.asarray(table), kind, 0, mode="clip") for table in (partners, signs))
        paired = sign * np.take(vector, partner, mode="clip")
        return np.where(sign != 0, cosine, 1) * vector + sine * paired, paired

    @tracer.custom_vjp
    def evolve(angles: Array) -> Array:
        return tracer.scan(lambda vector, move: (turn(vector, move)[0], None), start, by_move(angles))[0]

    def keep_final_state(angles: Array) -> Any:
        final = evolve(angles)
        return final, (final, angles)

    def undo(vectors: Any, move: Any) -> Any:
        (state, paired), (change, _) = (turn(vector, move) for vector in vectors)
        return (state, change), np.sum(np.conj(vectors[1]) * paired)

    def evolve_back(saved: Any, change: Array) -> Any:
        final, angles = saved
        return [(tracer.scan(undo, (final, change), by_move(-angles), reverse=True)[1] * units).real]

    evolve.defvjp(keep_final_state, evolve_back)
    return evolve
