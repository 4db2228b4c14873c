"""All that a sweep needs to know of its steps: a few static sizes, and tables with a row for each step."""

from typing import Any, NamedTuple

import numpy as np

from blocks.circuits.values import Array
from blocks.methods import capacities, state_indices
from blocks.methods.dense import gathers, tiles
from blocks.methods.dense.gathers import Gather, Routing


class Layout(NamedTuple):
    """How the state is held. Sweeps with equal layouts and tables of equal shapes are the same program."""

    local: int  # the qubits on each device
    far: int  # the qubits by which the state is split over devices
    width: int
    parts: int  # 2 if the amplitudes are complex, or else 1
    tiles: tuple[int, ...]  # the count of tiles in which the state goes back, if it is tiled
    is_reversible: bool
    exchanges_at_ends: tuple[bool, bool]

    @property
    def row(self) -> int:
        """The real numbers that one step's matrix multiplies at a time."""
        return self.parts << self.width


class Direction(NamedTuple):
    """The tables of one loop, by step. A table that would be all zeros is None, and then costs nothing."""

    gathers: Gather
    exchanges: Array | None
    conditions: Array | None
    has_phases: Array | None


class SweepTables(NamedTuple):
    layout: Layout
    used: Array | None  # the count of steps, if the tables have spare rows
    forward: Direction
    last: Gather  # which puts the qubits back in order after the loop
    backward: Direction
    first: Gather  # which does so after the backward loop
    undoing: tuple[Gather, Array | None] | None  # the gathers and conditions of the transposed state, if it is undone


def tables_of(
    routing: Routing, far: int, width: int, dtype: Any, is_reversible: bool, capacity: int | None = None
) -> SweepTables:
    """The last step of `routing` has no matrix. With a `capacity`, each table has that many rows."""
    local, parts, count = routing.forward.shape[1], 2 if dtype.kind == "c" else 1, len(routing.forward) - 1
    tiling = () if far else tiles.leading_shape(local, width, dtype)
    layout = Layout(local, far, width, parts, tiling, is_reversible, tuple(routing.exchanges[[0, -1]].tolist()))

    def filled(table: Array) -> Array:
        return table if capacity is None else capacities.padded(table, capacity)

    def if_any(table: Array) -> Array | None:
        return filled(table) if table.any() else None

    def gather_of(columns: Array) -> Gather:
        return Gather(*map(filled, gathers.gather_of(columns)))

    conditions = (parts * routing.conditions[:-1]).astype(state_indices.index_dtype(2 << local + far))
    shared = if_any(conditions), if_any(routing.has_phases[:-1])
    forward = Direction(gather_of(routing.forward[:-1]), if_any(routing.exchanges[:-1]), *shared)
    backward = Direction(gather_of(routing.backward[1:]), if_any(routing.exchanges[1:]), *shared)
    undoing = None
    if is_reversible and count:
        tile_size = (parts << local) // (tiling[0] if tiling else 1)
        bits = tile_size.bit_length() - 1, layout.row.bit_length() - 1
        columns = gathers.undoing_columns(routing, parts, *bits)
        undoing = gather_of(columns), if_any(gathers.transposed_place(conditions, *bits))
    ends = gathers.gather_of(np.stack([routing.forward[-1], routing.backward[0]]))
    return SweepTables(
        layout, None if capacity is None else np.int64(count), forward, ends.of(0), backward, ends.of(1), undoing
    )
