"""Finding the few basis states that a circuit can reach, as UCCSD keeps to one electron number.

Neighbouring Pauli rotations that flip the same qubits, by multiples of one angle, form a group. A group is one move,
which mixes pairs of amplitudes. Its rotations may cancel on some pairs, and that is what keeps a sector small.

Every new circuit is offered to `find`, so the cheap reasons to decline come first.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

import tracer
from blocks.circuits import matrices, paulis
from blocks.circuits.block import Placed, mask_of
from blocks.circuits.gates import Gate
from blocks.circuits.parametrised import Parametrised
from blocks.circuits.paulis import ROUNDING
from blocks.circuits.values import Array
from blocks.methods import subspace
from blocks.methods.target import active_target


class _Rotation(NamedTuple):
    """exp(−i * `scale` * `base` * P / 2) for the word P with the masks `x` and `z`. Equal bases have equal keys."""

    x: int
    z: int
    base: Array
    key: Hashable
    scale: float


class Generator(NamedTuple):
    """A sum of commuting words that flip the qubits in `x`. Each word is given by its mask `z` and its weight."""

    x: int
    words: tuple[tuple[int, float], ...]

    @property
    def unit(self) -> complex:
        """1 if −i times the generator is real, or else i."""
        return 1 if paulis.row_phase(self.x, self.words[0][0]).imag else 1j

    def rates(self, states: Array) -> Array:
        """The real r with which −i times the generator takes ψ to `unit * r * ψ[states ^ x]`."""
        weights = [(-1j * weight * paulis.row_phase(self.x, z) / self.unit).real for z, weight in self.words]
        return np.array(weights) @ paulis.signs(np.array([z for z, _ in self.words])[:, None], states)


class PairMove(NamedTuple):
    """exp(−i * `scale` * `base` * generator), where only `base` may be traced.

    It changes the amplitudes of `states`, on all of which the generator's rate is ±`rate`. Any other state has a rate
    of 0, or still holds nothing at this point of the circuit.
    """

    generator: Generator
    rate: float
    states: Array
    base: Array
    scale: float


class Sector(NamedTuple):
    basis: Array  # the sorted indices of the states that the circuit reaches
    start: Array  # their amplitudes after the constant gates
    moves: list[PairMove]


def find(leaves: Sequence[Placed], nqubits: int, first: Array, amplitudes: Array) -> Sector | None:
    """The sector, if the circuit is constant gates and then rotations, and runs faster there.

    The start has `amplitudes` on the sorted basis states `first`.
    """
    constant = list(itertools.takewhile(_is_small_constant, leaves))
    rest = leaves[len(constant) :]
    if not rest or not all(isinstance(leaf.block, Parametrised) for leaf in rest):
        return None
    most = min(2**nqubits // 2, active_target().most_sector_states)
    if _fewest_among_constants(constant, first) > most:
        return None
    for leaf in constant:
        first, amplitudes = _apply_constant(leaf, first, amplitudes)
        if not 0 < len(first) <= most:
            return None
    if not (groups := _groups(rest, first, most)):
        return None
    reached = _follow(groups, first, min(most, _break_even_size(groups, nqubits)))
    if reached is None or not reached[1]:
        return None
    basis, moves = reached
    vector = np.zeros(len(basis), complex)
    vector[np.searchsorted(basis, first)] = amplitudes
    return Sector(basis, vector, moves)


def _varying(basis: Array) -> int:
    """The mask of the qubits in which the states differ. A gate that mixes any other qubit doubles their count."""
    return int(np.bitwise_or.reduce(basis ^ basis[0]))


def _fewest_among_constants(leaves: Sequence[Placed], basis: Array) -> int:
    """A lower bound on the count of states that the gates reach, which needs no list of those states."""
    count, varying = len(basis), _varying(basis)
    for leaf in leaves:
        assert isinstance(leaf.block, Gate)
        is_set, touches_varying = leaf.block.matrix(complex) != 0, mask_of(leaf.wires) & varying
        if is_set.all() and not touches_varying and not leaf.controls:
            count, varying = count * len(is_set), varying | mask_of(leaf.qubits)
        elif is_set.sum() > len(is_set) or not leaf.block.is_unitary:
            break  # This gate is no permutation, so amplitudes may cancel from here on.
        elif touches_varying and not is_set.diagonal().all():
            varying |= mask_of(leaf.qubits)
    return count


def _groups(leaves: Sequence[Placed], basis: Array, most: int) -> list[list[_Rotation]] | None:
    """The rotations in groups. None if a leaf is no rotation, or as soon as they must reach over `most` states."""

    def rotations() -> Iterator[_Rotation | None]:
        for parts in map(_rotations, leaves):
            yield from [None] if parts is None else parts

    groups, count, varying = [], len(basis), _varying(basis)
    # Words that flip the same qubits commute if their counts of Y are both odd or both even.
    for kind, run in itertools.groupby(rotations(), lambda r: r and (r.x, r.key, (r.x & r.z).bit_count() % 2)):
        if kind is None:
            return None
        groups.append(group := list(filter(None, run)))
        # A rotation by itself has nothing to cancel with, so it gives every state a partner.
        if len(group) == 1 and group[0].scale and group[0].x & ~varying and (count := 2 * count) > most:
            return None
        varying |= group[0].x
    return groups


def _break_even_size(groups: list[list[_Rotation]], nqubits: int) -> float:
    """The size of sector at which the moves take as long as steps on the whole state would."""
    is_wide = [(group[0].x | group[0].z).bit_count() > 2 for group in groups]
    steps_per_move = np.mean(np.where(is_wide, 1, 1 / active_target().narrow_moves_in_a_step))
    costs = active_target().costs
    return float((steps_per_move * costs.of_step(nqubits, 4) - costs.whole_turn.fixed) / costs.whole_turn.amplitude)


def _is_small_constant(leaf: Placed) -> bool:
    return isinstance(leaf.block, Gate) and not leaf.block.is_traced and len(leaf.wires) <= 4


def _apply_constant(leaf: Placed, basis: Array, amplitudes: Array) -> tuple[Array, Array]:
    """The states that hold anything after a constant gate, and their amplitudes."""
    assert isinstance(leaf.block, Gate)
    matrix = matrices.controlled(leaf.block.matrix(complex), tuple(value for _, value in leaf.controls))
    qubits = np.array(leaf.wires)
    bits = np.arange(len(qubits))
    elements = matrix[:, ((basis[:, None] >> qubits & 1) << bits).sum(1)]
    spread = ((np.arange(len(matrix))[:, None] >> bits & 1) << qubits).sum(1)
    basis, places = np.unique((spread[:, None] | basis & ~spread[-1])[elements != 0], return_inverse=True)
    result = np.zeros(len(basis), complex)
    np.add.at(result, places, (elements * amplitudes)[elements != 0])
    return basis[result != 0], result[result != 0]


def _rotations(leaf: Placed) -> list[_Rotation] | None:
    """The commuting rotations that make up a gate, or None if it has no such form."""
    if (terms := paulis.generator_terms(leaf)) is None or (len(terms) > 1 and not paulis.all_commute(terms)):
        return None
    (angle,) = leaf.block.angles
    base: Array
    key: Hashable
    if not tracer.is_traced(angle):
        base, key, scale = 1.0, None, angle
    elif (form := tracer.linear_form(angle)).offset:
        base, key, scale = angle, id(angle), 1
    else:
        base, key, scale, _ = form
    if not np.isfinite(scale):  # A NaN would pass for a rate of 0, and so be dropped.
        return None
    return [_Rotation(x, z, base, key, scale * weight.real) for x, z, weight, _ in terms]


def _generator(group: list[_Rotation]) -> tuple[Generator, float]:
    """The generator of commuting rotations, and the scale that was taken out so that other groups can share it."""
    scale = max((rotation.scale for rotation in group), key=abs) or 1
    return Generator(group[0].x, tuple((rotation.z, rotation.scale / scale) for rotation in group)), scale / 2


def _follow(groups: list[list[_Rotation]], basis: Array, most: float) -> tuple[Array, list[PairMove]] | None:
    """The states that the groups reach from `basis`, and their moves. None as soon as there are too many."""
    moves, pending, entries = [], groups[::-1], 0
    most_entries = active_target().largest_sector_tables
    # The basis only grows, so its length tells whether a generator has been followed on it before.
    known: dict[tuple[Generator, int], tuple[float, Array]] = {}
    while pending:
        group = pending.pop()
        generator, scale = _generator(group)
        if (generator, len(basis)) not in known:
            rates = np.abs(generator.rates(basis))
            moving, rates = basis[rates > ROUNDING], rates[rates > ROUNDING]
            if len(rates) and np.ptp(rates) > ROUNDING:  # A move must turn all its pairs alike.
                pending += [[rotation] for rotation in reversed(group)]
                continue
            partners = moving ^ generator.x
            fresh = partners[~subspace.located(partners, basis)[1]]
            basis = np.sort(np.concatenate([basis, fresh]), kind="stable") if len(fresh) else basis
            entries += len(moving) + len(fresh)
            if len(basis) > most or entries > most_entries:
                return None
            known[generator, len(basis)] = rates.max(initial=0), np.concatenate([moving, fresh])
        rate, states = known[generator, len(basis)]
        if rate:
            moves.append(PairMove(generator, rate, states, group[0].base, scale))
    return basis, moves
