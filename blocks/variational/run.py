"""One minimisation under way: where its starts stand, and who is told."""

import contextlib
import copy
import math
import numbers
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from blocks.circuits.values import Array
from blocks.variational.result import Status, VQEResult, best_of, ended


class _Stopped(Exception):
    """The callback has asked to stop."""


@dataclass
class Run:
    """A loop replaces `starts` and `carry`, and never writes into a result, so Ctrl-C may come at any time."""

    starts: list[VQEResult]
    carry: list[Array]  # what the loop needs to go on
    maxiter: int
    is_batch: bool
    callback: Callable[[VQEResult], Any] | None = None
    write: Callable[[list[VQEResult], list[Array]], None] | None = None
    interval: float = 0
    _bar: Any = field(default=None, init=False)
    _saved_at: float = field(default=-math.inf, init=False)

    def drive(self, loop: Callable[["Run"], None], progress: bool) -> None:
        """Run the loop until it ends or is stopped, and save where it got to."""
        with self._progress_bar(progress) as self._bar:
            try:
                if self.running():
                    loop(self)
            except _Stopped:
                self._end("callback", "the callback asked to stop")
            except KeyboardInterrupt:
                if not any(start.evaluations for start in self.starts):
                    raise
                self._end("interrupted", "stopped by Ctrl-C")
            finally:
                self._save()
            self._show()
        for number, start in enumerate(self.starts):
            if start.status == "nan":
                name = f"start {number}" if self.is_batch else "the minimisation"
                warnings.warn(f"{name} stopped: {start.message}", RuntimeWarning, stacklevel=3)

    def running(self) -> list[int]:
        return [number for number, start in enumerate(self.starts) if start.status == "running"]

    def limited(self, start: VQEResult) -> VQEResult:
        is_spent = len(start.history) > self.maxiter
        return ended(start, "maxiter", f"reached the limit of {self.maxiter:,} steps") if is_spent else start

    def result(self) -> VQEResult:
        starts = copy.deepcopy(self.starts)  # the caller may write to the arrays
        return replace(best_of(starts), starts=tuple(starts)) if self.is_batch else starts[0]

    def report(self) -> None:
        self._show()
        if self.write and time.monotonic() - self._saved_at >= self.interval:
            self._save()
        if self.callback:
            try:
                answer = self.callback(self.result())
            except StopIteration:
                answer = True
            if answer is True or answer is np.True_:  # and not just any value, such as the count from `file.write`
                raise _Stopped

    def _end(self, status: Status, message: str) -> None:
        self.starts = [ended(start, status, message) for start in self.starts]

    def _progress_bar(self, is_wanted: bool) -> Any:
        if not is_wanted or jax.process_index():
            return contextlib.nullcontext()
        from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

        return tqdm(desc="VQE", total=self.maxiter, initial=max(start.steps for start in self.starts), unit="step")

    def _show(self) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(f"energy {best_of(self.starts).energy:.10f}", refresh=False)
            self._bar.update(max(start.steps for start in self.starts) - self._bar.n)

    def _save(self) -> None:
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


def checked_count(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)
