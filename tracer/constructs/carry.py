"""The state that a loop hands from one turn to the next."""

from collections.abc import Callable, Sequence
from typing import Any

from tracer.captures.state import without_side_effects
from tracer.errors import TraceError
from tracer.ir.tensors import DType, Shape
from tracer.tracing import calls, operands, trees
from tracer.tracing.array import TracedArray
from tracer.tracing.calls import Spec
from tracer.tracing.frames import Value, current_frame
from tracer.tracing.functions import BY_PRODUCT, Function, trace_function

_LOST = (
    "this array started a loop that wrote to it and then carried another array on in its place, "
    "so what it holds depends on the count of turns. Start the loop from a copy"
)


class Carry:
    """A loop's state, which is passed by value. An array that the body passes on is left out and captured."""

    def __init__(self, initial: Any, functions: Sequence[Callable[..., Any]]) -> None:
        """`functions` are the user's, which the body calls."""
        self._functions = functions
        flattener = trees.Flattener(trace_ints=True)
        self._node = flattener.visit(initial)
        self._leaves, self._containers = flattener.leaves, flattener.containers
        self._specs = {place: Spec(*calls.spec_of(leaf)[:3]) for place, leaf in enumerate(self._leaves)}
        self._reused: dict[int, int] = {}
        self._lost: set[int] = set()

    def initial_values(self) -> list[Value]:
        return [operands.value_of(self._leaves[place], spec.dtype, spec.shape) for place, spec in self._specs.items()]

    def finish(self, values: Sequence[Value]) -> Any:
        for place in self._lost:
            self._leaves[place].buffer.make_traced()
            self._leaves[place].buffer.lost = _LOST
        reuse = {place: self._containers[place] for place, number in self._reused.items() if number == place}
        return trees.Builder(self._holding(values), reuse).build(self._node)

    def trace_body(
        self,
        name: str,
        body: Callable[[Any, list[Value]], tuple[Any, list[Value]]],
        extra: Sequence[tuple[Shape, DType]],
    ) -> Function:
        """Trace `body` as a function from the state and `extra` values to the next state and more values.

        That may show that a Python number has to start as another type, or that an array is updated in place.
        Then it is traced again.
        """

        def one_turn(values: list[Value]) -> list[Value]:
            count = len(self._specs)
            leaves = self._holding(values)
            builder = trees.Builder(leaves)
            with without_side_effects(self._functions[0], self._functions, f"the body of {name}"):
                state, others = body(builder.build(self._node), values[count:])
            flattener = trees.Flattener(trace_ints=True)
            if flattener.visit(state) != self._node:
                raise TraceError(f"the body of {name} must return a state with the structure of the one it takes")
            self._reused = trees.reused(flattener.containers, builder.containers)
            for place, value in zip(list(self._specs), values):
                self._adjust(place, leaves[place], value, flattener.leaves[place], name)
            self._follow_lost(leaves, flattener.leaves, name)
            return [*(operands.value_of(flattener.leaves[i], spec.dtype) for i, spec in self._specs.items()), *others]

        while True:
            specs = dict(self._specs)
            types = [*(spec[:2] for spec in specs.values()), *extra]
            function = trace_function(name, one_turn, types, repeats=True, traits=BY_PRODUCT)
            if specs == self._specs:
                self._check_separate(function, name)
                return function

    def _check_separate(self, function: Function, name: str) -> None:
        """What is passed by value must not be memory that the body also reaches from outside, if either is written."""
        for place in self._specs:
            buffer = getattr(self._leaves[place], "buffer", None)
            if buffer in function.written or (place in self._lost and buffer in function.captured):
                raise TraceError(
                    f"{name} starts from an array that its body also reaches from outside: start from a copy"
                )

    def _follow_lost(self, taken: list[Any], returned: list[Any], name: str) -> None:
        """An array that moves to a place where the body writes is written to in a later turn."""
        sources = {taken[place].buffer: place for place in self._specs}
        pending = list(self._lost)
        for place in pending:
            buffer = getattr(returned[place], "buffer", None)
            if buffer in sources and sources[buffer] not in self._lost:
                operands.destination(self._leaves[sources[buffer]])
                self._lost.add(sources[buffer])
                pending.append(sources[buffer])
            elif buffer is None or buffer.frame is not current_frame():
                raise TraceError(f"the body of {name} writes to its state, and returns an outside array as that state")

    def _holding(self, values: Sequence[Value]) -> list[Any]:
        carried = {place: spec.holding(value) for (place, spec), value in zip(self._specs.items(), values)}
        return [carried.get(place, leaf) for place, leaf in enumerate(self._leaves)]

    def _adjust(self, place: int, taken: TracedArray, contents: Value, returned: Any, name: str) -> None:
        old, new = self._specs[place], Spec(*calls.spec_of(returned)[:3])
        if returned is taken and isinstance(self._leaves[place], TracedArray):
            del self._specs[place]
            return
        if taken.buffer.value is not contents:
            operands.destination(self._leaves[place])
            self._lost.add(place)
        dtype = operands.promoted(taken, returned)
        if old.kind == "number":
            self._specs[place] = new._replace(dtype=dtype)
        elif old.shape != new.shape or old.dtype != (dtype if new.kind == "number" else new.dtype):
            before, after = (f"{spec.dtype}{list(spec.shape)}" for spec in (old, new))
            raise TraceError(f"the body of {name} takes {before} and returns {after} in its place")
