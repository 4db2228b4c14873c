"""Defining a kind of gate by a function that gives its matrix."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import matrices
from blocks.circuits.gates import is_unitary_matrix, qubits_of
from blocks.circuits.parametrised import Kind
from blocks.circuits.values import Array


def gate(function: Callable[..., Any]) -> Kind:
    """Define a gate by a function from real numbers to its matrix. The gate takes the function's name.

    The function is tried on plain numbers, large and small. Gradients undo the gate only if it is unitary on them all.
    """
    arguments = inspect.signature(function).parameters.values()
    names = tuple(argument.name for argument in arguments if argument.default is argument.empty)
    name = getattr(function, "func", function).__name__  # a partial has none of its own
    if not names:
        raise TypeError(f"{name} takes no angle: for a fixed matrix, use matblock")

    def of_numbers(dtype: Any, *angles: Array) -> Array:
        if np.ndim(angles[0]) == 0:
            matrix = matrices.stacked(function(*angles))
            return np.astype(matrix, dtype)
        if tracer.is_traced(angles[0]):
            return tracer.vmap(functools.partial(of_numbers, dtype))(*angles)
        return np.stack([of_numbers(dtype, *row) for row in zip(*angles)])

    of_numbers.__name__ = name.lower()
    with np.errstate(all="ignore"):
        samples = [within_domain(function, angles) for angles in sample_angles(len(names))]
    found = [sample for sample in samples if sample is not None] or [matrices.stacked(function(*[0.5] * len(names)))]
    if any(map(tracer.is_traced, found)):
        raise TypeError(f"the matrix of {name} depends on a traced value that is not one of its arguments")
    return Kind(
        name,
        qubits_of(np.asarray(found[0])),
        matrices.gate_matrix(of_numbers),
        angle_names=names,
        is_unitary=all(sample is not None and is_unitary_matrix(sample) for sample in samples),
        inverse=None,
        definition=function,
    )


def sample_angles(count: int) -> list[list[float]]:
    """Rows of angles that are like no special ones, with both signs and many sizes."""
    sizes = np.repeat([0.1, 1, 10, 1000], 4)[:, None]
    return (np.random.default_rng(0).uniform(-1, 1, (len(sizes), count)) * sizes).tolist()  # type: ignore[no-any-return]


def within_domain(function: Callable[..., Any], angles: Sequence[float]) -> Array | None:
    """None outside the function's domain."""
    try:
        return matrices.stacked(function(*angles))
    except (ValueError, OverflowError):
        return None
