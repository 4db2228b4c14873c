"""How a block shows in Jupyter."""

import html
import itertools
from collections.abc import Iterator
from typing import Any

from blocks.circuits.block import Add, Block, Scale
from blocks.circuits.paulis import Pauli
from blocks.circuits.printing import tree_lines
from blocks.drawing import layout, text

_WIDTH, _MOST_OPERATIONS, _MOST_LINES = 100, 300, 80


def bundle(block: Block, include: Any = None, exclude: Any = None) -> dict[str, str]:
    """With plain text too, or IPython would store the whole tree in the notebook beside the short drawing."""
    lines: Iterator[str]
    if isinstance(block, Add | Scale | Pauli):
        lines, is_cut, whole = tree_lines(block), False, "print(block)"
    else:
        items = list(itertools.islice(layout.operations(block, False), _MOST_OPERATIONS + 1))
        lines = text.lines(block.nqubits, items[:_MOST_OPERATIONS], _WIDTH)
        is_cut, whole = len(items) > _MOST_OPERATIONS, "draw(block)"
    shown = list(itertools.islice(lines, _MOST_LINES))
    if is_cut or next(lines, None) is not None:
        shown.append(f"… cut short: {whole} shows it all")
    plain = "\n".join(shown)
    style = "line-height: 1.15; white-space: pre; overflow-x: auto"
    return {"text/plain": plain, "text/html": f'<pre style="{style}">{html.escape(plain)}</pre>'}
