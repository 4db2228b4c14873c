"""The size of a function's module under each inlining policy, beside the default."""

import re
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.execution.jit import code_hlo
from tracer.execution.module import Module
from tracer.tracing import trees

_FORMS: dict[str, dict[str, Any]] = {
    "inlined": {"fuse": False, "inline": "always"},
    "outlined": {"fuse": False, "inline": "never"},
    "auto": {"fuse": False, "inline": "auto"},
    "fused": {"fuse": True, "inline": "auto"},
}
_XLA_INSTRUCTION = re.compile(r"^\s+(ROOT )?%?[\w.-]+ = (?!.*\bparameter\(\d+\))", re.MULTILINE)
_SECONDS_OF_RUNS = 0.2


class Comparison(list[dict[str, Any]]):
    """Rows of data, one dict per form, that print as a table."""

    def __str__(self) -> str:
        names = list(self[0]) if self else []
        table = [names, *([_cell(row[name]) for name in names] for row in self)]
        widths = [max(map(len, column)) for column in zip(*table)]
        sides = ["<" if name in ("form", "options") else ">" for name in names]
        return "\n".join(
            "  ".join(f"{c:{side}{width}}" for c, side, width in zip(line, sides, widths)) for line in table
        )

    __repr__ = __str__


def _cell(item: Any) -> str:
    if isinstance(item, dict):
        return " ".join(f"{key}={value}" for key, value in item.items())
    return f"{item:.3g}" if isinstance(item, float) else f"{item:,}" if isinstance(item, int) else str(item)


def compare(
    function: Callable[..., Any], /, *args: Any, xla: bool = False, timing: bool = False, **options: Any
) -> Comparison:
    """One row for each form of `function(*args)`: inlined, outlined and auto, all with `fuse=False`, then fused.

    `xla` adds the op count after XLA. `timing` adds the seconds to trace and compile, and of the median run.
    """
    if options.keys() & {"fuse", "inline", "pipeline", "optimize"}:
        raise ValueError("compare sets the pipeline itself: it only takes the options order and device")
    rows = Comparison()
    for form, settings in _FORMS.items():
        start = time.perf_counter()
        module = code_hlo(function, *args, **settings, **options)
        if timing:
            _ = module.executable
        seconds = time.perf_counter() - start
        row = {"form": form, "options": dict(settings), **_sizes(module)}
        if xla:
            row["xla_ops"] = len(_XLA_INSTRUCTION.findall(module.xla_text()))
        if timing:
            row.update(compile_s=seconds, run_s=_median_run(module, trees.flatten(args)[0]))
        rows.append(row)
    return rows


def _sizes(module: Module) -> dict[str, int]:
    counts, text = module.op_counts(), str(module)
    return {
        "functions": len(module.function_names()),
        "calls": counts["func.call"],
        "ops": counts.total(),
        "transposes": counts["stablehlo.transpose"],
        "lines": len(text.splitlines()),
        "bytes": len(text.encode()),
    }


def _median_run(module: Module, leaves: list[Any]) -> float:
    arrays = [np.asarray(leaf) for leaf in leaves]
    times: list[float] = []
    while len(times) < 3 or sum(times) < _SECONDS_OF_RUNS:
        start = time.perf_counter()
        module.executable(arrays, to_numpy=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
