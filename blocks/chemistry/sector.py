"""The states that have a molecule's count of electrons and its spin."""

import functools
import itertools
from collections.abc import Callable, Iterable

import numpy as np

import tracer
from blocks.chemistry.jordan_wigner import s_squared_operator
from blocks.circuits.block import Block
from blocks.circuits.values import Array
from blocks.methods import subspace
from blocks.simulator.state import DensityMatrix, State

_TINY = 1e-100  # keeps a state with no weight in the sector from giving NaN


class Sector:
    """`up` and `down` electrons on `nqubits` spin orbitals, with the total spin s = (`up` − `down`) / 2."""

    def __init__(self, nqubits: int, up: int, down: int) -> None:
        self.nqubits, self.up, self.down = nqubits, up, down

    def __str__(self) -> str:
        count = self.up + self.down
        return f"{count} electron{'s' * (count != 1)} and spin {self.up - self.down}"

    @property
    def s_squared_values(self) -> list[float]:
        """The eigenvalues of S² among the determinants, from the molecule's own upwards."""
        most_unpaired = min(self.up + self.down, self.nqubits - self.up - self.down)
        return [unpaired * (unpaired + 2) / 4 for unpaired in range(self.up - self.down, most_unpaired + 1, 2)]

    def spin_part(self, vector: Array, times_s_squared: Callable[[Array], Array]) -> Array:
        """Löwdin's projection of a sum of determinants, in which each factor removes one other spin."""
        own, *others = self.s_squared_values
        for other in reversed(others):
            vector = (other * vector - times_s_squared(vector)) * (1 / (other - own))
        return vector

    @functools.cached_property
    def determinants(self) -> Array:
        """The sorted basis states with these counts of electrons. Some sums of them have a higher total spin."""
        ups, downs = (
            np.array([sum(1 << q for q in filled) for filled in itertools.combinations(qubits, count)], np.int64)
            for qubits, count in ((range(0, self.nqubits, 2), self.up), (range(1, self.nqubits, 2), self.down))
        )
        return np.sort((ups[:, None] | downs).ravel())

    @functools.cached_property
    def projected(self) -> Callable[[State], tuple[State, Array]]:
        """The function from a state to its normalised part in the sector, and the weight of that part."""
        basis, s_squared = self.determinants, _s_squared_groups(self.nqubits)
        columns, elements = subspace.by_rows(len(basis), *subspace.all_entries(s_squared, basis))
        # A sector of its own keeps this one's cached tables out of what a trace must watch for changes.
        spin_part = Sector(self.nqubits, self.up, self.down).spin_part

        def project(vector: Array) -> Array:
            return spin_part(vector.astype(complex), lambda vector: subspace.times(elements, columns, vector))

        def projected(state: State) -> tuple[State, Array]:
            if state.is_mixed:
                places = (basis[:, None] << state.nqubits | basis).ravel()
                matrix = _picked(state, places).reshape(len(basis), -1)
                matrix = tracer.vmap(project)(tracer.vmap(project)(matrix).T).T
                weight = np.trace(matrix).real + _TINY
                return DensityMatrix(state.nqubits, complex, matrix.ravel() / weight, places), weight
            vector = project(_picked(state, basis))
            weight = np.sum(vector.real**2 + vector.imag**2) + _TINY
            return State(state.nqubits, complex, vector / np.sqrt(weight), basis), weight

        return projected

    def after_excitations(self, generators: Iterable[Block]) -> Callable[[Array], State]:
        """The function from angles θ to the Hartree–Fock state after exp(−iθG) for the generator G of each excitation.

        NumPy does this on the determinants alone, where `apply` would need the whole state or another trace.
        """
        basis = self.determinants
        reference = sum(1 << q for q in (*range(0, 2 * self.up, 2), *range(1, 2 * self.down, 2)))
        entries = [subspace.all_entries(subspace.by_flips(generator, "G"), basis) for generator in generators]

        def state(angles: Array) -> State:
            vector = (basis == reference).astype(float)
            for (rows, columns, values), angle in zip(entries, angles, strict=True):
                # Each element of G is ±i/2.
                vector[rows] = np.cos(angle / 2) * vector[rows] + 2 * np.sin(angle / 2) * values.imag * vector[columns]
            return State(self.nqubits, complex, vector, basis)

        return state


@functools.lru_cache(4)
def _s_squared_groups(nqubits: int) -> subspace.Groups:
    return subspace.by_flips(s_squared_operator(nqubits), "S²")


def _picked(state: State, places: Array) -> Array:
    """The amplitudes at these places, without making the whole state of one that is held in a sector."""
    values, basis = state.amplitudes()
    if basis is None:
        return np.take(values, places, mode="clip")
    found, is_there = subspace.located(places, basis)
    return np.where(is_there, np.take(values, found, mode="clip"), 0)
