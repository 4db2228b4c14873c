"""The options of `jit`, `compile`, `code_hlo` and `code_xla`."""

import numbers
from dataclasses import dataclass
from typing import Any, Literal

from tracer.execution.devices import find_device
from tracer.passes import CSE, CancelTransposes, Inline, Pass, SymbolDCE, TracingPass, pipeline
from tracer.passes.base import PASSES
from tracer.passes.inline import Policy
from tracer.passes.pipeline import Pipeline
from tracer.passes.report import Report
from tracer.tracing.frames import active_frame


@dataclass(frozen=True)
class Options:
    """The options of `jit`, as the fields of a dataclass."""

    optimize: bool = True
    inline: Policy | None = None
    fuse: bool | None = None
    pipeline: Pipeline | None = None
    order: Literal["C", "F"] = "C"
    device: Any = None
    locations: bool = False
    report: bool = False
    max_ops: int | None = None

    def __post_init__(self) -> None:
        if self.max_ops is not None and not (isinstance(self.max_ops, numbers.Real) and self.max_ops >= 1):
            raise ValueError(f"max_ops is a positive number, not {self.max_ops!r}")
        if self.order not in ("C", "F"):
            raise ValueError(f"order is 'C' or 'F', not {self.order!r}")
        if self.pipeline is not None:
            if self.inline is not None or self.fuse is not None:
                raise ValueError(
                    "`inline` and `fuse` adjust the default pipeline, so they cannot be given with `pipeline`"
                )
            object.__setattr__(self, "pipeline", pipeline.parse(self.pipeline))
        if self.inline is not None:
            Inline(self.inline)
        if self.device is not None:
            object.__setattr__(self, "device", find_device(self.device))

    def op_limit(self) -> int:
        """Gate by gate, a circuit of 100,000 gates can take two million ops."""
        may_be_unfused = self.fuse is False or not self.optimize or self.pipeline is not None
        return self.max_ops or (3_000_000 if may_be_unfused else 1_000_000)

    def passes(self) -> tuple[Pass, ...] | None:
        """None if no pass is to run, not even a function's own."""
        if not self.optimize:
            return None
        if self.pipeline is not None:
            return pipeline.parse(self.pipeline)
        fusing = [cls() for cls in PASSES.values() if issubclass(cls, TracingPass) and cls.fuses]
        return (
            *(() if self.fuse is False else fusing),
            Inline(self.inline or "auto"),
            CancelTransposes(),
            CSE(),
            SymbolDCE(),
        )


def active_report() -> Report | None:
    """Where libraries record their passes, if the current trace was asked for a report."""
    frame = active_frame.get()
    return None if frame is None else frame.program.report


def tracing_passes() -> tuple[TracingPass, ...] | None:
    """The passes that libraries are to run during the current trace, or None outside one."""
    frame = active_frame.get()
    if frame is None:
        return None
    passes = frame.program.passes()
    if passes is not None and frame.passes is not None:
        passes = frame.passes
    return tuple(step for step in passes or () if isinstance(step, TracingPass))
