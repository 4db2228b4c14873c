"""Rows of data that print for people."""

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


def _cell(item: Any) -> str:
    if isinstance(item, dict):
        return " ".join(f"{key}={value}" for key, value in item.items())
    return f"{item:.3g}" if isinstance(item, float) else f"{item:,}" if isinstance(item, int) else str(item)
