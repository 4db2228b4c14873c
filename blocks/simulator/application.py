"""Applying a circuit, with its noise, measurements and classical control."""

from collections.abc import Sequence
from typing import Any

from blocks.circuits.block import Block, Placed
from blocks.circuits.channels import Channel, reset
from blocks.circuits.composites import chain_of
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import Measurement, When, WhenMeasured, when
from blocks.circuits.trees import walk
from blocks.circuits.values import Array
from blocks.methods.capacities import capacity
from blocks.simulator import dynamic, randomness, sampling
from blocks.simulator.state import State, checked_state, mixed, over_batch

# Fewer gates than this for each qubit, before the first noise, are not worth a loop of their own on the pure state.
_FEWEST_PURE_GATES = 4
_FEWEST_SEEDS = 16
_RESET = reset()


def apply(state: State, block: Block, seed: Any = None) -> State:
    """The state after `block`. Noise makes it a density matrix. `seed` decides the outcomes of measurements."""
    checked_state(state, block)
    leaves = placed_leaves(block)
    count = sum(isinstance(leaf.block, Measurement) for leaf in leaves)
    # Spare seeds let circuits of like size share a program. In a batch they would change the seeds of later states.
    room = count if state.batch_shape else capacity(count, _FEWEST_SEEDS)
    seeds = randomness.seeds(seed, (*state.batch_shape, room)) if count else None
    return over_batch(lambda state, seeds: _run(state, leaves, seeds), state, seeds)


def _run(state: State, leaves: Sequence[Placed], seeds: Array) -> State:
    """A round ends with a measurement, or with the circuit. Each runs in a loop with its neighbours, or by itself."""
    ends = [place + 1 for place, leaf in enumerate(leaves) if isinstance(leaf.block, Measurement)]
    rounds = [leaves[start:end] for start, end in zip([0, *ends], [*ends, len(leaves)]) if start < end]
    is_dynamic = bool(ends) or any(isinstance(leaf.block, When | WhenMeasured) for leaf in leaves)
    done = 0
    while done < len(rounds):
        count = 0
        if is_dynamic and dynamic.may_loop(state):
            state, count = dynamic.after_loop(state, rounds[done:], seeds, done)
        if not count:
            state = _after_round(state, rounds[done], seeds[done] if done < len(ends) else None)
        done += count or 1
    return state if rounds else state.after(())


def _after_round(state: State, leaves: Sequence[Placed], seed: Array) -> State:
    pending: list[Placed] = []
    for leaf in leaves:
        block = leaf.block
        if block.is_linear and not isinstance(block, When):
            pending.append(leaf)
        elif isinstance(block, Measurement):
            if leaf.controls:
                raise ValueError(f"{block.label()} cannot be under a quantum control")
            outcome, state = sampling.collapse(state.after(pending), leaf.qubits, seed)
            state = state.holding(state.flat(), {**state.outcomes, block.name: outcome})
            state.widths = {**state.widths, block.name: block.nqubits}
            return state
        else:
            if _is_needless_reset(leaf, state, pending):
                continue
            if not state.is_mixed and any(isinstance(part, Channel) for part in walk(block)):
                if len(pending) > _FEWEST_PURE_GATES * state.nqubits:
                    state, pending = state.after(pending), []
                state = mixed(state)
            pending += _resolved(leaf, state)
    return state.after(pending)


def _is_needless_reset(leaf: Placed, state: State, pending: Sequence[Placed]) -> bool:
    """Circuit files often start by resetting their qubits, which need not cost a density matrix."""
    if state.is_mixed or leaf.controls or leaf.block != _RESET:
        return False
    (qubit,) = leaf.qubits
    return state.is_known_zero(qubit) and not any(qubit in item.qubits for item in pending)


def _resolved(leaf: Placed, state: State) -> list[Placed]:
    """With the outcomes in place of the names of measurements."""
    block, qubits, controls = leaf
    if not isinstance(block, When | WhenMeasured):
        return [leaf]
    inner = placed_leaves(block.block)
    if any(isinstance(item.block, Measurement) for item in inner):
        raise ValueError("a measurement cannot be inside `when`, since its outcome might then not exist")
    body = chain_of(block.nqubits, (part for item in inner for part in _resolved(item, state)))
    if isinstance(block, When):
        return [Placed(When(block.condition, body), qubits, controls)]
    block.check_against(state.widths.get(block.name))
    return placed_leaves(when(state.outcomes[block.name], body, block.value), qubits, controls)
