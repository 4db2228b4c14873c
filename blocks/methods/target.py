"""The costs and thresholds that tune the methods, in one record for each platform.

They decide only how fast a result comes. Code reads the record with `active_target`, once and outside its inner loops.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import tracer


class ByWidth(NamedTuple):
    """A cost for each count of qubits from `first` up. Beyond the last, it doubles with each qubit."""

    first: int
    costs: tuple[float, ...]

    @property
    def widths(self) -> range:
        return range(self.first, self.first + len(self.costs))

    def at(self, width: int) -> float:
        nearest = min(max(width - self.first, 0), len(self.costs) - 1)
        return float(self.costs[nearest] * 2 ** max(width - self.first - nearest, 0))


class TurnCost(NamedTuple):
    """The time of one turn of a loop: a fixed part, and a part for each amplitude."""

    fixed: float
    amplitude: float

    def of(self, count: int) -> float:
        return self.fixed + self.amplitude * count


class Costs(NamedTuple):
    """Times in nanoseconds, for an energy and its gradient in complex128."""

    step: float  # the fixed part of a dense step
    amplitude: ByWidth  # each amplitude in a dense step, by the step's width
    slice: ByWidth  # one slice of a product of matrices, by its width
    factor: float  # the fixed part of each slice of a batch's longest product
    whole_turn: TurnCost  # a turn on all of a sector
    listed_turn: TurnCost  # a turn on a list of a sector's amplitudes
    slab: TurnCost  # some stored elements of an operator in a sector
    layer: float  # the fixed part of a layer of Ry and phases
    row: TurnCost  # a turn of the loop over rows of gates
    pauli_pass: TurnCost  # a pass of Pauli words over the state

    def of_step(self, nqubits: int, width: int) -> float:
        return self.step + self.amplitude.at(width) * 2.0**nqubits

    def of_width(self, nqubits: int, width: int) -> float:
        """The time of a step together with that of making a typical matrix for it."""
        return self.of_step(nqubits, width) + 3 * self.slice.at(width)

    def for_real(self) -> "Costs":
        """A real matrix on one more qubit is as large as a complex one in real form, and the state is half the size."""
        amplitude = tuple(0.7 * self.amplitude.at(width - 1) for width in self.amplitude.widths)
        slices = tuple(cost / 3 for cost in self.slice.costs)
        return self._replace(
            amplitude=self.amplitude._replace(costs=amplitude), slice=self.slice._replace(costs=slices)
        )


@dataclasses.dataclass(frozen=True, slots=True)
class Target(tracer.Static):
    """How to simulate on one platform. It is hashable, so it can be part of a key. The defaults are for a CPU."""

    costs: Costs

    # Outside a trace, a job is compiled once its amplitudes times its gates exceed this.
    largest_plain: int = 1 << 25
    # For that count, a Pauli word is as slow as this many gates, and a time evolution as this many products with H.
    gates_in_a_word: int = 4
    products_in_an_evolution: int = 20
    # Outside a trace, a state is worked out before more is applied to it once this many gates are waiting.
    most_waiting_gates: int = 2048
    # The matrix of a shorter circuit is made gate by gate, which reads better in a dump.
    fewest_fused_in_a_matrix: int = 16

    # A table of indices is a constant of the program for a state of up to this many amplitudes.
    largest_precomputed: int = 256
    # `vmap` takes its batch in chunks of this many bytes. A CPU is fastest on a chunk that stays in its cache.
    batch_bytes: int = 1 << 21
    # Whether `vmap` may batch steps that are small products. A CPU is faster on them one state at a time.
    batches_small_products: bool = False

    # A gate on more qubits than this is not fused, unless it is a Pauli rotation.
    widest_gate: int = 6
    # A controlled gate or a Pauli rotation on more qubits than this does not become one matrix.
    widest_expanded: int = 3
    # Neighbouring wide rotations share their CNOTs while they fold onto this many qubits.
    widest_folded: int = 4

    # In a shared program, a state of up to this many qubits takes its gates one by one, since planning would not pay.
    widest_unfused: int = 7
    # A shared program has room for at least this many rows of gates, or else steps, and for this many rows in a step.
    fewest_rows: int = 256
    fewest_steps: int = 32
    rows_in_a_step: int = 24
    # Each turn of its observable takes this many words that flip nothing, or else this many passes.
    diagonal_words_in_a_turn: int = 32
    passes_in_a_turn: int = 2

    # From this many measurements or conditions up, a dynamic circuit runs as one loop over rows of gates.
    fewest_rounds: int = 8
    # On a state that takes its gates one by one, so do this many measurements, for as long as the program is shared.
    fewest_shared_rounds: int = 3
    # A round is fused instead if its rows would take longer than this times the count of rounds, and as much again for
    # each of its conditions. So a few long rounds keep their speed, and a hundred do not take minutes to compile.
    seconds_in_a_round: float = 1e-4
    # A measurement or a channel in that loop takes as long as this many rows.
    rows_in_a_reading: int = 4
    # Where the loop is shared, it has room for at least this many turns, and for this many rows in each.
    fewest_turns: int = 16
    rows_in_a_round: int = 16
    # The loop takes noise on up to this many qubits. Its gradient stores several density matrices for each channel.
    widest_noisy_rounds: int = 8

    # The scheduler looks this many runs ahead for each qubit, and keeps this many sets of qubits in its beam search.
    lookahead_per_qubit: int = 12
    beam: int = 12
    most_nodes_in_a_run: int = 16
    # Strategies are compared on this many runs from the middle of a longer circuit.
    sampled_runs: int = 600
    # On fewer qubits, the ops that a step of phases or an opening adds take as long as the steps that it saves.
    fewest_for_phases: int = 9
    fewest_for_opening: int = 17
    # A step of phases takes as long as this many steps with a matrix.
    steps_in_phases: float = 3.5

    # A layer of Ry and phases takes as long as this many steps on three qubits, and this many more for each qubit.
    steps_in_a_layer: float = 1.15
    steps_for_a_qubit: float = 0.18
    # A circuit of such layers would take a step for this many gates on two qubits, and for this many turns of one.
    joint_gates_in_a_step: float = 3.5
    turns_in_a_step: float = 12
    # A layer turns this many qubits with one matrix, and a shared program has room for at least this many layers.
    layer_width: int = 3
    fewest_layers: int = 8

    # A product of matrices is split into several beyond this many slices.
    longest_product: int = 64
    # A product of more slices than this is a loop.
    longest_unrolled: int = 4
    # From this side up, XLA's matrix product beats a fused multiply and sum.
    smallest_dot: int = 16
    # While the qubits of the state and of a step add up to no more than this, the step is a multiply and a sum.
    largest_small_product: int = 9
    # The latest step's qubits go above this many idle ones, so a transposed state is gathered in whole cache lines.
    line_bits: int = 3
    # Steps that can be undone get a loop of their own, between others, once storing their states would take this much.
    most_stored_bytes: int = 1 << 25

    # A transposed state of at least this many bytes is held as tiles, which threads share out. None means never.
    smallest_tiled_bytes: int | None = 1 << 20
    # A tile has two to this power columns.
    tile_column_bits: int = 7
    # The product of a tile and a matrix of up to this side is written out as a sum.
    largest_written_out: int = 16

    # A sector has at most this many basis states, and its tables at most this many entries.
    most_sector_states: int = 1 << 20
    largest_sector_tables: int = 1 << 25
    # Tables of the whole sector with more entries than this are not made where most of them would be idle.
    largest_idle_tables: int = 1 << 24
    # This many rotations of one or two qubits would share a dense step.
    narrow_moves_in_a_step: int = 5
    # An operator's tables take longer to make than to use beyond this many basis states times sets of flipped qubits.
    most_lookups: int = 1 << 26
    # A sector runs on a shared program only if it would not be specialised within this many calls.
    fewest_shared_calls: int = 50
    # That program has room for at least this many basis states, amplitudes in a list, and entries in its tables.
    fewest_sector_states: int = 64
    shortest_list: int = 32
    smallest_sector_tables: int = 1 << 19
    # Its observable takes this many elements of each row at a time, and has room for at least this many such slabs.
    elements_in_a_slab: int = 16
    fewest_slabs: int = 8
    # The program for a circuit that grows has room for at least this many turns.
    fewest_pool_turns: int = 64

    # Passes of Pauli words share one loop over the state: this many, or more while they come to so few amplitudes.
    passes_at_once: int = 8
    amplitudes_at_once: int = 1 << 14
    # With more words than this in a pass, their signs are summed by a matrix product, whose result takes memory.
    most_words_inline: int = 2


CPU = Target(
    Costs(
        step=1500,
        amplitude=ByWidth(2, (3.4, 3.1, 4.4, 7.2)),
        slice=ByWidth(1, (50, 300, 900, 5500, 20000)),
        factor=2000,
        whole_turn=TurnCost(300, 3.5),
        listed_turn=TurnCost(825, 8.75),
        slab=TurnCost(300, 1.5),
        layer=30000,
        row=TurnCost(700, 3),
        pauli_pass=TurnCost(500, 2),
    )
)
GPU = Target(
    # These are calculated from the bandwidth, arithmetic rate and launch time of a data-centre GPU, and not measured.
    Costs(
        step=40000,
        amplitude=ByWidth(2, (0.09, 0.09, 0.09, 0.1, 0.15)),
        slice=ByWidth(1, (1, 1, 5, 20, 100, 500)),
        factor=30000,
        whole_turn=TurnCost(25000, 0.05),
        listed_turn=TurnCost(35000, 0.1),
        slab=TurnCost(10000, 0.01),
        layer=200000,
        row=TurnCost(40000, 0.05),
        pauli_pass=TurnCost(4000, 0.01),
    ),
    batch_bytes=1 << 32,
    batches_small_products=True,
    smallest_tiled_bytes=None,
)

_given: contextvars.ContextVar[Target | None] = contextvars.ContextVar("target", default=None)


def target_of(platform: str) -> Target:
    """Any accelerator is taken to be like a GPU."""
    return CPU if platform == "cpu" else GPU


def active_target() -> Target:
    """The record given to `targeting`, or else that of the trace's platform. Outside a trace, NumPy runs on the CPU."""
    return _given.get() or (target_of(tracer.platform()) if tracer.is_tracing() else CPU)


@contextlib.contextmanager
def targeting(target: Target) -> Iterator[None]:
    """A context in which the methods follow `target`. Functions that are compiled already stay as they are."""
    token = _given.set(target)
    try:
        yield
    finally:
        _given.reset(token)
