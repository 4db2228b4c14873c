"""One minimisation under way: where its starts stand, and who is told."""

import copy
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from blocks.circuits.block import Array
from blocks.variational.result import Status, VQEResult, best_of, ended


class Stopped(Exception):
    """The callback has asked to stop."""


@dataclass
class Run:
    """A loop replaces `starts` and `carry`, and never writes into a result, so Ctrl-C may come at any time."""

    starts: list[VQEResult]
    carry: list[Array]  # what the loop needs to go on
    maxiter: int
    is_batch: bool
    callback: Callable[[VQEResult], Any] | None = None
    bar: Any = None
    write: Callable[[list[VQEResult], list[Array]], None] | None = None
    interval: float = 0
    _saved_at: float = field(default=-math.inf, init=False)

    def running(self) -> list[int]:
        return [number for number, start in enumerate(self.starts) if start.status == "running"]

    def is_begun(self) -> bool:
        return any(start.evaluations for start in self.starts)

    def limited(self, start: VQEResult) -> VQEResult:
        is_spent = len(start.history) > self.maxiter
        return ended(start, "maxiter", f"reached the limit of {self.maxiter:,} steps") if is_spent else start

    def end(self, status: Status, message: str) -> None:
        self.starts = [ended(start, status, message) for start in self.starts]

    def result(self) -> VQEResult:
        starts = copy.deepcopy(self.starts)  # the caller may write to the arrays
        return replace(best_of(starts), starts=tuple(starts)) if self.is_batch else starts[0]

    def report(self) -> None:
        self.show()
        if self.write and time.monotonic() - self._saved_at >= self.interval:
            self.save()
        if self.callback:
            try:
                answer = self.callback(self.result())
            except StopIteration:
                answer = True
            if answer is True or answer is np.True_:  # and not just any value, such as the count from `file.write`
                raise Stopped

    def show(self) -> None:
        if self.bar is not None:
            self.bar.set_postfix_str(f"energy {best_of(self.starts).energy:.10f}", refresh=False)
            self.bar.update(max(start.steps for start in self.starts) - self.bar.n)

    def save(self) -> None:
        # With no finite energy there is nothing to keep, and nothing by which to tell a mended problem from this one.
        if self.write and any(math.isfinite(start.energy) for start in self.starts):
            try:
                self.write(self.starts, self.carry)
            except OSError as error:
                if self._saved_at == -math.inf:  # The first write shows at once that the path is of no use.
                    raise
                # Raising now would lose the work since the last write.
                warnings.warn(f"the checkpoint was not updated: {error.strerror or error}", stacklevel=1)
            self._saved_at = time.monotonic()
