"""Blocks as circuit diagrams: one layout, drawn in text or with Matplotlib."""

from blocks.drawing.figure import plot
from blocks.drawing.text import draw

__all__ = ["draw", "plot"]
