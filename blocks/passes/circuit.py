"""The IR of circuit passes: a flat list of placed blocks, beside the named rules that the circuit carries."""

from __future__ import annotations

import abc
import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import tracer
from blocks.circuits import named
from blocks.circuits.block import Placed

if TYPE_CHECKING:
    from blocks.passes.rules import Rule


@dataclasses.dataclass(frozen=True)
class Circuit:
    nqubits: int
    operations: Sequence[Placed]
    rules: Mapping[str, Rule] = dataclasses.field(default_factory=dict)

    def op_counts(self) -> collections.Counter[str]:
        return collections.Counter(map(named.name_of, self.operations))

    def __str__(self) -> str:
        main = function_text(f"circuit @main({self.nqubits} qubits)", self.operations)
        return "\n".join([*(rule.text() for rule in self.rules.values()), main])


def function_text(head: str, operations: Sequence[Placed]) -> str:
    def line(operation: Placed) -> str:
        block, qubits, controls = operation
        conditions = ", ".join(f"q{qubit}" if value else f"¬q{qubit}" for qubit, value in controls)
        return f"  {block.label()} {', '.join(f'q{qubit}' for qubit in qubits)}{' if ' * bool(controls)}{conditions}"

    return "\n".join([head + " {", *map(line, operations), "}"])


class CircuitPass(tracer.TracingPass, abc.ABC):
    """A pass that `transform` runs, as a trace does on each circuit before it lowers it."""

    @abc.abstractmethod
    def run(self, circuit: Circuit) -> Circuit:
        """A circuit with the same matrix, global phase included."""
