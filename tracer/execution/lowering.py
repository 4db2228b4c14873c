"""Tracing a Python function into a whole module, and optimising that."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir

from tracer.captures.reach import Reach
from tracer.captures.stand_ins import standing_in
from tracer.captures.state import keeping_state
from tracer.execution import aliasing
from tracer.execution.options import Options
from tracer.ir import editing
from tracer.ir.convention import Convention
from tracer.ir.verify import check_validity
from tracer.passes import SymbolDCE, manager
from tracer.passes.report import Report
from tracer.tracing import calls, layouts, ops, sketch
from tracer.tracing.calls import Arguments, Outcome, Spec
from tracer.tracing.frames import Program, Value
from tracer.tracing.functions import trace_function, writing


def roots(function: Callable[..., Any], arguments: Arguments) -> list[Any]:
    """The objects through which a call can reach outside values."""
    return [function, *arguments.statics, *map(type, arguments.containers)]


def new_program(options: Options, device: Any = None, report: Report | None = None, context: Any = None) -> Program:
    passes = functools.cache(options.passes)
    return Program(device or options.device, passes, options.op_limit(), options.locations, report, context)


def lower_call(
    function: Callable[..., Any],
    arguments: Arguments,
    options: Options,
    device: Any = None,
    report: Report | None = None,
) -> tuple[ir.Module, Outcome]:
    """The optimised module for a call."""
    program = new_program(options, device, report)
    outcome = trace_call(program, function, arguments, options)
    return finish(program), outcome


def trace_call(
    program: Program,
    function: Callable[..., Any],
    arguments: Arguments,
    options: Options,
    shared: tuple[Sequence[Spec], Sequence[aliasing.Place]] | None = None,
    reach: Reach | None = None,
) -> Outcome:
    """Write a call as the entry point. `shared` has its parameters, and the leaves' places in them, if those differ."""
    reach = reach or Reach(roots(function, arguments))
    specs, places = shared or (arguments.specs, ())
    is_fortran = [_is_fortran(spec, options) for spec in specs]
    outcomes = []
    transposed_results: list[int] = []

    def body(values: list[Value]) -> list[Value]:
        parameters = [
            spec.holding(ops.reversed_axes(v) if flip else v) for spec, v, flip in zip(specs, values, is_fortran)
        ]
        leaves = [aliasing.leaf_at(place, spec, parameters) for place, spec in zip(places, arguments.specs)]
        outputs, outcome = calls.run(function, arguments.node, parameters, leaves or None)
        outcomes.append(outcome)
        updates = {place for number, place in outcome.mutated.items() if is_fortran[number]}
        transposed_results.extend(
            place
            for place, value in enumerate(outputs)
            if place in updates or (options.order == "F" and value.shape[1:])
        )
        return [
            ops.reversed_axes(value) if place in transposed_results else value for place, value in enumerate(outputs)
        ]

    convention = Convention(np.flatnonzero(is_fortran).tolist(), transposed_results, [])
    types = [(spec.shape[::-1] if flip else spec.shape, spec.dtype) for spec, flip in zip(specs, is_fortran)]
    _trace(program, body, types, reach, convention)
    return outcomes[0]


def lower(
    body: Callable[[list[Value]], list[Value]],
    types: sketch.Types,
    reach: Reach,
    options: Options,
    device: Any = None,
) -> ir.Module:
    """The optimised module for a function of flat values."""
    program = new_program(options, device)
    _trace(program, body, types, reach, Convention([], [], []))
    return finish(program)


def _trace(
    program: Program,
    body: Callable[[list[Value]], list[Value]],
    types: sketch.Types,
    reach: Reach,
    convention: Convention,
) -> None:
    def with_status(values: list[Value]) -> list[Value]:
        outputs = body(values)
        return outputs if program.status is None else [*outputs, program.status.read()]

    with writing(program), _without_collections():
        with standing_in(reach), keeping_state(reach):
            entry = trace_function("main", with_status, types, program=program).op
        editing.mark_entry_point(program.module, entry)
        convention._replace(errors=program.errors).write(entry)


def finish(program: Program) -> ir.Module:
    """Complete a traced program, and run its passes."""
    with writing(program), _without_collections():
        entry = editing.entry_point(program.module)
        if program.sketch is not None:
            sketch.fill_in(program)
        program.module.body.append(entry)  # last, after what it calls
        SymbolDCE().run(program.module)  # of what was only traced to be transformed
        check_validity(program.module)
    if (passes := program.passes()) is not None:
        manager.run(passes, program.module, program.report, program.local_pipelines)
    return program.module


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """A long trace keeps millions of objects, which Python's collector would visit again and again."""
    if not gc.isenabled():  # another thread may be about to turn it back on
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _is_fortran(spec: Spec, options: Options) -> bool:
    return len(spec.shape) > 1 and (options.order == "F" or spec.layout == layouts.fortran(len(spec.shape)))
