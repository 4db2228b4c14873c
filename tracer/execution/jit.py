"""Compiling a function, and showing what it compiles to."""

import functools
import threading
import types
from collections.abc import Callable
from typing import Any, overload

import jax
import numpy as np

from tracer.captures.reach import Reach
from tracer.captures.snapshot import Snapshot, watched
from tracer.errors import TraceError
from tracer.execution import lowering
from tracer.execution.compiled_call import CompiledCall, device_of
from tracer.execution.inside_jax import CallInsideJax
from tracer.execution.module import Module
from tracer.execution.options import Options
from tracer.passes.report import Report
from tracer.tracing.array import is_traced
from tracer.tracing.calls import Arguments
from tracer.tracing.concrete import check_not_donated
from tracer.tracing.frames import ESCAPED, is_tracing

_MOST_SIGNATURES = 256

# A compiled call, and the outside values that it holds for.
_Entry = tuple[Callable[[Arguments], Any], Snapshot]


class Compiled:
    """A function that is compiled for each new signature, and again when a value that it reads from outside changes.

    Called in a trace, it is traced as the plain function is.
    """

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        if not callable(function):
            raise TypeError(f"expected a function, not {function!r}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._options = function, options
        self._calls: dict[Any, _Entry] = {}
        self._direct: dict[Any, tuple[Callable[[Any], Any], Snapshot]] = {}
        self._lock = threading.RLock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return self._function(*args, **kwargs)
        # Taking the arguments apart costs more than a small program does, so plain arrays skip that.
        key = None if kwargs else _key_of_plain_arrays(args)
        if (direct := self._direct.get(key)) and not direct[1].has_changed():
            return direct[0](args)
        arguments = Arguments(args, kwargs)
        call, snapshot = self.prepare(arguments, specialise=False)
        if key is not None and isinstance(call, CompiledCall) and call.only_returns:
            self._direct[key] = call.on_plain_arrays, snapshot
        return call(arguments)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def prepare(self, arguments: Arguments, specialise: bool = True) -> _Entry:
        """Without `specialise`, a new entry may share an executable with like programs, until it is hot."""
        key = (arguments.node, arguments.specs, *map(_placement, arguments.leaves))
        entry = self._calls.get(key)
        if entry is not None and not entry[1].has_changed():
            return entry
        with self._lock:
            entry = self._calls.get(key)  # another thread may have compiled it by now
            if entry is None or entry[1].has_changed():
                if key in self._calls or len(self._calls) >= _MOST_SIGNATURES:
                    del self._calls[key if key in self._calls else next(iter(self._calls))]
                    self._direct.clear()
                is_hot = entry is not None and isinstance(entry[0], CompiledCall) and entry[0].is_hot
                entry = self._calls[key] = self._compile(arguments, specialise or is_hot)
            return entry

    def _compile(self, arguments: Arguments, specialise: bool) -> _Entry:
        if any(map(is_traced, arguments.leaves)):
            raise TraceError(ESCAPED)
        is_inside_jax = any(isinstance(leaf, jax.core.Tracer) for leaf in arguments.leaves)

        def trace(reach: Reach) -> Callable[[Arguments], Any]:
            reach.require_readable()
            reach.add_updated()
            if is_inside_jax:
                return CallInsideJax(self._function, arguments, self._options, reach)
            return CompiledCall(self._function, arguments, self._options, reach, specialise=specialise)

        call, snapshot = watched(lowering.roots(self._function, arguments), trace)
        if isinstance(call, CompiledCall):  # the next call then finds the entry outdated
            call.on_hot = functools.partial(setattr, snapshot, "is_volatile", True)
        return call, snapshot


def _key_of_plain_arrays(args: tuple[Any, ...]) -> tuple[Any, ...] | None:
    key: tuple[Any, ...] = ()
    for arg in args:
        if type(arg) is not np.ndarray:
            return None
        key += arg.shape, arg.dtype, arg.strides
    return key


def _placement(leaf: Any) -> Any:
    if type(leaf) is np.ndarray:
        return None
    if isinstance(leaf, jax.core.Tracer):
        return "tracer", jax.enable_x64.value, jax.sharding.get_abstract_mesh().manual_axes
    if isinstance(leaf, jax.Array):
        check_not_donated(leaf)
    return type(leaf), getattr(leaf, "device", None)


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Compiled: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Compiled]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile `function` at its first call. It then does what the plain function does, with the same arguments."""
    return functools.partial(jit, **options) if function is None else Compiled(function, Options(**options))


def compile(function: Callable[..., Any], /, *args: Any, **options: Any) -> Compiled:
    """As `jit`, but compile now, for arguments like `args`."""
    compiled = jit(function, **options)
    compiled.prepare(Arguments(args, {}))
    return compiled


def code_hlo(function: Callable[..., Any], /, *args: Any, **options: Any) -> Module:
    """The StableHLO module of `function(*args)`."""
    settings, arguments = Options(**options), Arguments(args, {})
    device = settings.device or device_of(arguments)
    report = Report() if settings.report else None
    module = lowering.lower_call(function, arguments, settings, device, report=report)[0]
    return Module(module, device, settings.locations, report)


def code_xla(function: Callable[..., Any], /, *args: Any, **options: Any) -> str:
    """The HLO that XLA makes of `code_hlo(function, *args)` with its own optimisations."""
    return code_hlo(function, *args, **options).xla_text()
