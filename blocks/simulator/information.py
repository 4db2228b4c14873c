"""Reduced states, entropy, and distances between states."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import tracer
from blocks.circuits.block import Qubits
from blocks.circuits.composites import Locations
from blocks.circuits.values import Array
from blocks.methods import sizes
from blocks.methods.state_indices import by_qubits
from blocks.simulator.sampling import chosen_qubits
from blocks.simulator.state import DensityMatrix, State, checked_state, mixed, over_batch


def _reduced(state: State, kept: Qubits) -> Array:
    """The density matrix of the kept qubits, with the axes of a batch first."""
    sizes.require_room("density matrix", len(kept), state.dtype, state.batch_shape, plain_copies=1)
    if isinstance(state, DensityMatrix):
        return np.einsum("...aibi->...ab", by_qubits(by_qubits(state.elements(), kept), kept, -3))
    rows = by_qubits(state.flat(), kept)
    return rows @ np.conj(rows).mT


def _others(state: State, qubits: Qubits) -> Qubits:
    return tuple(qubit for qubit in range(state.nqubits) if qubit not in qubits)


def partial_trace(state: State, qubits: Locations) -> DensityMatrix:
    """The state of the other qubits, which keep their order, once these are traced out."""
    if not (kept := _others(state, chosen_qubits(state, qubits))):
        raise ValueError("a partial trace must leave at least one qubit")
    return DensityMatrix(len(kept), state.dtype, _reduced(state, kept).reshape(*state.batch_shape, 4 ** len(kept)))


def _significant(eigenvalues: Array) -> Array:
    """Whether each eigenvalue is larger than a zero could have become by rounding."""
    return eigenvalues > 4 * len(eigenvalues) ** 0.5 * np.finfo(eigenvalues.dtype).eps * eigenvalues.max()


def entropy(state: State, qubits: Locations | None = None) -> Array:
    """The von Neumann entropy of `qubits`, by default of them all, with the natural logarithm."""
    kept = chosen_qubits(state, qubits)
    if not state.is_mixed and 2 * len(kept) > state.nqubits:
        kept = _others(state, kept)  # the two sides of a pure state have one spectrum

    def of_one(state: State) -> Array:
        values = np.linalg.eigvalsh(_reduced(state, kept))
        return 0 - np.sum(values * np.log(np.where(_significant(values), values, 1)))

    return over_batch(of_one, state)


def _check_pair(a: State, b: State) -> None:
    if checked_state(a).nqubits != checked_state(b).nqubits:
        raise ValueError(f"the states have {a.nqubits} and {b.nqubits} qubits")


def _root(square: Array) -> Array:
    """The square root, with a derivative of 0 at 0, as the absolute value has."""
    return np.where(square > 0, np.sqrt(np.where(square > 0, square, 1)), 0 * square)[()]


def fidelity(a: State, b: State) -> Array:
    """|⟨a|b⟩|, not squared. For density matrices it is Tr √(√a b √a)."""
    _check_pair(a, b)

    def of_pair(a: State, b: State) -> Array:
        a, b = sorted((a, b), key=lambda state: state.is_mixed)
        if not isinstance(b, DensityMatrix):
            return np.abs(np.vdot(a.flat(), b.flat()))
        if not isinstance(a, DensityMatrix):
            return _root(np.vdot(a.flat(), b.elements() @ a.flat()).real)
        return tracer.jax_call(_uhlmann, a.elements(), b.elements())[()]

    return over_batch(of_pair, a, b)


def _uhlmann_parts(a: Any, b: Any) -> tuple[Any, list[Any]]:
    """The fidelity, and its gradient in each matrix.

    The gradient is written out because the derivatives of eigenvectors are infinite where eigenvalues repeat.
    """

    def factor(matrix: Any) -> Any:
        values, vectors = jnp.linalg.eigh(matrix)
        return vectors * jnp.sqrt(jnp.where(_significant(values), values, 0))

    of_a, of_b = factor(a), factor(b)
    left, values, right = jnp.linalg.svd(of_a.conj().T @ of_b, full_matrices=False)
    weights = 0.5 / jnp.where(_significant(values), values, np.inf)
    return values.sum(), [(side * weights) @ side.conj().T for side in (of_b @ right.conj().T, of_a @ left)]


@jax.custom_jvp
def _uhlmann(a: Any, b: Any) -> Any:
    return _uhlmann_parts(a, b)[0]


@_uhlmann.defjvp
def _uhlmann_change(matrices: Any, changes: Any) -> Any:
    value, gradients = _uhlmann_parts(*matrices)
    return value, sum(jnp.vdot(gradient, change).real for gradient, change in zip(gradients, changes))


def tracedist(a: State, b: State) -> Array:
    """The trace distance: half the sum of the singular values of a − b."""
    _check_pair(a, b)

    def of_pair(a: State, b: State) -> Array:
        if a.is_mixed or b.is_mixed:
            return np.abs(np.linalg.eigvalsh(mixed(a).elements() - mixed(b).elements())).sum() / 2
        # From the part of b that is orthogonal to a, since 1 − |⟨a|b⟩|² would lose half the digits.
        u, v = a.flat(), b.flat()
        uu, vv = (np.sum(w.real**2 + w.imag**2) for w in (u, v))
        rest = v - np.vdot(u, v) / uu * u
        return _root((uu - vv) ** 2 / 4 + uu * np.vdot(rest, rest).real)

    return over_batch(of_pair, a, b)
