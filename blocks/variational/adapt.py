"""ADAPT-VQE: an ansatz that grows by the generator along which the energy falls fastest."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from blocks.circuits import paulis, structure
from blocks.circuits.block import Block, checked
from blocks.circuits.composites import chain
from blocks.circuits.exponentials import time_evolve
from blocks.circuits.values import Array
from blocks.methods import subspace
from blocks.methods.sector.pool import Pool, PoolCircuit
from blocks.simulator.application import apply
from blocks.simulator.preparation import zero_state
from blocks.simulator.state import statevec
from blocks.variational.result import VQEResult, ended
from blocks.variational.run import Run, checked_count


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdaptResult(VQEResult):
    """A step is a round. `ansatz(parameters)` is the circuit, and `chosen` has its generators' places in the pool."""

    chosen: tuple[int, ...]
    gradient_norm: float  # of the pool, at the end
    ansatz: Callable[[Array], Block]


def adapt_vqe(
    hamiltonian: Block,
    pool: Iterable[Block],
    reference: Block | None = None,
    *,
    tol: float = 1e-3,
    maxiter: int = 200,
    callback: Callable[[Any], Any] | None = None,
    progress: bool = False,
    device: Any = None,
) -> AdaptResult:
    """From the circuit `reference`, add exp(−iθG) for one G of `pool` each round, and minimise over all the angles.

    Each G is a sum of Pauli words that commute. It has converged when the norm of the pool's gradient is within `tol`,
    and `maxiter` limits the rounds. Ctrl-C returns the last whole round.
    """
    if not tol > 0:
        raise ValueError(f"tol must be positive, not {tol}")
    first = chain(checked(hamiltonian).nqubits, []) if reference is None else reference
    rounds = _rounds(hamiltonian, list(pool), checked(first), tol, device)
    run = Run([], [], checked_count("maxiter", maxiter, 0), False, callback)
    run.starts = [run.limited(next(rounds))]

    def loop(run: Run) -> None:
        while run.running():
            run.starts = [run.limited(next(rounds))]
            run.report()

    run.drive(loop, progress)
    return cast(AdaptResult, run.result())


def _rounds(hamiltonian: Block, pool: list[Block], reference: Block, tol: float, device: Any) -> Iterator[VQEResult]:
    import scipy.optimize

    prepared = _prepared(hamiltonian, pool, reference, device)
    chosen: tuple[int, ...] = ()
    x, history, evaluations = np.empty(0), np.empty(0), 1
    circuit, inverse_hessian = PoolCircuit(prepared, chosen), np.empty((0, 0))
    while True:
        energy, state, image = circuit.energy_and_vectors(x)
        slopes = prepared.slopes(state, image)
        norm, history = float(np.linalg.norm(slopes)), np.append(history, energy)
        ansatz = _ansatz(reference, [pool[place] for place in chosen])
        result: VQEResult = AdaptResult(
            energy, x, history, evaluations, chosen=chosen, gradient_norm=norm, ansatz=ansatz
        )
        if not np.isfinite(energy + norm):
            result = ended(result, "nan", "the energy or its gradient is not finite")
        if norm <= tol:
            result = ended(result, "converged", f"the pool's gradient is within {tol:g} of zero")
        if chosen and energy >= history[-2]:
            result = ended(result, "stalled", f"the energy stopped falling, with the pool's gradient at {norm:.1e}")
        yield result

        # Of generators that a symmetry makes equal, the first is taken and not the one that rounding favours.
        chosen += (int(np.argmax(abs(slopes) >= abs(slopes).max() * (1 - 1e-9))),)
        circuit = PoolCircuit(prepared, chosen)
        # The last round's curvature saves most of the evaluations.
        guess = np.eye(len(chosen))
        if np.linalg.eigvalsh(inverse_hessian).min(initial=1) > 1e-10:
            guess[:-1, :-1] = (inverse_hessian + inverse_hessian.T) / 2
        options = {"gtol": tol / 10 / len(pool) ** 0.5, "hess_inv0": guess}
        found = scipy.optimize.minimize(
            circuit.energy_and_gradient, np.append(x, 0), method="BFGS", jac=True, options=options
        )
        x, inverse_hessian, evaluations = found.x, found.hess_inv, evaluations + found.nfev + 1


def _ansatz(reference: Block, generators: list[Block]) -> Callable[[Array], Block]:
    return lambda x: chain(reference, *itertools.starmap(time_evolve, zip(generators, x, strict=True)))


def _prepared(hamiltonian: Block, pool: list[Block], reference: Block, device: Any) -> Pool:
    """The problem on the basis states that the pool can reach, once it has been checked."""
    for role, block in [
        ("the Hamiltonian", hamiltonian),
        ("the reference", reference),
        *(("the pool", g) for g in pool),
    ]:
        if not structure.is_finite(checked(block)):
            raise ValueError(f"{role} has a NaN or an infinity")
    generators = [subspace.by_flips(generator, f"generator {place}") for place, generator in enumerate(pool)]
    for role, block in [("the reference", reference), *((f"generator {n}", block) for n, block in enumerate(pool))]:
        if block.nqubits != hamiltonian.nqubits:
            raise ValueError(f"the Hamiltonian acts on {hamiltonian.nqubits} qubits, but {role} on {block.nqubits}")
    for place, groups in enumerate(generators):
        if not paulis.all_commute(list(itertools.chain(*groups))):
            raise ValueError(f"the words of generator {place} do not commute: put its parts in the pool one by one")
    if (prepared := apply(zero_state(reference.nqubits), reference)).is_mixed:
        raise ValueError("ADAPT-VQE needs a pure state, so the reference cannot have noise")
    return Pool(generators, subspace.by_flips(hamiltonian, "the Hamiltonian"), statevec(prepared), device)
