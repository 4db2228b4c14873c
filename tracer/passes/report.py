"""What each pass of a pipeline did."""

import collections
import html
from typing import Any, NamedTuple

from tracer.tables import Table


class PassRecord(NamedTuple):
    """The module, or a library's own structure, after one pass."""

    name: str
    seconds: float
    op_counts: collections.Counter[str]
    functions: int
    text: str
    notes: list[str]


class Report(list[PassRecord]):
    """Libraries' passes, the traced module, then each module pass. It prints as a table, followed by the notes."""

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "pass": record.name,
                "functions": record.functions,
                "calls": record.op_counts["func.call"],
                "ops": record.op_counts.total(),
                "transposes": record.op_counts["stablehlo.transpose"],
                "seconds": record.seconds,
            }
            for record in self
        ]

    def _notes(self) -> list[str]:
        return [f"{record.name}: {note}" for record in self for note in record.notes]

    def __str__(self) -> str:
        return "\n".join([str(Table(self.rows())), *self._notes()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        notes = html.escape("\n".join(self._notes()))
        return Table(self.rows())._repr_html_() + (f"<pre>{notes}</pre>" if notes else "")
