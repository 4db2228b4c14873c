"""Circuits as Matplotlib figures. x counts characters, and y counts wires downwards."""

import functools
import io
import itertools
import os
from typing import IO, Any

from blocks.circuits.block import Block, checked
from blocks.circuits.composites import Subroutine
from blocks.circuits.measurements import Measurement
from blocks.drawing import labels, layout
from blocks.extras import require

MOST_OPERATIONS, MOST_WIRES = 2000, 300  # wires are counted in every fold
_FONT, _CELL = 10, 6.1  # points: the font's size, and the room for one of its characters
_PITCH = 4.6  # characters between wires
_HALF = 0.34  # of a box's height, in wires
_INK, _PAPER = "#1c2430", "white"
# For each symbol, the markers that make it: shape, size in points and fill.
_MARKERS: dict[str, list[tuple[str, float, str]]] = {
    layout.DOTS[0]: [("o", 6.5, _PAPER)],
    layout.DOTS[1]: [("o", 6.5, _INK)],
    layout.TARGET: [("o", 11, _PAPER), ("+", 11, _INK)],
    layout.CROSS: [("x", 8, _INK)],
}


def plot(
    block: Block,
    file: str | os.PathLike[str] | IO[bytes] | None = None,
    ax: Any = None,
    *,
    width: float = 120,
    expand: bool = False,
) -> Any:
    """The circuit as a Matplotlib figure, which is saved to `file` if there is one. Given `ax`, it is fitted there.

    `width` and `expand` are those of `draw`. It takes up to 2,000 operations, and 300 wires over all the folds.
    """
    nqubits = checked(block).nqubits
    items = list(itertools.islice(layout.operations(block, expand), MOST_OPERATIONS + 1))
    folds = layout.lay_out(nqubits, items, width) if len(items) <= MOST_OPERATIONS else None
    if folds is None or len(folds) * nqubits > MOST_WIRES:
        raise ValueError(
            f"a plot holds up to {MOST_OPERATIONS:,} operations, and {MOST_WIRES} wires over all its folds: "
            "use draw, plot a part, or group gates with subroutine"
        )
    left, right = -layout.margin(nqubits) - 1, max(fold.length for fold in folds) + 2
    height = len(folds) * (nqubits + 0.5) - 0.3
    inches = (right - left) * _CELL / 72, height * _PITCH * _CELL / 72
    if ax is None:
        # Not through pyplot, which would choose a backend and keep the figure alive.
        figure = require("matplotlib.figure", "plot").Figure(inches, facecolor=_PAPER, layout="none")
        figure._repr_png_ = functools.partial(_png, figure)  # Jupyter knows figures only once pyplot has been used
        ax = figure.add_axes((0, 0, 1, 1))
    ax.set(xlim=(left, right), ylim=(height - 0.6, -0.6), aspect=_PITCH)
    ax.set_axis_off()
    ax.apply_aspect()
    pen = _Pen(ax, ax.bbox.width / ax.figure.dpi / inches[0])
    for number, fold in enumerate(folds):
        top = number * (nqubits + 0.5)
        for qubit in range(nqubits):
            pen.lines.append([(0, top + qubit), (fold.length, top + qubit)])
            pen.write(-0.5, top + qubit, f"{qubit}{'«' if number else ' '}", "right")
            if number < len(folds) - 1:
                pen.write(fold.length + 0.5, top + qubit, "»")
        for x, item in fold.operations:
            pen.add(x, top, item)
    pen.finish()
    figure = ax.figure.figure  # the whole one, if the axes are in a subfigure
    if file is not None:
        figure.savefig(file)
    return figure


def _png(figure: Any) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def _fill(block: Block) -> str:
    if isinstance(block, Subroutine):
        return "#e3f1df"
    return "#e4e4e7" if isinstance(block, Measurement) else "#dfeafb" if block.is_linear else "#fde7d3"


class _Pen:
    """Gathers the shapes of one kind into one artist, which is many times quicker than an artist for each."""

    def __init__(self, ax: Any, scale: float) -> None:
        self.ax, self.scale = ax, scale
        self.lines: list[list[tuple[float, float]]] = []
        self.through: list[list[tuple[float, float]]] = []  # wires that pass a box by
        self.boxes: list[list[tuple[float, float]]] = []
        self.fills: list[str] = []
        self.marks: dict[str, list[tuple[float, float]]] = {}

    def write(self, x: float, y: float, text: str, side: str = "left", size: float = 1) -> None:
        font = {"family": "monospace", "size": _FONT * self.scale * size, "color": _INK}
        self.ax.text(x, y, text, font, ha=side, va="center_baseline", parse_math=False, usetex=False, zorder=5)

    def add(self, left: float, top: float, item: layout.Operation) -> None:
        span, box, ports = item.span, item.box, item.ports
        middle, right = left + item.width // 2 + 0.5, left + item.width
        self.lines.append([(middle, top + span[0]), (middle, top + span[-1])])
        for qubit, mark in item.marks.items():
            self.marks.setdefault(mark, []).append((middle, top + qubit))
        if not box:
            return
        upper, lower = top + box[0] - _HALF, top + box[-1] + _HALF
        self.boxes.append([(left, upper), (right, upper), (right, lower), (left, lower)])
        self.fills.append(_fill(item.block))
        passing = [qubit for qubit in box if ports and qubit not in ports]
        self.through += ([(left, top + qubit), (right, top + qubit)] for qubit in passing)
        for qubit, port in ports.items():
            if port in layout.DOTS:
                self.marks.setdefault(port, []).append((left + 1.2, top + qubit))
            else:
                self.write(left + 0.7, top + qubit, port, size=0.8)
        centre = (box[0] + box[-1]) / 2
        x = left + 1 + item.indent + labels.cells(item.label) / 2
        self.write(x, top + centre - 0.5 * (centre in passing), item.label, "center")

    def finish(self) -> None:
        shapes, ax, thickness = require("matplotlib.collections", "plot"), self.ax, self.scale
        for artist in (
            shapes.LineCollection(self.lines, colors=_INK, zorder=1),
            shapes.PolyCollection(self.boxes, facecolors=self.fills, edgecolors=_INK, zorder=2),
            shapes.LineCollection(self.through, colors=_INK, linestyles=":", zorder=3),
        ):
            artist.set_linewidth(thickness)
            ax.add_collection(artist, autolim=False)
        for symbol, points in self.marks.items():
            for marker, size, fill in _MARKERS[symbol]:
                style = {"marker": marker, "ms": size * self.scale, "mfc": fill, "mec": _INK, "mew": thickness}
                ax.plot(*zip(*points), linestyle="none", gid=symbol, zorder=4, **style)
