"""Keeping a Python function as one `func.func`, however often it is called."""

import functools
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, TypeVar, overload

from tracer.captures.snapshot import watched
from tracer.passes.pipeline import Pipeline, parse
from tracer.tracing import calls, sketch
from tracer.tracing.frames import current_frame, is_tracing
from tracer.tracing.functions import PLAIN, Function, Traits

P = ParamSpec("P")
R = TypeVar("R")
Name = str | Callable[..., str] | None


@overload
def outline(function: Callable[P, R], **options: Any) -> Callable[P, R]: ...
@overload
def outline(**options: Any) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def outline(  # type: ignore[misc]
    function: Callable[..., Any] | None = None,
    *,
    name: Name = None,
    inline: Literal["always", "never"] | None = None,
    pipeline: Pipeline | None = None,
) -> Any:
    """Trace `function` once per signature, and emit a `func.call` for each use. Outside a trace it runs plainly.

    `name` is the symbol's name, or a function from the arguments to it. `inline` overrides the inlining policy.
    `pipeline` runs on the function and its callees in place of the program's, and keeps it a call.
    """
    if inline not in ("always", "never", None) or (inline == "always" and pipeline is not None):
        raise ValueError(f"inline is 'never', or 'always' for a function without a pipeline of its own, not {inline!r}")
    traits = Traits(inline=inline, passes=None if pipeline is None else parse(pipeline))
    if function is None:
        return functools.partial(outline, name=name, inline=inline, pipeline=traits.passes)

    @functools.wraps(function)
    def outlined(*args: Any, **kwargs: Any) -> Any:
        if not is_tracing():
            return function(*args, **kwargs)
        arguments = calls.Arguments(args, kwargs)
        symbol = name(*args, **kwargs) if callable(name) else name or calls.name_of(function)
        traced, outcome = trace_once(function, symbol, arguments, traits)
        if outcome.returns_views or calls.writes_to_shared_memory(arguments, traced, outcome):
            return function(*args, **kwargs)  # a call passes values, and cannot keep memory shared
        return outcome.finish(arguments, traced(arguments.values()))

    return outlined


def trace_once(
    function: Callable[..., Any], name: str, arguments: calls.Arguments, traits: Traits = PLAIN
) -> tuple[Function, calls.Outcome]:
    """The function for this signature, traced again only if something that it reads has changed."""
    cache = current_frame().program.cache
    context = current_frame().passes, current_frame().mesh(), sketch.derivative_order()
    key = (function, name, traits, context, arguments.node, arguments.specs)
    if key in cache:
        traced, outcome, snapshot, seconds = cache[key]
        if traced.is_in_scope() and not snapshot.has_changed():
            sketch.count_seconds(seconds)
            return traced, outcome
    roots = [function, *arguments.statics, *map(type, arguments.containers)]
    before = sketch.counted_seconds()
    (traced, outcome), snapshot = watched(
        roots, lambda _: calls.trace_call(function, name, arguments.node, arguments.specs, traits)
    )
    cache[key] = traced, outcome, snapshot, sketch.counted_seconds() - before
    return traced, outcome
