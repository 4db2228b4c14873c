"""What a minimisation has found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

import tracer
from blocks.circuits.values import Array

Status: TypeAlias = Literal["running", "converged", "stalled", "nan", "maxiter", "callback", "interrupted"]


@dataclass(frozen=True, eq=False, repr=False)
class VQEResult:
    """The lowest energy that was seen, and its parameters. `history[k]` is the energy after `k` steps.

    For a batch it is the result of the best start, and `starts` has that of each.
    """

    energy: float
    parameters: Array
    history: Array
    evaluations: int = 0
    status: Status = "running"
    message: str = "not finished"
    starts: tuple[VQEResult, ...] = ()

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def steps(self) -> int:
        return max(len(self.history) - 1, 0)

    def __repr__(self) -> str:
        lines = [
            f"energy      {self.energy:.10f}",
            f"status      {self.status}: {self.message}",
            f"steps       {self.steps:,}, with {self.evaluations:,} evaluations",
            "parameters  " + np.array2string(self.parameters, 120, 6, True, prefix=" " * 12, threshold=12),
        ]
        rows = tracer.Table(
            {"start": number, "energy": f"{start.energy:.10f}", "steps": start.steps, "status": start.status}
            for number, start in enumerate(self.starts)
        )
        return "\n".join([*lines, "", str(rows)] if rows else lines)


def best_of(starts: Sequence[VQEResult]) -> VQEResult:
    return min(starts, key=lambda start: (np.isnan(start.energy), start.energy))


def ended(start: VQEResult, status: Status, message: str) -> VQEResult:
    """The first reason to stop is the one that is kept."""
    return replace(start, status=status, message=message) if start.status == "running" else start


def ended_by_nan(start: VQEResult, energy: float) -> VQEResult:
    culprit = "the gradient has a NaN or an infinity" if np.isfinite(energy) else f"the energy is {energy}"
    return ended(start, "nan", f"{culprit.replace('nan', 'NaN')} at evaluation {start.evaluations}")
