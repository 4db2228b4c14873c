"""Where each operation of a circuit goes. Lengths are in characters, for text and figures alike."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from blocks.circuits import named
from blocks.circuits.block import Block, Controls, Placed, Qubits, Scale
from blocks.circuits.composites import Subroutine
from blocks.circuits.exponentials import Reflection, TimeEvolution
from blocks.circuits.gates import ConstantGate
from blocks.circuits.measurements import Measurement, When, WhenMeasured
from blocks.circuits.printing import printable
from blocks.drawing import labels

TARGET, CROSS, DOTS = "⊕", "×", "○●"
NARROWEST = 20


class Operation(NamedTuple):
    """A box with a label, or else a symbol on each of its qubits."""

    block: Block
    qubits: Qubits
    controls: Controls
    label: str
    symbol: str = ""
    reads: tuple[str, ...] = ()  # the measurements that it waits for

    @property
    def span(self) -> range:
        qubits = (*self.qubits, *dict(self.controls))
        return range(min(qubits), max(qubits) + 1)

    @property
    def box(self) -> range:
        return range(0) if self.symbol else range(min(self.qubits), max(self.qubits) + 1)

    @property
    def marks(self) -> dict[int, str]:
        """The symbols on wires outside the box."""
        box = self.box
        dots = {qubit: DOTS[value] for qubit, value in self.controls if qubit not in box}
        return dots | dict.fromkeys(self.qubits if self.symbol else (), self.symbol)

    @property
    def ports(self) -> dict[int, str]:
        """What the wires inside the box are to it: one of its qubits, by number, or a control."""
        box = self.box
        dots = {qubit: DOTS[value] for qubit, value in self.controls if qubit in box}
        return dots | {qubit: str(own) for own, qubit in enumerate(self.qubits) if len(box) > 1}

    @property
    def indent(self) -> int:
        """The room for the ports, before the label."""
        return len(str(len(self.qubits) - 1)) + 1 if len(self.qubits) > 1 else 0

    @property
    def width(self) -> int:
        return 1 if self.symbol else self.indent + labels.cells(self.label) + 2


class Fold(NamedTuple):
    """A stretch of all the wires, and its operations, each with the position of its left edge."""

    length: int
    operations: list[tuple[int, Operation]]


def operations(block: Block, expand: bool) -> Iterator[Operation]:
    """In order, and one at a time, so that the start of a huge circuit comes at once."""
    whole = (TimeEvolution, Reflection) if expand else (TimeEvolution, Reflection, Subroutine)
    pending: list[tuple[Placed, tuple[Block, ...]]] = [(Placed(block, tuple(range(block.nqubits))), ())]
    while pending:
        leaf, conditions = pending.pop()
        block, qubits, controls = leaf
        if isinstance(block, When | WhenMeasured):
            pending.append((leaf._replace(block=block.block), (*conditions, block)))
        elif isinstance(block, Scale):
            yield _operation(Placed(block, (min(qubits),), controls), f"× {labels.weight(block.weight)}", conditions)
            pending.append((leaf._replace(block=block.block), conditions))
        elif not isinstance(block, whole) and (parts := block.parts(qubits, controls)) is not None:
            pending += ((part, conditions) for part in reversed(parts))
        else:
            leaf = leaf if _has_own_name(block) else named.canonical(leaf)
            yield _operation(leaf, labels.label_of(leaf.block), conditions)


def _has_own_name(block: Block) -> bool:
    """A user's name for a matrix stays, even if the matrix is that of X."""
    return isinstance(block, ConstantGate) and block.name not in ("matblock", named.CONSTANTS.get(block, block).name)


def _operation(leaf: Placed, label: str, conditions: tuple[Block, ...]) -> Operation:
    if conditions:
        tests = (f"{c.name}={c.value}" if isinstance(c, WhenMeasured) else "traced" for c in conditions)
        reads = tuple(c.name for c in conditions if isinstance(c, WhenMeasured))
        return Operation(*leaf, printable(f"{label} if {' and '.join(tests)}"), reads=reads)
    if leaf.block is named.SWAP:
        return Operation(*leaf, label, CROSS)
    if leaf.controls and (leaf.block is named.X or leaf.block is named.Z):
        return Operation(*leaf, label, TARGET if leaf.block is named.X else DOTS[1])
    return Operation(*leaf, printable(label))


def _columns(nqubits: int, items: Iterable[Operation]) -> list[list[Operation]]:
    """Each operation as far left as its wires allow. Outcomes order them too: read after written, and the reverse."""
    columns: list[list[Operation]] = []
    free = [0] * nqubits
    written: dict[str, int] = {}
    used: dict[str, int] = {}
    for item in items:
        span, writes = item.span, [item.block.name] if isinstance(item.block, Measurement) else []
        waits = [written.get(name, 0) for name in item.reads] + [used.get(name, 0) for name in writes]
        column = max(free[span.start : span.stop] + waits)
        if column == len(columns):
            columns.append([])
        columns[column].append(item)
        free[span.start : span.stop] = [column + 1] * len(span)
        written.update(dict.fromkeys(writes, column + 1))
        used.update({name: max(used.get(name, 0), column + 1) for name in (*item.reads, *writes)})
    return columns


def margin(nqubits: int) -> int:
    """The room for the qubits' numbers, before the wires."""
    return len(f"{nqubits - 1}: ")


def lay_out(nqubits: int, items: Iterable[Operation], width: float) -> list[Fold]:
    """The circuit in folds of at most `width`, which includes the margin and a character for the sign of a fold."""
    if not width >= NARROWEST:
        raise ValueError(f"a drawing needs a width of at least {NARROWEST} characters, not {width}")
    room = width - margin(nqubits) - 1
    folds = [Fold(1, [])]
    for column in _columns(nqubits, items):
        column = [item._replace(label=labels.clipped(item.label, room - item.indent - 4)) for item in column]
        widest = max(item.width for item in column)
        if folds[-1].operations and folds[-1].length + widest + 1 > room:
            folds.append(Fold(1, []))
        left, placed = folds[-1]
        placed += ((left + widest // 2 - item.width // 2, item) for item in column)
        folds[-1] = Fold(left + widest + 1, placed)
    return folds if folds[0].operations else [Fold(3, [])]
