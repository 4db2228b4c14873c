"""`vqe`, and the solver under it, which compiles once and minimises many times."""

import dataclasses
import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

import tracer
from blocks.circuits.block import Block
from blocks.circuits.values import Array
from blocks.methods import sizes
from blocks.simulator.expectation import expect
from blocks.simulator.preparation import zero_state
from blocks.simulator.state import State
from blocks.variational.checkpoint import Checkpoint
from blocks.variational.compiled_loop import CompiledLoop
from blocks.variational.natural_gradient import NaturalGradient
from blocks.variational.objective import Function, Objective
from blocks.variational.result import VQEResult
from blocks.variational.run import Run, checked_count
from blocks.variational.scipy_loop import GRADIENT_FREE, WITH_GRADIENT, ScipyLoop

_SCIPY_METHODS = {name.lower(): name for name in (*WITH_GRADIENT, *GRADIENT_FREE)}


class Eigensolver:
    """The energy ⟨ψ|H|ψ⟩ of ψ = `ansatz(x, *ansatz_args)` applied to `state`, which by default is |0…0⟩.

    H is a block, or `hamiltonian(*hamiltonian_args)`. The extra arguments are run-time data: new arrays of the same
    shapes and dtypes do not compile again. `options` are those of `tracer.jit`.
    """

    def __init__(
        self,
        hamiltonian: Block | Callable[..., Block],
        ansatz: Callable[..., Block],
        *,
        state: State | None = None,
        dtype: Any = None,
        **options: Any,
    ) -> None:
        _check_keywords(options)
        for role, kind in ("Hamiltonian", type(hamiltonian)), ("ansatz", type(ansatz)):
            if (library := kind.__module__.partition(".")[0]) in ("qiskit", "openfermion", "pennylane"):
                raise TypeError(f"the {role} is a {kind.__name__}: convert it with from_{library}")
        if not isinstance(hamiltonian, Block) and not callable(hamiltonian):
            raise TypeError(f"a Hamiltonian is a block or a function that gives one, not {type(hamiltonian).__name__}")
        if not callable(ansatz):
            raise TypeError(f"an ansatz is a function from the parameters to a block, not {type(ansatz).__name__}")
        if state is not None and not isinstance(state, State):
            raise TypeError(f"`state` is a state, such as apply(zero_state(n), block), not {type(state).__name__}")
        self.dtype = zero_state(1, np.complex128 if dtype is None else dtype).dtype if state is None else state.dtype
        if dtype is not None and self.dtype != dtype:
            raise ValueError(f"the state is {self.dtype}, so the dtype cannot be {np.dtype(dtype)}")
        if isinstance(hamiltonian, Block):  # at once, since tracing so wide an ansatz takes long
            sizes.require_index("state", hamiltonian.nqubits, self.dtype)
        self._hamiltonian, self._ansatz, self._state, self._options = hamiltonian, ansatz, state, options
        self._objectives: dict[int, Objective] = {}

    def energy(self, x: Array, *, hamiltonian_args: Sequence[Any] = (), ansatz_args: Sequence[Any] = ()) -> Array:
        """The energy at `x`, or at each of its rows."""
        objective, args = self._objective(hamiltonian_args, ansatz_args)
        return (objective.value if np.ndim(x) == 1 else objective.values)(_parameters(x), *args)

    def energy_and_gradient(
        self, x: Array, *, hamiltonian_args: Sequence[Any] = (), ansatz_args: Sequence[Any] = ()
    ) -> Any:
        """The energy and its gradient at `x`, or at each of its rows, by the program that SciPy's optimisers call."""
        objective, args = self._objective(hamiltonian_args, ansatz_args)
        return (objective.value_and_grad if np.ndim(x) == 1 else objective.values_and_grads)(_parameters(x), *args)

    def minimize(
        self,
        x0: Array,
        optimizer: Any = "L-BFGS-B",
        *,
        hamiltonian_args: Sequence[Any] = (),
        ansatz_args: Sequence[Any] = (),
        maxiter: int = 1000,
        tol: float | None = None,
        scipy_options: Mapping[str, Any] | None = None,
        chunk: int = 20,
        callback: Callable[[VQEResult], Any] | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_seconds: float = 10,
    ) -> VQEResult:
        """Minimise the energy from `x0`, or from each of its rows as one batch. Ctrl-C returns the best point so far.

        `optimizer` is the name of a SciPy method, an Optax optimiser or a `NaturalGradient`. The last two run `chunk`
        steps in each compiled call. After each step of SciPy's, or each chunk, `callback` gets the result so far, and
        may return True to stop. The file `checkpoint` is resumed if it exists, and `maxiter` counts its steps too.
        """
        if tracer.is_tracing():
            raise tracer.TraceError("a minimisation cannot be traced: call it outside the compiled function")
        points = np.atleast_2d(_parameters(x0))
        if not points.size or not np.isfinite(points).all():
            raise ValueError("x0 has a NaN or an infinity" if points.size else "x0 is empty")
        if callback is not None and not callable(callback):
            raise TypeError(f"a callback is a function of the result so far, not {type(callback).__name__}")
        if tol is not None and not (tol := float(tol)) >= 0:
            raise ValueError(f"tol must be 0 or more, not {tol}")
        maxiter, chunk = checked_count("maxiter", maxiter, 0), checked_count("chunk", chunk, 1)
        loop = _loop(*self._objective(hamiltonian_args, ansatz_args), points, optimizer, tol, scipy_options, chunk)
        starts = [VQEResult(np.nan, x, np.empty(0)) for x in points]
        run = Run(starts, loop.carry, maxiter, np.ndim(x0) == 2, callback, interval=checkpoint_seconds)
        if checkpoint is not None:
            counts = dict(zip(("starts", "parameters"), points.shape))
            settings = {"optimizer": loop.name, **counts, "dtype": self.dtype.name, "tol": tol}
            file = Checkpoint(checkpoint, settings, loop.energies)
            if file.path.exists():
                starts, run.carry = file.read(loop.carry, self._unconstrained(hamiltonian_args, ansatz_args))
                run.starts = list(map(run.limited, starts))
            file.probe_near(points)
            run.write = file.write if jax.process_index() == 0 else None
        run.drive(loop, progress)
        return run.result()

    def _measurement(self) -> Function:
        """What is minimised, as a function of the Hamiltonian, the final state and the Hamiltonian's arguments."""
        return lambda operator, state, *_: expect(operator, state).real

    def _unconstrained(self, hamiltonian_args: Sequence[Any], ansatz_args: Sequence[Any]) -> Function | None:
        """If `_measurement` adds a constraint, a function from rows of parameters to their energies without it."""
        return None

    def _objective(self, hamiltonian_args: Sequence[Any], ansatz_args: Sequence[Any]) -> tuple[Objective, Any]:
        if not isinstance(hamiltonian_args, tuple | list) or not isinstance(ansatz_args, tuple | list):
            raise TypeError("extra arguments come in a tuple, as in hamiltonian_args=(weights,)")
        if (split := len(hamiltonian_args)) and isinstance(self._hamiltonian, Block):
            raise TypeError("hamiltonian_args need a Hamiltonian that is a function of them, and this one is a block")
        if split not in self._objectives:
            problem = self._hamiltonian, self._ansatz, self._state, self.dtype, self._measurement()
            self._objectives[split] = Objective(*problem, split, self._options)
        return self._objectives[split], (*hamiltonian_args, *ansatz_args)


def vqe(
    hamiltonian: Block | Callable[..., Block],
    ansatz: Callable[..., Block],
    x0: Array,
    optimizer: Any = "L-BFGS-B",
    **settings: Any,
) -> VQEResult:
    """Minimise the energy of `ansatz(x)` over `x`, from `x0` or from each of its rows.

    `settings` are the keywords of `Eigensolver.minimize`, such as `maxiter`, `tol`, `callback`, `progress` and
    `checkpoint`, and those of `Eigensolver`: `state`, `dtype` and the options of `tracer.jit`.
    """
    of_the_run = take_run_settings(settings)
    return Eigensolver(hamiltonian, ansatz, **settings).minimize(x0, optimizer, **of_the_run)


def take_run_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Take the keywords of `minimize` out of `settings`, which leaves those of `Eigensolver`."""
    return {name: settings.pop(name) for name in settings.keys() & (Eigensolver.minimize.__kwdefaults__ or {})}


def _check_keywords(options: Mapping[str, Any]) -> None:
    known = [field.name for field in dataclasses.fields(tracer.Options)]
    of_the_run = ["optimizer", *(Eigensolver.minimize.__kwdefaults__ or {})]
    for name in options:
        if name in of_the_run:
            raise TypeError(f"{name!r} is a keyword of `minimize`, and not of the Eigensolver itself")
        if name not in known:
            nearest = difflib.get_close_matches(name, every := [*of_the_run, "state", "dtype", *known], 1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(every)}"
            raise TypeError(f"vqe got an unexpected keyword argument {name!r}: {hint}")


def _loop(
    objective: Objective,
    args: Sequence[Any],
    points: Array,
    optimizer: Any,
    tol: float | None,
    scipy_options: Mapping[str, Any] | None,
    chunk: int,
) -> ScipyLoop | CompiledLoop:
    if isinstance(optimizer, str):
        if method := _SCIPY_METHODS.get(optimizer.lower()):
            return ScipyLoop(objective, args, points, method, tol, scipy_options or {})
        if optimizer.lower() != "natural-gradient":
            raise ValueError(
                f"there is no optimiser named {optimizer!r}: use {', '.join(_SCIPY_METHODS.values())} or "
                "natural-gradient, or pass one of Optax's, as in optax.adam(0.05)"
            )
        optimizer = NaturalGradient()
    if not isinstance(optimizer, NaturalGradient) and not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise TypeError(f"an optimiser is a name, or one such as optax.adam(0.05) or NaturalGradient(): {optimizer!r}")
    if scipy_options:
        raise ValueError("scipy_options are only for SciPy's optimisers")
    return CompiledLoop(objective, args, points, optimizer, tol, chunk)


def _parameters(x: Array) -> Array:
    """A copy of one dtype and layout, so that no form of `x` compiles again."""
    array = np.asarray(x)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"the parameters must be real numbers, not {array.dtype}")
    if array.ndim not in (1, 2):
        raise ValueError(f"the parameters are a vector, or a matrix with a row for each start, not shape {array.shape}")
    return np.array(array, float, order="C")
