"""Blocks as circuit diagrams: one layout, drawn in text or with Matplotlib."""

from blocks.circuits.block import Block
from blocks.drawing import notebook
from blocks.drawing.figure import plot
from blocks.drawing.text import draw

Block._repr_mimebundle_ = notebook.bundle  # type: ignore[attr-defined]

__all__ = ["draw", "plot"]
