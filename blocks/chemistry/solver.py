"""Minimising a molecule's energy for its own count of electrons and its own spin, whatever the ansatz keeps.

A circuit that is free to leave that sector would end on the lowest state of any ion or spin. So the energy is that of
the state's part in the sector, which cannot be below the exact one, and a penalty on the rest draws the circuit in.
"""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from blocks.chemistry.jordan_wigner import s_squared_operator
from blocks.chemistry.sector import Sector
from blocks.circuits.block import Block
from blocks.circuits.values import Array
from blocks.simulator.expectation import expect
from blocks.simulator.state import State
from blocks.variational import AdaptResult, Eigensolver, VQEResult, adapt_vqe
from blocks.variational.objective import Function
from blocks.variational.result import best_of

_PULL = 1.0  # hartree: the penalty is this times −ln w, where w is the state's weight in the sector
_SPIN_PENALTY = 0.25  # hartree, for each unit of S² above the molecule's
_WHOLE = 1 - 1e-9  # from this weight on, a state counts as wholly in the sector
_NEAR_ENOUGH = 0.999  # below this weight, a free run starts again with a penalty
_LEAST = 0.9  # below this weight, a minimum is no answer
_NUDGE = 0.1  # radians
_STOPPED = ("interrupted", "callback")


class SectorSolver:
    """An `Eigensolver` for a molecule. `generators` are those of the ansatz if it is the molecule's UCCSD.

    UCCSD keeps the count of electrons and seldom strays from the spin, so it first runs without the projection.
    """

    def __init__(
        self,
        sector: Sector,
        hamiltonian: Callable[..., Block],
        ansatz: Callable[..., Block],
        generators: Sequence[Block] | None,
        **settings: Any,
    ) -> None:
        self._sector, self._hamiltonian = sector, hamiltonian
        is_uccsd = generators is not None and settings.get("state") is None
        self._state_at = sector.after_excitations(generators or ()) if is_uccsd else None
        self._free = Eigensolver(hamiltonian, ansatz, **settings)
        self._projected = _ProjectedSolver(sector, self._free, hamiltonian, ansatz, **settings)

    def minimize(self, x0: Array, optimizer: Any, hamiltonian_args: Sequence[Any] = (), **run: Any) -> VQEResult:
        if self._state_at is None:
            return self._projected.minimize_in_sector(x0, optimizer, hamiltonian_args, **run)
        free = self._free.minimize(x0, optimizer, hamiltonian_args=hamiltonian_args, **run)
        operator = functools.cache(lambda: self._hamiltonian(*hamiltonian_args))
        starts, weights = zip(*(_for_own_spin(self._sector, operator, self._state_at, s) for s in _starts(free)))
        if min(weights) >= _NEAR_ENOUGH or any(start.status in _STOPPED for start in starts):
            return _with_starts(free, starts)
        if run.get("checkpoint") is not None:
            run["checkpoint"] = f"{os.fspath(run['checkpoint'])}.spin"
        return self._projected.minimize_in_sector(x0, optimizer, hamiltonian_args, **run)


class _ProjectedSolver(Eigensolver):
    """The strength of the penalty comes before the Hamiltonian's arguments, so one program also gives the energy."""

    def __init__(
        self, sector: Sector, free: Eigensolver, hamiltonian: Function, ansatz: Function, **settings: Any
    ) -> None:
        super().__init__(lambda _, *args: hamiltonian(*args), ansatz, **settings)
        self._sector, self._free = sector, free

    def _unconstrained(self, hamiltonian_args: Sequence[Any], ansatz_args: Sequence[Any]) -> Function:
        extra = {"hamiltonian_args": hamiltonian_args[1:], "ansatz_args": ansatz_args}
        return lambda points: self._free.energy_and_gradient(points, **extra)[0]

    def _measurement(self) -> Function:
        projected = self._sector.projected

        def measure(operator: Block, state: State, pull: Array, *_: Any) -> Array:
            part, weight = projected(state)
            return expect(operator, part).real - pull * np.log(weight)

        return measure

    def minimize_in_sector(self, x0: Array, optimizer: Any, args: Sequence[Any], **run: Any) -> VQEResult:
        measured = functools.partial(self._energies_and_weights, args, run.get("ansatz_args", ()))
        x0 = self._with_part_in_sector(x0, measured) if np.size(x0) else x0
        result = self.minimize(x0, optimizer, hamiltonian_args=(_PULL, *args), **run)
        ends = np.reshape([start.parameters for start in _starts(result)], np.shape(x0))
        rows = zip(_starts(result), *map(np.atleast_1d, measured(ends)))
        return _required(_with_starts(result, [_settled(self._sector, *row) for row in rows]))

    def _energies_and_weights(self, args: Sequence[Any], ansatz_args: Sequence[Any], x: Array) -> tuple[Array, Array]:
        """The energy of the part in the sector and the weight of that part, at `x` or at each of its rows."""
        energy, penalised = (
            self.energy_and_gradient(x, hamiltonian_args=(pull, *args), ansatz_args=ansatz_args)[0]
            for pull in (0.0, 1.0)
        )
        return energy, np.exp(energy - penalised)

    def _with_part_in_sector(self, x0: Array, measured: Function) -> Array:
        """`x0`, with a nudge for each start whose part in the sector is only rounding, since that shows no way in."""
        noise = (100 * np.finfo(self.dtype).eps) ** 2
        if not (is_outside := measured(x0)[1] < noise).any():
            return x0
        x0 = x0 + _NUDGE * is_outside[..., None] * np.random.default_rng(0).normal(size=np.shape(x0))
        if (measured(x0)[1] < noise).all():
            raise ValueError(
                f"the ansatz makes no state with the molecule's {self._sector}, at its start or near it. "
                "It acts on |0…0⟩, and even qubits are spin up: begin it with the molecule's Hartree–Fock state"
            )
        return x0


def adapt_in_sector(
    sector: Sector, hamiltonian: Block, pool: Sequence[Block], reference: Block, **settings: Any
) -> AdaptResult:
    """`adapt_vqe` with a pool of excitations. If it ends on another spin, it starts again with a penalty on S²."""

    def grown(operator: Block) -> tuple[VQEResult, float]:
        result = adapt_vqe(operator, pool, reference, **settings)
        state_at = sector.after_excitations(pool[place] for place in result.chosen)
        return _for_own_spin(sector, lambda: hamiltonian, state_at, result, is_penalised=operator is not hamiltonian)

    result, weight = grown(hamiltonian)
    if weight < _NEAR_ENOUGH and result.status not in _STOPPED:
        excess = s_squared_operator(sector.nqubits) - sector.s_squared_values[0]
        result, _ = grown(hamiltonian + _SPIN_PENALTY * excess)
    return cast(AdaptResult, _required(result))


def _for_own_spin(
    sector: Sector, hamiltonian: Callable[[], Block], state_at: Function, start: VQEResult, is_penalised: bool = False
) -> tuple[VQEResult, float]:
    """The result of a circuit of excitations, without any gain from other spins, and the weight of the right one.

    The Hamiltonian is slow to build and seldom needed, so it comes as a function.
    """
    part, weight = sector.projected(state_at(start.parameters))
    if weight >= _WHOLE or not np.isfinite(start.energy):
        return start, 1.0
    energy = expect(hamiltonian(), part)
    if weight >= _NEAR_ENOUGH and energy <= start.energy and not is_penalised:  # the other spins only raised it
        return start, weight
    return _settled(sector, start, energy, weight), weight


def _settled(sector: Sector, start: VQEResult, energy: float, weight: float) -> VQEResult:
    """With the energy of the state's part in the sector, or with none if it came to rest far outside."""
    if not np.isfinite(start.energy):
        return start
    share = f"{100 * weight:.4f}% of the state has {sector}"
    if weight < _LEAST and start.status in ("converged", "stalled"):
        return replace(start, energy=np.nan, status="stalled", message=f"only {share}")
    remark = "" if share.startswith("100") else f"; {share}, and the energy is that part's"
    return replace(start, energy=float(energy), message=start.message + remark)


def _starts(result: VQEResult) -> Sequence[VQEResult]:
    return result.starts or [result]


def _with_starts(result: VQEResult, starts: Sequence[VQEResult]) -> VQEResult:
    """What `result` becomes when these replace its `_starts`."""
    return replace(best_of(starts), starts=tuple(starts)) if result.starts else starts[0]


def _required(result: VQEResult) -> VQEResult:
    if result.status == "stalled" and np.isnan(result.energy):
        raise ValueError(
            f"the ansatz does not reach a state of this molecule: at its minimum, {result.message}. "
            "Use a richer ansatz, or another start"
        )
    return result
