"""The IR of circuit passes: a flat list of placed blocks, beside the named rules that the circuit carries."""

from __future__ import annotations

import abc
import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

import tracer
from blocks.circuits import named, structure
from blocks.circuits.block import Placed, Scale
from blocks.circuits.composites import control
from blocks.circuits.leaves import weights_apart
from blocks.circuits.measurements import When, WhenMeasured
from blocks.circuits.printing import printable

if TYPE_CHECKING:
    from blocks.passes.rules import Rule


@dataclasses.dataclass(frozen=True)
class Circuit:
    """What a circuit pass takes and gives."""

    nqubits: int
    operations: Sequence[Placed]
    rules: Mapping[str, Rule] = dataclasses.field(default_factory=dict)

    def op_counts(self) -> collections.Counter[str]:
        return collections.Counter(map(named.name_of, self.operations))

    def __str__(self) -> str:
        main = function_text(f"circuit @main({self.nqubits} qubits)", self.operations)
        return "\n".join([*(rule.text() for rule in self.rules.values()), main])


def flattened(leaves: Iterable[Placed]) -> Iterator[Placed]:
    """The leaves as passes see them: a weight that is a plain phase is a gate, and a condition holds its controls."""
    for leaf in weights_apart(leaves, structure.is_phase):
        block, qubits, controls = leaf
        if isinstance(block, Scale) and structure.is_phase(block.weight):
            yield Placed(named.phase(np.angle(block.weight)), qubits, controls)
        elif isinstance(block, When | WhenMeasured) and controls:
            size, values = len(qubits) + len(controls), [value for _, value in controls]
            inner = control(size, range(len(qubits), size), range(len(qubits)), block.block, values)
            yield Placed(block.replaced(block=inner, nqubits=size), leaf.wires)
        else:
            yield leaf


def function_text(head: str, operations: Sequence[Placed]) -> str:
    def line(operation: Placed) -> str:
        block, qubits, controls = operation
        conditions = ", ".join(f"q{qubit}" if value else f"¬q{qubit}" for qubit, value in controls)
        return f"  {block.label()} {', '.join(f'q{qubit}' for qubit in qubits)}{' if ' * bool(controls)}{conditions}"

    return "\n".join(map(printable, [head + " {", *map(line, operations), "}"]))


class CircuitPass(tracer.TracingPass, abc.ABC):
    """A pass that `transform` runs, as a trace does on each circuit before it lowers it."""

    @abc.abstractmethod
    def run(self, circuit: Circuit) -> Circuit:
        """A circuit with the same matrix, global phase included."""
