"""Finding the executable for a traced program: in this process, on disk, or else by compiling it."""

import collections
import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tracer.execution import lowering
from tracer.execution.options import Options
from tracer.execution.padding import Padding, pad_arguments
from tracer.execution.xla import Executable, Placement
from tracer.ir import editing
from tracer.tracing.frames import Program
from tracer.tracing.sketch import Sketch

# Only the executables of sketches are kept. Any other lives as long as the function that it was compiled for.
# So does that of a sketch with more bytes than the largest, which would keep its large constants alive.
_MOST_KEPT, _LARGEST_KEPT = 64, 1 << 22
_kept: collections.OrderedDict[str, Executable] = collections.OrderedDict()
# Making an MLIR context can take a quarter of a sketch's time. But one never frees a constant, so it is soon dropped.
_spare_contexts: collections.deque[tuple[ir.Context, int]] = collections.deque(maxlen=1)
_MOST_BYTES_IN_A_CONTEXT = 1 << 20
_keeping = threading.Lock()
_RUNNING_OTHERS = {"func.call", "stablehlo.while", "stablehlo.if", "stablehlo.case"}  # which may have effects


class WithTables:
    """An executable that other programs may share, with this program's own tables."""

    def __init__(self, executable: Executable, tables: Sequence[Any], paddings: Sequence[Padding]) -> None:
        self._executable, self._tables, self._paddings = executable, tables, paddings
        self.check_memory, self._calls = executable.check_memory, 0

    def __call__(self, arrays: Sequence[Any], to_numpy: bool) -> list[Any]:
        # Moving the tables to the device takes as long as passing them about ten times.
        self._calls += 1
        if self._calls == 12:
            self._tables = self._executable.placed(self._tables)
        arrays = [*arrays, *self._tables]
        for number, _, length, capacity in self._paddings:
            padded = np.zeros(capacity, arrays[number].dtype)
            padded[:length], arrays[number] = arrays[number], padded
        results = self._executable(arrays, to_numpy)
        for _, places, length, _ in self._paddings:
            for place in places:
                results[place] = results[place][:length].copy()
        return results


def new_sketch(options: Options, device: Any) -> Program:
    """A program that may come to share its executable, unless the options rule that out."""
    with _keeping:
        context, uses = _spare_contexts.pop() if _spare_contexts else (None, 0)
    program = lowering.new_program(options, device, context=context)
    if options.optimize and options.pipeline is None and program.mesh is None:
        program.sketch = Sketch(uses_of_context=uses + 1)
    return program


def executable_of(program: Program, placement: Placement) -> Executable | WithTables:
    module, tables = program.module, program.sketch.tables if program.sketch else []
    # What a function's own pipeline does shows only once it has run.
    if not tables or program.local_pipelines:
        own = Executable(module, placement, _digest(mlir.module_to_bytecode(lowering.finish(program)), placement))
        return WithTables(own, tables, []) if tables else own
    with program.context, program.unknown_location:
        _remove_unused_numbers(module)
        count = len(placement.shardings)
        paddings = pad_arguments(program, editing.entry_point(module), count) if placement.is_for_numpy else []
    bytecode = mlir.module_to_bytecode(module)
    key = _digest(bytecode, placement, program.passes(), program.locations, program.sketch.notes)
    with _keeping:
        executable, uses = _kept.get(key), program.sketch.uses_of_context
        if executable and uses * len(bytecode) < _MOST_BYTES_IN_A_CONTEXT:
            _spare_contexts.append((program.context, uses))
    executable = executable or Executable(module, placement, key, lambda: lowering.finish(program))
    if len(bytecode) <= _LARGEST_KEPT:
        _keep(key, executable)
    return WithTables(executable, tables, paddings)


def _keep(key: str, executable: Executable) -> None:
    with _keeping:
        _kept[key] = executable
        _kept.move_to_end(key)
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)


def _remove_unused_numbers(module: ir.Module) -> None:
    """Reading `x[3]` leaves ops behind even where a table has taken their place, and they would tell programs apart."""
    for function in editing.functions(module).values():
        for op in reversed(list(editing.body_of(function).operations)[:-1]):
            if not editing.is_used(op) and op.name not in _RUNNING_OTHERS and not editing.has_effects(op):
                op.erase()


def _digest(bytecode: bytes, placement: Placement, *more: Any) -> str:
    digest = hashlib.sha256(bytecode)
    digest.update(repr((placement.key(), more)).encode())
    return digest.hexdigest()
