"""Quantum natural gradient: descent by the geometry of the states, and not by that of the parameters."""

import math
from dataclasses import dataclass

import numpy as np

import tracer
from blocks.circuits.values import Array
from blocks.simulator.state import statevec
from blocks.variational.objective import Function


@dataclass(frozen=True)
class NaturalGradient:
    """The step x ← x − rate · (g + regularization · I)⁻¹ ∇E, with g the whole Fubini–Study metric.

    A step holds one state for each parameter.
    """

    rate: float = 0.05
    regularization: float = 1e-3

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < math.inf:
                raise ValueError(f"the {name} of the natural gradient must be positive, not {value}")
            object.__setattr__(self, name, float(value))

    def moved(self, state: Function, x: Array, gradient: Array) -> Array:
        damped = metric(state, x) + self.regularization * np.eye(len(x))
        return x - self.rate * np.linalg.solve(damped, gradient)


def metric(state: Function, x: Array) -> Array:
    """gᵢⱼ = Re(⟨∂ᵢψ|∂ⱼψ⟩ − ⟨∂ᵢψ|ψ⟩⟨ψ|∂ⱼψ⟩), where ψ is `state(x)`."""

    def amplitudes(x: Array) -> Array:
        if (final := state(x)).is_mixed:
            raise ValueError("the natural gradient needs a pure state: with noise, use SciPy's or Optax's optimisers")
        return statevec(final)

    def derivative(direction: Array) -> Array:
        vector, change = tracer.jvp(amplitudes, [x], [direction])
        return change - vector * np.vdot(vector, change)

    across = tracer.vmap(derivative)(np.eye(len(x)))
    return (across.conj() @ across.T).real
