"""Keeping a Python function as one `func.func`, however often it is called."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

from tracer.captures.snapshot import Snapshot
from tracer.tracing import calls
from tracer.tracing.frames import current_frame, is_tracing
from tracer.tracing.functions import Function

P = ParamSpec("P")
R = TypeVar("R")
Name = str | Callable[..., str] | None


@overload
def outline(function: Callable[P, R], *, name: Name = None) -> Callable[P, R]: ...
@overload
def outline(*, name: Name = None) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def outline(function: Callable[..., Any] | None = None, *, name: Name = None) -> Any:
    """Trace `function` once per signature, and emit a `func.call` for each use. Outside a trace it runs plainly.

    `name` is the symbol's name, or a function from the arguments to it. The default is the function's own.
    """
    if function is None:
        return functools.partial(outline, name=name)

    @functools.wraps(function)
    def outlined(*args: Any, **kwargs: Any) -> Any:
        if not is_tracing():
            return function(*args, **kwargs)
        arguments = calls.Arguments(args, kwargs)
        symbol = name(*args, **kwargs) if callable(name) else name or calls.name_of(function)
        traced, outcome = trace_once(function, symbol, arguments)
        if outcome.returns_views or calls.writes_to_shared_memory(arguments, traced, outcome):
            return function(*args, **kwargs)  # a call passes values, and cannot keep memory shared
        return outcome.finish(arguments, traced(arguments.values()))

    return outlined


def trace_once(
    function: Callable[..., Any], name: str, arguments: calls.Arguments, always_inline: bool = False
) -> tuple[Function, calls.Outcome]:
    """The function for this signature, traced again only if something that it reads has changed."""
    cache = current_frame().program.cache
    key = (function, arguments.node, arguments.specs)
    if key in cache:
        traced, outcome, snapshot = cache[key]
        if traced.is_in_scope() and not snapshot.has_changed():
            return traced, outcome
    snapshot = Snapshot([function, *arguments.statics])
    traced, outcome = calls.trace_call(function, name, arguments.node, arguments.specs, always_inline)
    cache[key] = traced, outcome, snapshot
    return traced, outcome
