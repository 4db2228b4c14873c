"""Optax and the natural gradient, whose steps run inside XLA a chunk at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.variational import optax_steps
from blocks.variational.natural_gradient import NaturalGradient
from blocks.variational.objective import Function, Objective
from blocks.variational.result import VQEResult, ended, ended_by_nan
from blocks.variational.run import Run

DEFAULT_TOL = 1e-5


class CompiledLoop:
    """Its carry is the points that are to be evaluated next, and then the optimiser's state. Each has a row a start."""

    def __init__(
        self, objective: Objective, args: Sequence[Any], x0: Array, optimizer: Any, tol: float | None, chunk: int
    ) -> None:
        tracer.require_memory((chunk + 1) * (x0.nbytes + 16 * len(x0)), f"the record of a chunk of {chunk:,} steps")
        is_natural = isinstance(optimizer, NaturalGradient)
        self.name = "natural-gradient" if is_natural else "Optax"
        self.carry = [x0, *([] if is_natural else optax_steps.first_state(optimizer, x0))]
        self._tol, self._chunk = DEFAULT_TOL if tol is None else tol, chunk
        loop = objective.loop = objective.loop or _compile(objective)
        # The first chunk also evaluates the start.
        self._advance: Function = lambda count, going, carry: loop(
            optimizer, chunk + 1, np.int64(count), self._tol, going, carry, args
        )

    def energies(self, points: Array) -> Array:
        return self._advance(1, np.ones(len(points), bool), [points, *self.carry[1:]])[1][0]

    def __call__(self, run: Run) -> None:
        while running := run.running():
            done = len(run.starts[running[0]].history)
            count = min(max(done, 1) + self._chunk, run.maxiter + 1) - done
            carry, *rows = self._advance(count, np.isin(range(len(run.starts)), running), run.carry)
            starts = list(run.starts)
            for number in running:
                starts[number] = run.limited(self._extended(starts[number], *(row[:count, number] for row in rows)))
            run.starts, run.carry = starts, carry
            run.report()

    def _extended(self, start: VQEResult, energies: Array, slopes: Array, points: Array) -> VQEResult:
        goes_on = _goes_on(energies, slopes, self._tol)
        last = len(energies) - 1 if goes_on.all() else np.argmin(goes_on)
        history = np.concatenate([start.history, energies[: last + 1]])
        finite = np.where(np.isfinite(energies), energies, np.inf)[: last + 1]
        lowest = np.argmin(finite)
        is_best = finite[lowest] < np.inf and not finite[lowest] >= start.energy
        best = (float(finite[lowest]), points[lowest].copy()) if is_best else (start.energy, start.parameters)
        start = VQEResult(*best, history, len(history))
        if not np.isfinite([energies[last], slopes[last]]).all():
            return ended_by_nan(start, energies[last])
        return start if goes_on[last] else ended(start, "converged", f"the gradient is within {self._tol:g} of zero")


def _goes_on(energies: Array, slopes: Array, tol: float) -> Array:
    return np.isfinite(energies) & np.isfinite(slopes) & (slopes > tol)


def _compile(objective: Objective) -> Function:
    cost, value_and_grad, state = objective.value, objective.value_and_grad, objective.state

    def chunk(
        optimizer: Any, size: int, count: Array, tol: float, going: Array, carry: list[Array], args: Sequence[Any]
    ) -> Any:
        """The carry after `count` steps, and the energy, the largest derivative and the point before each step."""

        def step(x: Array, *memory: Array) -> list[Array]:
            energy, gradient = value_and_grad(x, *args)
            energy = energy.astype(float)
            if isinstance(optimizer, NaturalGradient):
                moved = optimizer.moved(lambda x: state(x, *args), x, gradient)
            else:
                moved, memory = tracer.jax_call(
                    lambda *values: optax_steps.step(optimizer, cost, *values), x, energy, gradient, memory, args
                )
            # XLA's maximum may pass over a NaN.
            return [energy, np.where(np.isfinite(gradient), abs(gradient), np.inf).max(), moved, *memory]

        def turn(loop: Any) -> Any:
            row, going, carry = loop
            tracer.expect_turns(size)
            if len(going) > 1:
                energy, slope, *after = tracer.vmap(step)(*carry)
            else:
                energy, slope, *after = (np.expand_dims(item, 0) for item in step(*(item[0] for item in carry)))
            energies[row], slopes[row], points[row] = energy, slope, carry[0]
            return row + 1, going & _goes_on(energy, slope, tol), after

        shapes = going.shape, going.shape, carry[0].shape
        energies, slopes, points = (tracer.asarray(np.zeros((size, *shape))) for shape in shapes)
        loop = tracer.while_loop(lambda loop: (loop[0] < count) & loop[1].any(), turn, (np.int64(0), going, carry))
        return loop[2], energies, slopes, points

    return tracer.jit(chunk, **objective.options)
