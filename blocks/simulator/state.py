"""States, and the functions on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Add, Array, Block, Placed, Scale, checked, placed_leaves
from blocks.circuits.composites import qubit_count
from blocks.circuits.gates import Gate, is_close
from blocks.simulator import pauli_sums
from blocks.simulator.evolution import Amplitudes, evolve
from blocks.simulator.gate_by_gate import complex_dtype

MOST_QUBITS = 62


class State:
    """An immutable state of `nqubits` qubits.

    In a trace it is worked out when it is first needed, so that the engine sees the start and the whole circuit.
    """

    _values: Array | None = None
    _basis: Array | None = None
    _earlier: State | None = None
    _leaves: Sequence[Placed] = ()

    def __init__(self, nqubits: int, dtype: np.dtype[Any]) -> None:
        self.nqubits, self.dtype = nqubits, dtype

    def _amplitudes(self) -> Amplitudes:
        state, circuits = self, []
        while state._earlier is not None and (state._values is None or not tracer.is_in_scope(state._values)):
            circuits.append(state._leaves)
            state = state._earlier
        amplitudes = Amplitudes(state._values, state._basis)
        if leaves := [leaf for circuit in reversed(circuits) for leaf in circuit]:
            self._values, self._basis = amplitudes = evolve(amplitudes, leaves, self.nqubits, self.dtype)
        return amplitudes

    def _vector(self) -> Array:
        return self._amplitudes().vector(self.nqubits, self.dtype)

    def __tracer_state__(self) -> dict[str, Any]:
        return {"nqubits": self.nqubits, "dtype": self.dtype, "_values": self._vector()}

    def __repr__(self) -> str:
        return f"State({self.nqubits} qubits, {self.dtype})"


def zero_state(nqubits: int, dtype: Any = np.complex128) -> State:
    """|0…0⟩. Its dtype is the precision of everything that is computed from it."""
    if qubit_count(nqubits) > MOST_QUBITS:
        raise ValueError(f"a state has at most {MOST_QUBITS} qubits, not {nqubits}")
    state = State(qubit_count(nqubits), complex_dtype(dtype))
    state._values, state._basis = np.ones(1, dtype), np.zeros(1, np.int64)
    return state


def _check(state: State, block: Block | None = None) -> State:
    if not isinstance(state, State):
        raise TypeError(f"expected a state, not {type(state).__name__}: write apply(state, block), expect(op, state)")
    if block is not None and checked(block).nqubits != state.nqubits:
        raise ValueError(f"the block acts on {block.nqubits} qubits, but the state has {state.nqubits}")
    return state


def apply(state: State, block: Block) -> State:
    """The state after `block`."""
    result = State(_check(state, block).nqubits, state.dtype)
    result._earlier, result._leaves = state, placed_leaves(block)
    if not tracer.is_tracing():
        (result._values, result._basis), result._earlier, result._leaves = result._amplitudes(), None, ()
    return result


def statevec(state: State) -> Array:
    """The amplitudes, as a new array. Qubit 0 is the least significant bit of the index."""
    return _check(state)._vector().copy()


def probs(state: State) -> Array:
    """The probability of each basis state."""
    vector = _check(state)._vector()
    return vector.real**2 + vector.imag**2


def expect(op: Block, state: State) -> Array:
    """⟨ψ|op|ψ⟩, which is real for a Hermitian operator with real weights."""
    _check(state, op)
    terms = paulis.pauli_terms(op)
    if terms is None:
        value: Array = np.vdot(state._vector(), apply(state, op)._vector())
        return value.real if _is_hermitian(op) else value
    terms = terms or [paulis.Term(0, 0, 0)]
    values, basis = state._amplitudes()
    value = None if basis is None else pauli_sums.expectation_in_sector(terms, basis, values)
    return pauli_sums.expectation(terms, state._vector()) if value is None else value


def _is_hermitian(block: Block) -> bool:
    """Whether the block's structure shows that it is."""
    if isinstance(block, Gate):
        return not block.is_traced and is_close(block.matrix(complex), block.matrix(complex).conj().T)
    if isinstance(block, Scale):
        return not np.iscomplexobj(block.weight) and _is_hermitian(block.block)
    if isinstance(block, Add):
        return all(map(_is_hermitian, block.children()))
    leaves = placed_leaves(block)
    qubits = [qubit for leaf in leaves for qubit in (*leaf.qubits, *dict(leaf.controls))]
    return len(set(qubits)) == len(qubits) and all(_is_hermitian(leaf.block) for leaf in leaves)
