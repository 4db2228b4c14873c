"""What all the transformations share: trace a call, let JAX transform its replay, and call the outcome."""

from collections.abc import Callable, Sequence
from typing import Any

from tracer.derivatives.replay import Replayer
from tracer.errors import TraceError
from tracer.ir import editing
from tracer.tracing import calls, foreign, trees
from tracer.tracing.array import wrap
from tracer.tracing.frames import Value, current_frame
from tracer.tracing.functions import BY_PRODUCT

Rule = Callable[[Replayer], Callable[..., Sequence[Any]]]


class TracedCall:
    """`function(*args)` as a function of the leaves of `args`, ready to be transformed."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], specs: Sequence[calls.Spec] | None = None
    ) -> None:
        # Arguments that share a container still vary independently.
        flattened = [trees.flatten(arg) for arg in args]
        self.arguments = calls.Arguments(args, {})
        if len(self.arguments.leaves) != sum(len(leaves) for leaves, _ in flattened):
            self.arguments = calls.Arguments([trees.unflatten(node, leaves) for leaves, node in flattened], {})
        self.name = calls.name_of(function)
        self.function, self.outcome = calls.trace_call(
            function, self.name, self.arguments.node, specs or self.arguments.specs, traits=BY_PRODUCT
        )
        if calls.writes_to_shared_memory(self.arguments, self.function, self.outcome):
            raise TraceError(f"{self.name} writes to an array that it also reaches another way: pass it a copy")
        self.count = len(self.arguments.leaves)
        self.inputs = [*self.arguments.values(), *(buffer.read() for buffer in self.function.captured)]
        self.result_specs = self.outcome.specs[: self.outcome.result_size]
        self.output_count = len(editing.signature(self.function.op).results)

    def replayed(self, replayer: Replayer, inputs: Sequence[Any]) -> Callable[..., list[Any]]:
        """The JAX function from the arguments' leaves to all the outputs, with the captured values of `inputs`."""
        function = replayer.function(self.function.name)
        return lambda *leaves: function(*leaves, *inputs[self.count : len(self.inputs)])

    def apply(self, name: str, rule: Rule, extra: Sequence[Value] = (), is_reverse_only: bool = False) -> list[Value]:
        """Call what `rule` makes, a JAX function of the inputs and `extra`."""
        program, inputs = current_frame().program, [*self.inputs, *extra]
        function = rule(Replayer(program, is_reverse_only=is_reverse_only))
        lowered = foreign.lower_jax(function, f"{name}_{self.name}", inputs, traits=BY_PRODUCT)
        program.replay_rules[lowered.name] = lambda replayer: rule(replayer.nested())
        return lowered(inputs)

    def finish(self, outputs: Sequence[Value]) -> Any:
        """Have the call's effects and give its result, from its outputs."""
        return self.outcome.finish(self.arguments, self.function.store(outputs))

    def like_arguments(self, values: Sequence[Value]) -> tuple[Any, ...]:
        return tuple(calls.build_arguments(self.arguments.node, trees.Builder(list(map(wrap, values))))[0])

    def like_result(self, leaves: Sequence[Any]) -> Any:
        return trees.unflatten(self.outcome.result, leaves)

    def require_inexact_arguments(self) -> None:
        dtypes = [spec.dtype for spec in self.arguments.specs]
        if not dtypes or any(dtype.kind not in "fc" for dtype in dtypes):
            found = ", ".join(map(str, dtypes)) or "a Python int or another static value"
            raise TypeError(f"derivatives need float or complex arguments, and {self.name} was given {found}")
