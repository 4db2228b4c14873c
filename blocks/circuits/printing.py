"""Blocks and their numbers as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import tracer
from blocks.circuits.values import Array

if TYPE_CHECKING:
    from blocks.circuits.block import Block

_DEEPEST_INDENT = 40  # or the text of a deep tree would grow with the square of its depth


def show(number: Array) -> str:
    return "traced" if tracer.is_traced(number) else str(number) if np.ndim(number) else f"{number:.6g}"


def printable(text: str) -> str:
    """On one line, with escapes for the characters that would steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def tree_lines(block: Block) -> Iterator[str]:
    pending = [(block, "", "", 0)]  # each with the start of its own line, and of its children's
    while pending:
        block, start, indent, level = pending.pop()
        labels = [block.label()]
        while hasattr(block, "block"):  # a wrapper shares a line with what it wraps
            block = block.block
            labels.append(block.label())
        yield start + printable(" ".join(labels))
        for number, child in enumerate(reversed(block.children())):
            first, later = ("├─ ", "│  ") if number else ("└─ ", "   ")
            if level >= _DEEPEST_INDENT:
                first, later = f"[{level + 1}] {first}", ""
            pending.append((child, indent + first, indent + later, level + 1))
