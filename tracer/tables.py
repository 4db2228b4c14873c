"""Rows of data that print for people."""

import html
from typing import Any


class Table(list[dict[str, Any]]):
    """One dict for each row, all with the same keys."""

    def __str__(self) -> str:
        names = list(self[0]) if self else []
        lines = [names, *([_cell(row[name]) for name in names] for row in self)]
        widths = [max(map(len, column)) for column in zip(*lines)]
        sides = [">" if isinstance(self[0][name], int | float) else "<" for name in names]
        return "\n".join(
            "  ".join(f"{c:{side}{width}}" for c, side, width in zip(line, sides, widths)) for line in lines
        )

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def cell(tag: str, item: Any, name: str) -> str:
            side = "right" if isinstance(self[0][name], int | float) else "left"
            return f'<{tag} style="text-align: {side}">{html.escape(_cell(item))}</{tag}>'

        names = list(self[0]) if self else []
        head = "".join(cell("th", name, name) for name in names)
        body = "".join(f"<tr>{''.join(cell('td', row[name], name) for name in names)}</tr>" for row in self)
        # The classes keep MathJax from reading what lies between two dollar signs.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _cell(item: Any) -> str:
    if isinstance(item, dict):
        return " ".join(f"{key}={value}" for key, value in item.items())
    return f"{item:.3g}" if isinstance(item, float) else f"{item:,}" if isinstance(item, int) else str(item)
