"""Qubits and bits, and the parts of them that indices select."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from blocks.interop.qasm3.numbers import Word

# A larger register is a mistake, which would fill the memory.
_LARGEST = 999_999


@dataclasses.dataclass(eq=False)
class Bit:
    """`value` is None while the bit holds an outcome that is not known. `depth` is as in `Variable`."""

    place: int
    depth: int
    value: int | None = 0


class Undecided(Exception):
    """An expression reads the outcome of a measurement."""

    def __init__(self, bit: Bit) -> None:
        self.bit = bit


@dataclasses.dataclass(frozen=True)
class Register:
    """One qubit or bit, or a row of them. A qubit is its number in the circuit."""

    kind: str  # "qubit" or "bit"
    members: Sequence[Any]
    is_single: bool = False

    def word(self) -> Word:
        """The number in the bits, the first of which is the lowest."""
        if self.kind != "bit":
            raise ValueError("a qubit has no value: measure it into a bit")
        return Word(sum(_read(bit) << place for place, bit in enumerate(self.members)), len(self.members))

    def holds(self, value: int) -> bool:
        """It stops at the first bit that differs, so a test of n outcomes has n + 1 cases, and not 2ⁿ."""
        fits = 0 <= value < 1 << len(self.members)
        return fits and all(_read(bit) == value >> place & 1 for place, bit in enumerate(self.members))


def _read(bit: Bit) -> int:
    if bit.value is None:
        raise Undecided(bit)
    return bit.value


def checked_size(size: int, least: int = 1) -> int:
    if not least <= size <= _LARGEST:
        raise ValueError(f"{size} is too {'large' if size > 0 else 'small'} for a size")
    return size


class Range(NamedTuple):
    """`start:step:end`, which includes its end."""

    start: int | None
    step: int
    end: int | None

    def values(self) -> range:
        if self.start is None or self.end is None:
            raise ValueError("the range of a loop needs its start and its end")
        return range(self.start, self.end + (1 if self.step > 0 else -1), self.step)


def selected(index: int | list[int] | Range, size: int) -> Sequence[int]:
    """The places that an index, a set of them or a range picks out of `size`. Negative ones count from the end."""

    def place(index: int) -> int:
        if not -size <= index < size:
            raise ValueError(f"the index {index} is out of range for a size of {size}")
        return index % size

    if not isinstance(index, Range):
        return list(map(place, index if isinstance(index, list) else [index]))
    first, last = (0, size - 1) if index.step > 0 else (size - 1, 0)
    start, end = first if index.start is None else index.start, last if index.end is None else index.end
    places = Range(place(start), index.step, end + size if end < 0 else end).values()
    if not places:
        raise ValueError(f"the range {start}:{index.step}:{end} selects nothing: the order is start:step:end")
    if not 0 <= places[-1] < size:  # A step may pass over an end that is out of range.
        raise ValueError(f"the index {end} is out of range for a size of {size}")
    return places


def joined(left: Any, right: Any) -> Register:
    if not (isinstance(left, Register) and isinstance(right, Register) and left.kind == right.kind):
        raise ValueError("`++` joins qubits with qubits, or bits with bits")
    if not set(left.members).isdisjoint(right.members):
        raise ValueError("a register cannot be joined with a part of itself")
    return Register(left.kind, [*left.members, *right.members])


def broadcast(operands: Sequence[Register]) -> list[tuple[int, ...]]:
    """The qubits of each use of a gate: registers go side by side, and a single qubit takes part in every use."""
    sizes = {len(operand.members) for operand in operands if not operand.is_single} or {1}
    if len(sizes) > 1:
        raise ValueError(f"the registers of a gate must have one size, not {sorted(sizes)}")
    rows = [tuple(each.members[0 if each.is_single else row] for each in operands) for row in range(sizes.pop())]
    if any(len(set(row)) < len(row) for row in rows):
        raise ValueError("a gate is given the same qubit twice")
    return rows
