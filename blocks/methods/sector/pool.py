"""Circuits of rotations whose generators are chosen from a pool, as those of ADAPT-VQE are.

The sector is all that the pool can reach, so it stays the same as the circuit grows. The tables are the arguments of
one compiled function, and so nothing is traced for a new circuit, or for another Hamiltonian with the same pool.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import subspace
from blocks.methods.capacities import capacity, padded
from blocks.methods.sector import observable, turns
from blocks.methods.target import active_target

# Rates that differ by less than this share of the largest count as equal.
_ROUNDING = 1e-14


class _Move(NamedTuple):
    """The words of a generator that flip the same qubits. Their sum times −i has the elements `unit * rates`."""

    rows: Array
    columns: Array
    rates: Array
    unit: complex
    speed: float | None  # the size of every rate, or None if they differ


class Pool:
    """Generators, each a sum of commuting words, with a Hamiltonian and the whole vector that circuits start from."""

    def __init__(
        self, generators: Sequence[subspace.Groups], hamiltonian: subspace.Groups, start: Array, device: Any
    ) -> None:
        basis = subspace.reachable(list(itertools.chain(*generators)), np.flatnonzero(start))
        self.moves = [[_move(group, basis) for group in groups] for groups in generators]
        is_real = not start.imag.any() and all(move.unit == 1 for move in itertools.chain(*self.moves))
        start = start[basis].real if is_real else start[basis]
        matrix = observable.matrix_of(hamiltonian, basis, start.dtype)
        # The sector does not depend on the Hamiltonian, so only a small one gains by spare amplitudes.
        target, width = active_target(), matrix.columns.shape[1]
        self.size, self.dtype, self.device = max(len(basis), target.fewest_sector_states), start.dtype, device
        spare = (0, self.size - len(basis)), (0, -width % target.elements_in_a_slab)
        arrays = padded(start, self.size), np.pad(matrix.columns, spare), np.pad(matrix.elements, spare)
        self.problem = tracer.to_device(arrays, device)

    def slopes(self, state: Array, image: Array) -> Array:
        """For each generator, the energy's slope in the angle of one more rotation after ψ, given ψ and Hψ."""

        def slope(move: _Move) -> Any:
            return 2 * (move.unit * np.vdot(image[move.rows], move.rates * state[move.columns])).real

        return np.array([sum(map(slope, moves)) for moves in self.moves])


class PoolCircuit:
    """exp(−iθG) for each of the generators G that have the places `chosen` in the pool."""

    def __init__(self, pool: Pool, chosen: Sequence[int]) -> None:
        moves = [move for place in chosen for move in pool.moves[place]]
        self._owners = np.repeat(np.arange(len(chosen)), [len(pool.moves[place]) for place in chosen])
        self._pool, self._room = pool, capacity(len(moves), active_target().fewest_pool_turns)
        # Most moves turn all their pairs alike, and then need one cosine and not one for each amplitude.
        is_even = all(move.speed is not None for move in moves)
        self._speeds = np.array([move.speed if is_even else 1 for move in moves], float)
        partners = np.zeros((self._room, pool.size), np.uint32)
        signs = np.zeros(partners.shape, np.int8 if is_even else float)
        for row, move in enumerate(moves):
            partners[row, move.rows], signs[row, move.rows] = (
                move.columns,
                np.sign(move.rates) if is_even else move.rates,
            )
        units = padded(np.array([move.unit for move in moves], pool.dtype), self._room)
        self._tables = tracer.to_device((partners, signs, units), pool.device)

    def energy_and_gradient(self, angles: Array) -> tuple[float, Array]:
        energy, slopes, _, _ = self._run(angles)
        by_move = np.asarray(slopes)[: len(self._owners)] * self._speeds
        return float(np.asarray(energy)), np.bincount(self._owners, by_move, len(angles))

    def energy_and_vectors(self, angles: Array) -> tuple[float, Array, Array]:
        """The energy, and ψ and Hψ as `Pool.slopes` takes them."""
        energy, _, state, image = map(np.asarray, self._run(angles))
        return float(energy), state, image

    def _run(self, angles: Array) -> Any:
        by_move, used = padded(angles[self._owners] * self._speeds, self._room), np.int64(len(self._owners))
        return _program(self._pool.device)(by_move, used, *self._tables, *self._pool.problem)


def _move(group: Sequence[Term], basis: Array) -> _Move:
    """Words that commute and flip the same qubits all have an odd count of Y, or all an even one."""
    rows, columns, values = subspace.entries(group, basis)
    is_odd = (group[0].x & group[0].z).bit_count() % 2
    rates, unit = (values.imag.copy(), 1) if is_odd else (-values.real, 1j)
    top = abs(rates).max(initial=0)
    return _Move(rows, columns, rates, unit, top if np.all(abs(rates) >= top * (1 - _ROUNDING)) else None)


@functools.lru_cache(8)
def _program(device: Any) -> Callable[..., Any]:
    return tracer.jit(_sweep, device=device)


def _sweep(angles: Array, used: Array, *arrays: Array) -> Any:
    """The energy, its slope in the angle of each move, ψ and Hψ. Flat arrays are the quickest arguments to pass."""
    partners, signs, units, start, columns, elements = arrays
    track = turns.Track(turns.Pairs(None, partners, signs), np.arange(len(angles), dtype=np.uint32), units)
    circuit = turns.Turns(start, [track], used)
    state = turns.final_state(circuit, [angles])
    image = subspace.times(elements, columns, state)
    (slopes,) = turns.slopes(circuit, [angles], state, image)
    return np.sum(np.conj(state) * image).real, 2 * slopes, state, image
