"""SciPy's optimisers, which call the compiled energy from Python."""

import contextlib
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from blocks.circuits.values import Array
from blocks.variational.lockstep import in_lockstep
from blocks.variational.objective import Function, Objective
from blocks.variational.result import VQEResult, ended, ended_by_nan
from blocks.variational.run import Run

WITH_GRADIENT = ("L-BFGS-B", "BFGS", "CG", "Newton-CG", "SLSQP", "TNC", "trust-constr")
GRADIENT_FREE = ("Nelder-Mead", "Powell", "COBYLA", "COBYQA")
# SciPy may hold a lock while these run, so a second one would never ask for an energy.
_ONE_AT_A_TIME = ("COBYLA", "COBYQA")
# What SciPy's limits count differs by method, so they are lifted and the steps are counted here.
_LIMITS = {"L-BFGS-B": ["maxiter", "maxfun"], "TNC": ["maxfun"], "COBYQA": ["maxiter", "maxfev"]}


class _Ended(Exception):
    """Leaves SciPy. Not every method stops on a `StopIteration`."""


class ScipyLoop:
    def __init__(
        self,
        objective: Objective,
        args: Sequence[Any],
        x0: Array,
        method: str,
        tol: float | None,
        options: Mapping[str, Any],
    ) -> None:
        self.name, self._args, self._tol = method, args, tol
        self.carry: list[Array] = []  # SciPy does not show its state, so it resumes from the best point
        self._options = {**dict.fromkeys(_LIMITS.get(method, ["maxiter"]), 10**8), **options}
        self._has_gradient = method in WITH_GRADIENT
        self._is_batched = len(x0) > 1 and method not in _ONE_AT_A_TIME
        self._one = objective.value_and_grad if self._has_gradient else objective.value
        self._all = objective.values_and_grads if self._has_gradient else objective.values

    def energies(self, points: Array) -> Array:
        return np.array([reply[0] if self._has_gradient else reply for reply in self._evaluate(points)])

    def _evaluate(self, points: Array) -> list[Any]:
        if not self._is_batched:
            return [self._one(x, *self._args) for x in points]
        replies = self._all(points, *self._args)
        return list(zip(*replies) if self._has_gradient else replies)

    def __call__(self, run: Run) -> None:
        if not self._is_batched:
            for number in run.running():
                self._search(run, number, lambda x: self._one(x, *self._args), run.report)
            return
        points = np.array([start.parameters for start in run.starts])
        stepped: list[None] = []

        def answer(asked: dict[int, Array]) -> list[Any]:
            if stepped:  # reported from here, so that the callback runs in the caller's thread
                stepped.clear()
                run.report()
            points[list(asked)] = list(asked.values())
            return self._evaluate(points)

        def search(number: int, ask: Function) -> None:
            self._search(run, number, ask, lambda: stepped.append(None))

        with warnings.catch_warnings():  # SciPy's threads set and restore the filters out of order
            in_lockstep(search, run.running(), answer)
        if stepped:
            run.report()

    def _search(self, run: Run, number: int, evaluate: Function, report: Function) -> None:
        import scipy.optimize

        def keep(start: VQEResult) -> None:
            run.starts[number] = start
            if start.status != "running":
                raise _Ended

        def function(x: Array) -> Any:
            x = np.array(x, float)  # SciPy may reuse it
            reply, old = evaluate(x), run.starts[number]
            energy = float(reply[0] if self._has_gradient else reply)
            is_best = math.isfinite(energy) and not energy >= old.energy
            best = (energy, x) if is_best else (old.energy, old.parameters)
            start = VQEResult(*best, old.history if old.evaluations else np.array([energy]), old.evaluations + 1)
            is_finite = math.isfinite(energy) and (not self._has_gradient or np.isfinite(reply[1]).all())
            keep(run.limited(start) if is_finite else ended_by_nan(start, energy))
            return (energy, reply[1]) if self._has_gradient else energy

        def step(*_: Any) -> None:
            run.starts[number] = start = run.limited(_stepped(run.starts[number]))
            report()
            keep(start)

        with contextlib.suppress(_Ended):
            found = scipy.optimize.minimize(
                function,
                run.starts[number].parameters.copy(),
                method=self.name,
                jac=self._has_gradient or None,
                tol=self._tol,
                callback=step,
                options=self._options,
            )
            start = run.starts[number]
            # Some methods do not announce their last step.
            start = _stepped(start) if start.energy < start.history[-1] else start
            keep(ended(start, "converged" if found.success else "stalled", f"{self.name}: {found.message}"))


def _stepped(start: VQEResult) -> VQEResult:
    return replace(start, history=np.concatenate([start.history, [start.energy]]))
