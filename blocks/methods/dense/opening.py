"""The first steps from a basis state. They are on qubits of their own, so the state is a product of their columns."""

from collections.abc import Sequence

import tracer
from blocks.circuits.values import Array
from blocks.methods.dense.schedule import Step


def state_after(steps: Sequence[Step], matrices: Array, basis_state: int) -> Array:
    """With the qubits in the order of the steps' fresh ones."""
    matrices = matrices if tracer.is_traced(matrices) else tracer.unfolded(matrices[: len(steps)])
    return _kronecker_product([_column(step, matrices[number], basis_state) for number, step in enumerate(steps)])


def _column(step: Step, matrix: Array, basis_state: int) -> Array:
    start = sum((basis_state >> qubit & 1) << step.qubits.index(qubit) for qubit in step.fresh)
    without_idle = tuple(slice(None) if qubit in step.fresh else 0 for qubit in reversed(step.qubits))
    return matrix[:, start].reshape((2,) * len(step.qubits))[without_idle].ravel()


def _kronecker_product(vectors: Sequence[Array]) -> Array:
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    return (_kronecker_product(vectors[half:])[:, None] * _kronecker_product(vectors[:half])).ravel()
