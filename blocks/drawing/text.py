"""Circuits in text."""

import shutil
from collections.abc import Iterable, Iterator

from blocks.circuits.block import Block, checked
from blocks.drawing import labels, layout


class Drawing(str):
    """Text that shows as itself at a prompt."""

    __repr__ = str.__str__


def draw(block: Block, width: float | None = None, *, expand: bool = False) -> Drawing:
    """The circuit as text, with qubit 0 on top, folded to `width` characters: by default the terminal's.

    `width=math.inf` never folds. `expand` shows the gates of subroutines in place of their boxes.
    """
    width = max(shutil.get_terminal_size().columns, layout.NARROWEST) if width is None else width
    return Drawing("\n".join(lines(checked(block).nqubits, layout.operations(block, expand), width)))


def lines(nqubits: int, items: Iterable[layout.Operation], width: float) -> Iterator[str]:
    """The wire of qubit q is row 2q of each fold."""
    folds = layout.lay_out(nqubits, items, width)
    margin = layout.margin(nqubits)
    for number, fold in enumerate(folds):
        rows = [[" " if row % 2 else "─"] * fold.length for row in range(2 * nqubits - 1)]
        for left, item in fold.operations:
            _write(rows, left, item)
        if number:
            yield ""
        start, end = "«" if number else " ", "»" if number < len(folds) - 1 else ""
        for row, text in enumerate(map("".join, rows)):
            yield (" " * margin + text).rstrip() if row % 2 else f"{row // 2}:{start}".rjust(margin) + text + end


def _write(rows: list[list[str]], left: int, item: layout.Operation) -> None:
    span, box, ports, width = item.span, item.box, item.ports, item.width
    middle = left + width // 2
    for row in range(2 * span[0], 2 * span[-1] + 1):
        rows[row][middle] = "│" if row % 2 else "┼"
    for qubit, mark in item.marks.items():
        rows[2 * qubit][middle] = mark
    for row in range(2 * box.start, 2 * box.stop - 1):
        if row % 2 or (ports and row // 2 not in ports):
            text = "│" + (" " if row % 2 else "─") * (width - 2) + "│"
        else:
            text = ports.get(row // 2, "").ljust(item.indent) + (item.label if row == 2 * box.start else "")
            text = f"┤{text}{' ' * (width - 2 - labels.cells(text))}├"
        rows[row][left : left + width] = [text] + [""] * (width - 1)  # as a character need not be one cell
