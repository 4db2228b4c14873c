"""The size of a function's module under each inlining policy, beside the default."""

import functools
import re
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracer.execution.jit import code_hlo
from tracer.execution.module import Module
from tracer.tables import Table
from tracer.tracing import trees

_FORMS: dict[str, dict[str, Any]] = {
    "inlined": {"fuse": False, "inline": "always"},
    "outlined": {"fuse": False, "inline": "never"},
    "auto": {"fuse": False, "inline": "auto"},
    "fused": {"fuse": True, "inline": "auto"},
}
_XLA_INSTRUCTION = re.compile(r"^\s+(ROOT )?%?[\w.-]+ = (?!.*\bparameter\(\d+\))", re.MULTILINE)
_SECONDS_OF_RUNS = 0.2


def compare(
    function: Callable[..., Any], /, *args: Any, xla: bool = False, timing: bool = False, **options: Any
) -> Table:
    """One row for each form of `function(*args)`: inlined, outlined and auto, all with `fuse=False`, then fused.

    `xla` adds the op count after XLA. `timing` adds the seconds to trace and compile, and of the median run.
    """
    if options.keys() & {"fuse", "inline", "pipeline", "optimize"}:
        raise ValueError("compare sets the pipeline itself: it only takes the options order, device and max_ops")
    leaves = trees.flatten(args)[0]
    return Table(
        measure(
            form, settings, functools.partial(code_hlo, function, *args, **settings, **options), leaves, xla, timing
        )
        for form, settings in _FORMS.items()
    )


def measure(
    form: str, options: dict[str, Any], make: Callable[[], Module], arrays: Sequence[Any], xla: bool, timing: bool
) -> dict[str, Any]:
    """The row for the module that `make` gives."""
    start = time.perf_counter()
    module = make()
    if timing:
        _ = module.executable
    seconds = time.perf_counter() - start
    row = {"form": form, "options": dict(options), **_sizes(module)}
    if xla:
        row["xla_ops"] = len(_XLA_INSTRUCTION.findall(module.xla_text()))
    if timing:
        row.update(compile_s=seconds, run_s=_median_run(module, arrays))
    return row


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


def _median_run(module: Module, leaves: Sequence[Any]) -> float:
    arrays = [np.asarray(leaf) for leaf in leaves]
    times: list[float] = []
    while len(times) < 3 or sum(times) < _SECONDS_OF_RUNS:
        start = time.perf_counter()
        module.executable(arrays, to_numpy=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
