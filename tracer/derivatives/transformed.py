"""What all the transformations share: trace a call, let JAX transform its replay, and call the outcome."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tracer.derivatives.replay import Replayer
from tracer.errors import TraceError
from tracer.ir import editing
from tracer.ir.tensors import dtype_of, shape_of
from tracer.tracing import calls, foreign, ops, sketch, trees
from tracer.tracing.array import wrap
from tracer.tracing.frames import Value, current_frame
from tracer.tracing.functions import BY_PRODUCT

Rule = Callable[[Replayer], Callable[..., Sequence[Any]]]


class TracedCall:
    """`function(*args)` as a function of the leaves of `args`, ready to be transformed."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        specs: Sequence[calls.Spec] | None = None,
        order: int = 2,
    ) -> None:
        """`order` is 0 for a batch, 1 for a gradient, and 2 for a derivative that shared functions do not have."""
        # Arguments that share a container still vary independently.
        flattened = [trees.flatten(arg) for arg in args]
        self.arguments = calls.Arguments(args, {})
        if len(self.arguments.leaves) != sum(len(leaves) for leaves, _ in flattened):
            self.arguments = calls.Arguments([trees.unflatten(node, leaves) for leaves, node in flattened], {})
        self.name = calls.name_of(function)
        with sketch.differentiating(order):
            self._sketch = sketch.open_sketch()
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
        return self._lowered(name, rule, is_reverse_only, [*self.inputs, *extra])

    def apply_when_needed(
        self,
        name: str,
        rule: Rule,
        settings: Any,
        types: sketch.Types,
        like: Sequence[int] = (),
        is_reverse_only: bool = False,
    ) -> list[Value]:
        """`apply`, unless a sketch can leave that out. The outputs have `types`, and `settings` tell all about `rule`.

        `like` has, for each of the last outputs, the number of an input whose type it has, whatever that is.
        """
        body = functools.partial(self._lowered, name, rule, is_reverse_only)
        if self._sketch is not None and self._sketch.has_hidden_rules:
            sketch.fill_in(current_frame().program)
        if self._sketch is None or not self._sketch.deferred:
            return body(self.inputs)
        key = repr((name, self.function.name, self.count, settings))
        function = sketch.defer(self._sketch, f"{name}_{self.name}", key, body, ops.types_of(self.inputs), types)
        if like:
            outer, inner = (editing.body_of(item.op) for item in (function, self.function))
            sources = [*editing.terminator(inner).operands, *(outer.arguments[number] for number in like)]
            self._sketch.alike += [
                *zip(outer.arguments, inner.arguments),
                *zip(editing.terminator(outer).operands, sources),
            ]
        return function(self.inputs)

    def output_types(self) -> sketch.Types:
        return [(shape_of(item), dtype_of(item)) for item in editing.signature(self.function.op).results]

    def _lowered(self, name: str, rule: Rule, is_reverse_only: bool, inputs: list[Value]) -> list[Value]:
        program = current_frame().program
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
