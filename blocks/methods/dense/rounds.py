"""Planning a dynamic circuit as tables, so that one loop can run its measurements, its conditions and its noise.

A round is some gates and the measurement that ends them. Each turn of the loop applies a few rows of gates, and then
measures one qubit, or applies one channel, or does neither.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import named
from blocks.circuits.block import Placed
from blocks.circuits.channels import Channel
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import Measurement, When, WhenMeasured
from blocks.circuits.values import Array, one_number
from blocks.methods.capacities import capacity
from blocks.methods.dense import noise_tables, rows
from blocks.methods.dense.noise_tables import NoiseTables
from blocks.methods.dense.rows import Row, RowTables
from blocks.methods.target import active_target
from blocks.methods.vectors.whole_state import doubled

# Pairs of a key and the value that it must have. A key is a measurement's name, or the place of a number in a list.
Tests = tuple[tuple[str | int, int], ...]


class Reading(NamedTuple):
    """The measurement of one qubit. The qubits of a wider measurement are read from the highest down."""

    qubit: int
    name: str
    is_first: bool
    draw: int  # the number of the measurement's random number


class Turn(NamedTuple):
    gates: list[tuple[Row, Tests]]
    reading: Reading | None = None
    noise: Placed | None = None
    noise_tests: Tests = ()


class RoundTables(NamedTuple):
    """The loop carries a record, with a slot for each outcome and condition. A table's first axis is the turn."""

    record: Array  # as it is at the start. Its last slot is kept for marking a failure
    gates: RowTables  # of one sequence in each turn
    tests: Array  # for each row and then the channel, pairs of a slot and its value. A value of -1 always holds
    readings: Array  # the qubit's mask or 0, the slot, whether it is the first qubit, and the random number's place
    noise: NoiseTables | None


class Rounds:
    """As many of the first rounds as suit the loop. Any other is left to the usual methods, which report its errors."""

    def __init__(
        self, rounds: Sequence[Sequence[Placed]], first_draw: int, nqubits: int, is_mixed: bool, widths: dict[str, int]
    ) -> None:
        """`widths` has the count of qubits of each earlier outcome."""
        self._target, self._nqubits, self._is_mixed = active_target(), nqubits, is_mixed
        self._bit_of = [1 << qubit for qubit in range(nqubits << is_mixed)]
        self._row_seconds = 1e-9 * self._target.costs.row.of(1 << len(self._bit_of))
        affordable = self._target.seconds_in_a_round * len(rounds) / self._row_seconds
        self._most_rows = max(affordable, 2 * self._target.rows_in_a_reading)
        self._turns: list[Turn] = []
        self._numbers: list[Array] = []  # the conditions that are not outcomes
        self._measurements = self._conditions = self.count = 0
        self.widths = dict(widths)
        self.names: dict[str, None] = {}  # of the measurements, in the order of their slots
        for leaves in rounds:
            if not self._take(leaves, first_draw + self.count):
                break
            self.count += 1

    @property
    def are_many(self) -> bool:
        """Whether a program with its own code for each measurement and condition would be slow to compile."""
        return max(self._measurements, self._conditions) >= self._target.fewest_rounds

    @property
    def is_worth_sharing(self) -> bool:
        """Whether the state is small, and the loop is no slower to compile than code for each measurement."""
        is_small = len(self._bit_of) <= self._target.widest_unfused
        return is_small and self._measurements >= self._target.fewest_shared_rounds

    @property
    def spare_seconds(self) -> float:
        """The time that the shared loop loses to a program of its own: its spare turns, or for a few rounds, all."""
        turns, gates = len(self._turns), sum(len(turn.gates) for turn in self._turns)
        shared = capacity(turns, self._target.fewest_turns) * self._target.rows_in_a_reading + gates
        return self._row_seconds * (shared - self.are_many * (turns * self._target.rows_in_a_reading + gates))

    def _take(self, leaves: Sequence[Placed], draw: int) -> bool:
        """Add the round, if it has rows and they cost less than compiling it by itself would."""
        last = leaves[-1]
        measured = last.block if isinstance(last.block, Measurement) else None
        turns, target = [Turn([])], self._target
        if not self._add(leaves[:-1] if measured else leaves, (), turns) or (measured and last.controls):
            return False
        conditions = sum(isinstance(leaf.block, When | WhenMeasured) for leaf in leaves)
        cost = sum(len(turn.gates) + target.rows_in_a_reading * bool(turn.noise) for turn in turns)
        if cost > (1 + conditions) * self._most_rows:
            return False
        if measured:
            for place, qubit in enumerate(reversed(last.qubits)):
                turns[-1:] = turns[-1]._replace(reading=Reading(qubit, measured.name, not place, draw)), Turn([])
            self.widths[measured.name], self.names[measured.name] = measured.nqubits, None
        self._turns += turns if turns[-1].gates else turns[:-1]
        self._measurements += bool(measured)
        self._conditions += conditions
        return True

    def _add(self, leaves: Iterable[Placed], tests: Tests, turns: list[Turn]) -> bool:
        """Add leaves that act if the tests hold to the last turn, and to further ones. False if one has no rows."""
        for leaf in leaves:
            block, qubits, controls = leaf
            if isinstance(block, When | WhenMeasured):
                test = self._test_of(block)
                if test is None or not self._add(placed_leaves(block.block, qubits, controls), (*tests, test), turns):
                    return False
            elif isinstance(block, Channel) and self._is_mixed and noise_tables.fits(leaf, self._nqubits):
                turns[-1:] = turns[-1]._replace(noise=leaf, noise_tests=tests), Turn([])
            elif rows.own_rows(block):
                for part in doubled([leaf], self._nqubits) if self._is_mixed else [leaf]:
                    if not rows.own_rows(part.block):
                        return False
                    turns[-1].gates.extend((row, tests) for row in rows.rows_of(part, self._bit_of))
            else:
                return False
        return True

    def _test_of(self, block: When | WhenMeasured) -> tuple[str | int, int] | None:
        if isinstance(block, When):
            self._numbers.append(one_number(block.condition) != 0)
            return len(self._numbers) - 1, 1
        width = self.widths.get(block.name)
        return None if width is None or block.value >> width else (block.name, block.value)

    def tables(self, outcomes: dict[str, Array], dtype: Any, has_room: bool) -> RoundTables:
        """With the earlier `outcomes`. Tables that have room to spare are alike for circuits of like size."""
        target = self._target

        def room(count: int, least: int, growth: int = 2) -> int:
            return capacity(count, least, growth) if has_room else max(count, 1)

        length = target.rows_in_a_round if has_room else self._cheapest_length()
        turns = [piece for turn in self._turns for piece in _pieces(turn, length)]
        turns += [Turn([])] * (room(len(turns), target.fewest_turns) - len(turns))
        conditions = [
            (number, place, tests)
            for number, turn in enumerate(turns)
            for place, tests in (*enumerate(tests for _, tests in turn.gates), (length, turn.noise_tests))
            if tests
        ]
        read = dict.fromkeys(key for *_, tests in conditions for key, _ in tests)
        slots = {key: slot for slot, key in enumerate([*self.names, *(key for key in read if key not in self.names)])}
        known: dict[str | int, Array] = {**outcomes, **dict(enumerate(self._numbers))}  # type: ignore[dict-item]
        given = [key for key in read if key in known]
        size = room(len(slots), len(turns)) + 1
        record = tracer.gathered([known[key] for key in given], [slots[key] for key in given], size)

        depth = room(max((len(tests) for *_, tests in conditions), default=0), 2, 4)
        table = np.full((len(turns), length + 1, depth, 2), (0, -1))
        for number, place, tests in conditions:
            table[number, place, : len(tests)] = [(slots[key], value) for key, value in tests]
        readings = [
            (1 << reading.qubit, slots[reading.name], reading.is_first, reading.draw) if reading else (0, 0, 0, 0)
            for _, reading, *_ in turns
        ]
        gates = _by_turn([[row for row, _ in turn.gates] for turn in turns], length, dtype, has_room)
        noise = noise_tables.tables_of([turn.noise for turn in turns], self._nqubits, dtype, has_room)
        return RoundTables(record, gates, table, np.array(readings, np.int64), noise)

    def _cheapest_length(self) -> int:
        """The count of rows in every turn at which spare rows and further turns cost the least together."""
        lengths = np.array([max(len(turn.gates), 1) for turn in self._turns], int)[:, None]
        choices = np.arange(1, lengths.max(initial=1) + 1)
        costs = np.sum(-(-lengths // choices), 0) * (choices + self._target.rows_in_a_reading)
        return int(choices[np.argmin(costs)])


def _pieces(turn: Turn, length: int) -> list[Turn]:
    """A turn with too many rows becomes several, of which the last ends as it did."""
    last = length * max(math.ceil(len(turn.gates) / length) - 1, 0)
    earlier = [Turn(turn.gates[first : first + length]) for first in range(0, last, length)]
    return [*earlier, turn._replace(gates=turn.gates[last:])]


def _by_turn(sequences: list[list[Row]], length: int, dtype: Any, is_counted: bool) -> RowTables:
    """A loop that stops at a count in a table has only a first gradient, so the other kind runs its spare rows too."""
    counts = np.array(list(map(len, sequences)), np.int64)
    if not counts.any():
        sequences = [rows.rows_of(Placed(named.I2, (0,)), [1])]
    _, *tables, angles = rows.tabulated(sequences, (length, len(counts)), dtype)
    masks, factors, biases, rates = (np.ascontiguousarray(table.swapaxes(0, 1)[:, :, None]) for table in tables)
    return RowTables(counts if is_counted else None, masks, factors, biases, rates, angles.reshape(length, -1).T)
