"""Pure states, density matrices, and batches of either."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

import tracer
from blocks.circuits import structure
from blocks.circuits.block import Block, Placed, checked
from blocks.circuits.channels import Channel
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import sizes
from blocks.methods.method import Amplitudes, Job
from blocks.simulator import evolution
from blocks.simulator.deferred import Deferred

R = TypeVar("R")


class State:
    """An immutable state of `nqubits` qubits, or a batch of them, which can be indexed.

    It is worked out when it is first read, so that a method can be chosen for the start, the gates and the question.
    """

    nqubits: int
    dtype: np.dtype[Any]
    is_mixed = False
    # Whether the way that it was made shows its norm to be 1. Only single precision keeps track of that.
    is_normalised = False
    # A state has either `_values`, with the axes of a batch first and perhaps a `_basis`, or else `_deferred`.
    _values: Array | None = None
    _basis: Array | None = None
    _deferred: Deferred | None = None
    # The outcome of each named measurement, and its count of qubits. The shared empty dicts are never written to.
    _outcomes: Mapping[str, Array] = {}
    widths: Mapping[str, int] = {}

    def __init__(self, nqubits: int, dtype: Any, values: Array | None, basis: Array | None = None) -> None:
        self.nqubits, self.dtype, self._values, self._basis = nqubits, np.dtype(dtype), values, basis

    @property
    def outcomes(self) -> Mapping[str, Array]:
        """What the measurements in the circuits so far gave, by their names."""
        return dict(self._outcomes)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return () if self._values is None else self._values.shape[:-1]

    def holding(self, values: Array | None, outcomes: Mapping[str, Array] | None = None) -> Self:
        """A state of the same kind with other values, and by default with the same outcomes."""
        state = type(self)(self.nqubits, self.dtype if values is None else values.dtype, values)
        state._outcomes = self._outcomes if outcomes is None else outcomes
        state.widths = self.widths
        return state

    def after(self, leaves: Sequence[Placed]) -> Self:
        """The state after linear leaves or noise. This one must not be a batch."""
        state, earlier = self.holding(None), self._deferred or Amplitudes(self._values, self._basis)
        state._deferred = Deferred(earlier, leaves, self.nqubits, self.dtype, self.is_mixed)
        state.is_normalised = self.is_normalised and all(_keeps_norm(leaf.block) for leaf in leaves)
        return state

    def amplitudes(self) -> Amplitudes:
        """The amplitudes as they are held, which may be on a few basis states only."""
        return self._deferred.amplitudes() if self._deferred else Amplitudes(self._values, self._basis)

    def expectation(self, terms: Sequence[Term]) -> Array:
        """The expectation of a sum of Pauli words. The state must not be a batch."""
        if self._deferred:
            return self._deferred.expectation(terms)
        return evolution.expectation(Job(self.amplitudes(), (), self.nqubits, self.dtype, self.is_mixed), terms).value

    def is_known_zero(self, qubit: int) -> bool:
        """Whether the qubit is |0⟩ in each basis state of a sparse pure state."""
        basis = self.amplitudes().basis
        return basis is not None and not (basis >> qubit & 1).any()

    def flat(self) -> Array:
        """The amplitudes or the elements, which must not be written to."""
        return self.amplitudes().vector(self.nqubits, self.dtype, self.is_mixed)

    def __getitem__(self, index: Any) -> Self:
        if not self.batch_shape:
            raise TypeError("only a batch of states can be indexed: for amplitudes, use statevec(state)")
        index = (*(index if isinstance(index, tuple) else (index,)), ...)
        outcomes = {name: outcome[index][()] for name, outcome in self._outcomes.items()}
        return self.holding(self.flat()[(*index, slice(None))], outcomes)

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError("only a batch of states has a length: for the count of qubits, use state.nqubits")
        return self.batch_shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return (self[number] for number in range(self.batch_shape[0] if self.batch_shape else 1))

    def __tracer_state__(self) -> dict[str, Any]:
        measured = {"_outcomes": self.outcomes, "widths": dict(self.widths)}
        return {"nqubits": self.nqubits, "dtype": self.dtype, "_values": self.flat(), **measured}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the amplitudes, and not the circuits that lead to them."""
        values, basis = self.amplitudes()
        return {**vars(self), "_values": values, "_basis": basis, "_deferred": None}

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        batch = f", batch {self.batch_shape}" if self.batch_shape else ""
        return f"{type(self).__name__}({self.nqubits} qubits, {self.dtype}{batch})"


class DensityMatrix(State):
    """A mixed state. `mat` gives its elements."""

    is_mixed = True

    def elements(self) -> Array:
        return self.flat().reshape(*self.batch_shape, 1 << self.nqubits, 1 << self.nqubits)


def _keeps_norm(block: Block) -> bool:
    return isinstance(block, Channel) or structure.shows_unitary(block)


def mixed(state: State) -> DensityMatrix:
    """The state as a density matrix."""
    if isinstance(state, DensityMatrix):
        return state
    sizes.require_room("density matrix", state.nqubits, state.dtype, state.batch_shape, plain_copies=1)
    values, basis = state.amplitudes()
    products = (values[..., :, None] * np.conj(values)[..., None, :]).reshape(*state.batch_shape, values.shape[-1] ** 2)
    places = None if basis is None else (basis[:, None] << state.nqubits | basis).ravel()
    result = DensityMatrix(state.nqubits, state.dtype, products, places)
    result._outcomes, result.widths, result.is_normalised = state._outcomes, state.widths, state.is_normalised
    return result


def checked_state(state: State, block: Block | None = None) -> State:
    """`state`, once it is seen to be a state that `block` can act on."""
    if not isinstance(state, State):
        raise TypeError(f"expected a state, not {type(state).__name__}: write apply(state, block), expect(op, state)")
    if block is not None and checked(block).nqubits != state.nqubits:
        raise ValueError(f"the block acts on {block.nqubits} qubits, but the state has {state.nqubits}")
    return state


def stack_states(states: Any) -> State:
    """A batch of these states."""
    states = list(map(checked_state, states))
    if not states:
        raise ValueError("stack_states needs at least one state")
    if len({(type(state), state.nqubits, state.dtype, *state.outcomes) for state in states}) != 1:
        raise ValueError(f"a batch needs states of one kind, size and dtype, not {sorted(set(map(repr, states)))}")
    first = states[0]
    sizes.require_room(
        sizes.kind_of_state(first.is_mixed), first.nqubits, first.dtype, (len(states), *first.batch_shape)
    )
    outcomes = {name: np.stack([state.outcomes[name] for state in states]) for name in first.outcomes}
    return first.holding(np.stack([state.flat() for state in states]), outcomes)  # type: ignore[no-any-return]


def over_batch(function: Callable[..., R], *args: Any) -> R:
    """`function` of single states, for states that may be batches. Arrays among `args` have the batch's axes too."""
    shapes = {arg.batch_shape for arg in args if isinstance(arg, State)} - {()}
    if not shapes:
        return function(*args)
    if len(shapes) > 1:
        raise ValueError(f"the batches of states have different shapes: {sorted(shapes)}")
    if 0 in min(shapes):
        raise ValueError("the batch of states is empty")
    is_mapped = [bool(arg.batch_shape) if isinstance(arg, State) else arg is not None for arg in args]
    inner = functools.partial(over_batch, function)
    if tracer.is_tracing():
        return tracer.vmap(inner, [0 if flag else None for flag in is_mapped])(*args)  # type: ignore[no-any-return]
    rows = ([arg[i] if flag else arg for arg, flag in zip(args, is_mapped)] for i in range(shapes.pop()[0]))
    return _stacked([inner(*row) for row in rows])  # type: ignore[no-any-return]


def _stacked(results: Sequence[Any]) -> Any:
    if isinstance(results[0], tuple):
        return tuple(map(_stacked, zip(*results)))
    return stack_states(results) if isinstance(results[0], State) else np.stack(results)


def statevec(state: State) -> Array:
    """The amplitudes, as a new array. Qubit 0 is the least significant bit of the index."""
    if checked_state(state).is_mixed:
        raise TypeError("a density matrix, which noise gives, has no amplitudes: use mat(state) or probs(state)")
    return state.flat().copy()
