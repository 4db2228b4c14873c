"""A free function as a named, launchable entry point."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tracer.captures.reach import Reach
from tracer.constructs.loops import fori_loop
from tracer.constructs.outline import outline
from tracer.errors import TraceError
from tracer.execution.jit import jit
from tracer.passes.pipeline import Pipeline, parse
from tracer.tracing.array import is_traced
from tracer.tracing.calls import Arguments
from tracer.tracing.frames import is_tracing


class Launchable:
    """What kernels have in common, in source and in a bundle."""

    name: str
    id: str  # the same in every process
    signature: inspect.Signature

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        def over_range(indices: range, *args: Any) -> None:
            def run(turn: Any, _: None) -> None:
                function(indices.start + indices.step * turn, *args)

            fori_loop(0, len(indices), run, None)

        self._once, self._over_range = jit(function, **options), jit(over_range, **options)

    @property
    def argument_count(self) -> int:
        return len(self.signature.parameters)

    def launch(self, *args: Any, over: int | range | None = None) -> Any:
        """Run it compiled, once. With `over`, run it for each of those indices in turn, as its first argument."""
        if len(args) + (over is not None) != self.argument_count:
            given = f"{len(args)}" if over is None else f"the index and {len(args)} more"
            raise TypeError(f"the kernel {self.name} takes {self.argument_count} arguments, and was given {given}")
        if over is None:
            return self._once(*args)
        return self._over_range(over if isinstance(over, range) else range(over), *args)

    def prepare(self, *args: Any) -> None:
        """Compile now, for a launch with arguments like these."""
        self._once.prepare(Arguments(args, {}))

    def __repr__(self) -> str:
        return f"<kernel {self.name}{self.signature}>"


class Kernel(Launchable):
    """Called plainly it is its function, and in a trace an outlined one."""

    def __init__(self, function: Callable[..., Any], name: str | None, pipeline: Pipeline | None) -> None:
        if not inspect.isfunction(function):
            raise TypeError(f"a kernel is a free function, and {function!r} is not")
        self.signature = inspect.signature(function)
        for parameter in self.signature.parameters.values():
            if parameter.kind > parameter.POSITIONAL_OR_KEYWORD or parameter.default is not parameter.empty:
                what = (
                    "a default"
                    if parameter.default is not parameter.empty
                    else f"a {parameter.kind.description} parameter"
                )
                raise TypeError(
                    f"a kernel takes a fixed list of arguments, but {function.__name__} has {what}: {parameter}"
                )
        functools.update_wrapper(self, function, updated=())
        self.function, self.name = function, name or function.__name__
        self.id = f"{function.__module__}.{function.__qualname__}" + (f":{name}" if name else "")
        self.pipeline = None if pipeline is None else parse(pipeline)
        self._outlined = outline(function, name=self.name, pipeline=self.pipeline)
        super().__init__(self)

    def __set_name__(self, owner: type, name: str) -> None:
        raise TypeError(f"a kernel is a free function, and {name} is a method of {owner.__name__}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_tracing() and any(map(is_traced, Reach([self.function]).arrays)):
            raise TraceError(f"the kernel {self.name} captures a traced value: make that an argument")
        return self._outlined(*self.signature.bind(*args, **kwargs).args)


def kernel(function: Any = None, *, name: str | None = None, pipeline: Pipeline | None = None) -> Any:
    """Mark a free function as a kernel. Its `pipeline` replaces that of the program or bundle that it is in."""
    return (
        functools.partial(kernel, name=name, pipeline=pipeline)
        if function is None
        else Kernel(function, name, pipeline)
    )


def is_kernel(item: Any) -> bool:
    """Whether `item` can be launched as a kernel."""
    return isinstance(item, Launchable)
