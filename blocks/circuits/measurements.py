"""Measurement in mid-circuit, and classical control."""

from typing import Any

from blocks.circuits.block import Block, Chain, Wrapper, checked
from blocks.circuits.composites import qubit_count
from blocks.circuits.printing import show
from blocks.circuits.values import Array, is_number


class Measurement(Block):
    name: str
    is_linear = False

    def __init__(self, name: str, nqubits: int) -> None:
        self._set(name=name, nqubits=nqubits)

    def label(self) -> str:
        return f"measurement({self.name})"


class When(Wrapper):
    """A block that acts if `condition`, which may be traced, is not 0."""

    condition: Array

    def __init__(self, condition: Array, block: Block) -> None:
        self._set(condition=condition, block=block, nqubits=block.nqubits)

    def label(self) -> str:
        return f"when({show(self.condition)})"


class WhenMeasured(Wrapper):
    """A block that acts if the measurement `name` gave `value`."""

    name: str
    value: int
    is_linear = False

    def __init__(self, name: str, value: int, block: Block) -> None:
        self._set(name=name, value=value, block=block, nqubits=block.nqubits)

    def label(self) -> str:
        return f"when({self.name} = {self.value})"

    def check_against(self, width: int | None) -> None:
        """`width` counts the qubits of the last measurement with its name."""
        if width is None:
            raise ValueError(f"no measurement named {self.name!r} comes before {self.label()}")
        if self.value >> width:
            raise ValueError(f"{self.label()} never holds: the outcomes of {self.name!r} go up to {2**width - 1}")


def measurement(name: str, nqubits: int = 1) -> Block:
    """Measures its qubits and collapses them. The state's `outcomes[name]` is then an int, low qubit first."""
    if not isinstance(name, str):
        raise TypeError(f"a measurement's name is a string, not {name!r}: place it with `put`")
    return Measurement(name, qubit_count(nqubits))


def when(condition: Any, block: Block, value: int | None = None) -> Block:
    """`block`, if the measurement named `condition` gave `value`, by default 1.

    `condition` may also be a number, which may be traced. That has to equal `value`, or without one, to be true.
    """
    checked(block)
    if isinstance(condition, str):
        if value is not None and (value < 0 or value != int(value)):
            raise ValueError(f"the outcome of a measurement is an int from 0 up, so it is never {value}")
        return WhenMeasured(condition, 1 if value is None else int(value), block)
    if not is_number(condition):
        raise TypeError(f"a condition is the name of a measurement or one number, not {condition!r}")
    holds = condition != 0 if value is None else condition == value
    if type(holds) is bool and type(condition) in (bool, int):  # which a compiled function takes as static too
        return block if holds else Chain([], block.nqubits)
    return When(holds * 1.0, block)  # a float has a cotangent, as the block's other numbers do
