"""Running the rounds of a dynamic circuit in one loop, in a trace, where that pays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.values import Array
from blocks.methods import sizes, state_indices
from blocks.methods.dense.round_sweep import after_rounds
from blocks.methods.dense.rounds import Rounds, RoundTables
from blocks.methods.fuse_gates import FuseGates
from blocks.methods.target import Target, active_target, targeting
from blocks.simulator import randomness, sampling
from blocks.simulator.state import State


def may_loop(state: State) -> bool:
    """A pipeline with circuit passes, or without the usual fusion, has said how the gates are to be applied."""
    is_usual = tracer.tracing_passes() == (FuseGates(),) and tracer.device_count() == 1
    return is_usual and state.nqubits << state.is_mixed < 32  # a row's masks have 32 bits


def after_loop(state: State, rounds: Sequence[Sequence[Placed]], seeds: Array, first: int) -> tuple[State, int]:
    """The state after as many of the rounds as one loop takes, and their count. Their seeds start at `first`."""
    plan = Rounds(rounds, first, state.nqubits, state.is_mixed, dict(state.widths))
    is_shared = tracer.may_share(plan.spare_seconds)
    if not (plan.are_many or (is_shared and plan.is_worth_sharing)):
        return state, 0
    sizes.require_room(sizes.kind_of_state(state.is_mixed), state.nqubits, state.dtype)
    vector, tables = tracer.asarray(state.flat()), plan.tables(dict(state.outcomes), state.dtype, is_shared)
    state_indices.limit_batch(4 * vector.nbytes)
    arguments = active_target(), vector, state.is_mixed, seeds, tables
    if is_shared:
        like = vector, np.zeros(len(tables.record), np.int64)
        vector, record = tracer.shared(_after_rounds, *arguments, like=like, seconds=plan.spare_seconds)
    else:
        vector, record = _after_rounds(*arguments)
    tracer.require(record[-1] == 0, sampling.UNMEASURABLE)
    state = state.holding(vector, {**state.outcomes, **{name: record[slot] for slot, name in enumerate(plan.names)}})
    state.widths = plan.widths
    return state, plan.count


def _after_rounds(target: Target, vector: Array, is_mixed: bool, seeds: Array, tables: RoundTables) -> Any:
    with targeting(target):
        return after_rounds(vector, is_mixed, np.ones(1) if seeds is None else randomness.fractions(seeds), tables)
