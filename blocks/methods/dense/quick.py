"""Running gates on a program that many circuits share, after the least planning that pays.

A small state goes through the gates' rows one by one. For a larger one, the gates are scheduled once, their rows make
the steps' matrices, and the sweep applies those. Either way the circuit only shows in tables.
"""

from collections.abc import Iterator, Sequence

import numpy as np

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.values import Array
from blocks.methods import state_indices
from blocks.methods.capacities import capacity
from blocks.methods.dense import gathers, nodes, planner, rows, schedule, sweep_tables
from blocks.methods.dense.row_sweep import after_rows
from blocks.methods.dense.rows import Row, RowTables
from blocks.methods.dense.schedule import Step, Strategy
from blocks.methods.dense.sweep import Sweep, Weights, real_form
from blocks.methods.dense.sweep_tables import SweepTables
from blocks.methods.target import Target, active_target, targeting


def run(gates: Sequence[Placed], vector: Array, basis_state: int | None) -> Array | None:
    """The vector after the gates, or None if they need or deserve a program of their own."""
    if not tracer.may_share() or not all(rows.own_rows(leaf.block) for leaf in gates):
        return None
    nqubits, target = len(vector).bit_length() - 1, active_target()
    start = state_indices.start_of(vector, basis_state)
    return (_row_by_row if nqubits <= target.widest_unfused else _fused)(gates, start, vector, target)


def _row_by_row(gates: Sequence[Placed], start: Array, like: Array, target: Target) -> Array | None:
    bit_of = [1 << qubit for qubit in range(len(like).bit_length())]
    sequence = [row for leaf in gates for row in rows.rows_of(leaf, bit_of)]
    if not tracer.may_share(seconds := 1e-9 * len(sequence) * target.costs.row.of(len(like))):
        return None
    tables = rows.tabulated([sequence], (capacity(len(sequence), target.fewest_rows, 4), 1), like.dtype)
    return tracer.shared(_after_rows, target, start, len(like), tables, like=like, seconds=seconds)


def _fused(gates: Sequence[Placed], start: Array, like: Array, target: Target) -> Array | None:
    nqubits, found = len(like).bit_length() - 1, nodes.nodes_of(gates)
    if any(node.conditions for node in found):
        return None
    is_real = not start.shape and all(node.gate.is_real for node in found)
    costs = target.costs.for_real() if is_real else target.costs
    width = max(planner.likely_width(costs, nqubits, costs.amplitude.widths), *(len(node.qubits) for node in found))
    width, step_seconds = min(width, nqubits), 1e-9 * costs.of_step(nqubits, width)
    # Few steps hold more than this many gates, so a long circuit is turned away before it is scheduled.
    if not tracer.may_share(step_seconds * len(found) / target.rows_in_a_step):
        return None
    # Of the planner's strategies, this one is the best on scattered gates, and near the best on others.
    runs, strategy = schedule.runs_of(nodes.through_cnots(found)), Strategy(width, True, through_cnots=True)
    scheduled = schedule.schedule(runs, range(nqubits), strategy)
    steps, sequences = zip(*(piece for step in scheduled for piece in _pieces(step, target.rows_in_a_step)))
    room = capacity(len(steps) - 1, target.fewest_steps)
    seconds = step_seconds * len(steps) + 1e-9 * max(map(len, sequences)) * target.costs.row.of(room << 2 * width)
    if not any(sequences) or not tracer.may_share(seconds):
        return None
    dtype = np.finfo(like.dtype).dtype if is_real else like.dtype
    sweep = sweep_tables.tables_of(gathers.routing_of(steps, range(nqubits), 0)[0], 0, width, dtype, True, room)
    tables = rows.tabulated(sequences, (target.rows_in_a_step, room), like.dtype)
    state_indices.limit_batch(like.itemsize * room << 2 * width + 1)
    return tracer.shared(_after_steps, target, start, tables, sweep, like=like, seconds=seconds)


def _pieces(step: Step, most_rows: int) -> Iterator[tuple[Step, list[Row]]]:
    """The step with its rows. One that has too many becomes several steps on the same qubits."""
    bit_of = {qubit: 1 << place for place, qubit in enumerate(step.qubits)}
    sequence = [row for node in step.nodes for row in rows.rows_of(node.leaf, bit_of)]
    yield step, sequence[:most_rows]
    for first in range(most_rows, len(sequence), most_rows):
        yield step._replace(cnots=[]), sequence[first : first + most_rows]


def _after_rows(target: Target, start: Array, size: int, tables: RowTables) -> Array:
    with targeting(target):
        return after_rows(
            state_indices.vector_of(start, size, tables.factors.dtype).reshape(1, size, 1), tables
        ).ravel()


def _after_steps(target: Target, start: Array, tables: RowTables, sweep: SweepTables) -> Array:
    layout, dtype = sweep.layout, tables.factors.dtype
    with targeting(target):
        identity = tracer.unfolded(np.eye(1 << layout.width, dtype=dtype))
        matrices = after_rows(np.broadcast_to(identity, (tables.masks.shape[1], *identity.shape)), tables)
        matrices = matrices.real if layout.parts == 1 else matrices
        vector = state_indices.vector_of(start, 1 << layout.local, matrices.dtype)
        return Sweep(sweep)(vector, Weights(real_form(matrices), None)).astype(dtype, copy=False)
