"""Functions with a reverse-mode rule of their own."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tracer.constructs.outline import trace_once
from tracer.derivatives.replay import Replayer
from tracer.errors import TraceError
from tracer.ir import editing, tensors
from tracer.tracing import calls, operands, ops, sketch, trees
from tracer.tracing.frames import Buffer, Value, current_frame, is_tracing
from tracer.tracing.functions import BY_PRODUCT, Function, trace_function

# Inside its own rule, a function is its plain self.
_inside_rule_of: contextvars.ContextVar[tuple[Any, ...]] = contextvars.ContextVar("rules", default=())


class custom_vjp:
    """As `jax.custom_vjp`, with cotangents in the convention of `tracer.grad`. Forward mode uses the plain function."""

    def __init__(self, function: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.nondiff_argnums = tuple(nondiff_argnums)
        self.fwd: Callable[..., Any] | None = None
        self.bwd: Callable[..., Any] | None = None

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives the result and residuals; `bwd(*nondiff_args, residuals, cotangent)` the cotangents."""
        self.fwd, self.bwd = fwd, bwd

    def __call__(self, *args: Any) -> Any:
        if not is_tracing() or self in _inside_rule_of.get():
            return self.function(*args)
        arguments = calls.Arguments(args, {})
        program = current_frame().program
        primal, outcome = trace_once(self.function, calls.name_of(self.function), arguments, traits=BY_PRODUCT)
        if outcome.mutated or outcome.changed or set(primal.written) - {program.status}:
            raise TraceError("a custom_vjp function may not change its arguments or arrays from outside")
        key = (self, primal.name)
        if key not in program.cache:
            token = _inside_rule_of.set((*_inside_rule_of.get(), self))
            try:
                program.cache[key] = _Rule(self, arguments, primal, outcome).function
            finally:
                _inside_rule_of.reset(token)
        outputs = program.cache[key](arguments.values())
        return trees.unflatten(outcome.result, [spec.holding(value) for spec, value in zip(outcome.specs, outputs)])


class _Rule:
    """The traced `fwd` and `bwd`, and a function that calls the plain one but is replayed with those."""

    def __init__(self, owner: custom_vjp, arguments: calls.Arguments, primal: Function, outcome: calls.Outcome) -> None:
        fwd, bwd = owner.fwd, owner.bwd
        if fwd is None or bwd is None:
            raise TraceError(f"call defvjp on {calls.name_of(owner.function)} before using it")
        self.primal, self.inputs, self.results = primal, len(arguments.specs), len(outcome.specs)
        self.forward, saved = calls.trace_call(fwd, "forward", arguments.node, arguments.specs, traits=BY_PRODUCT)
        self.saved = len(saved.specs)
        types = [spec[:2] for spec in arguments.specs]
        if [spec[:2] for spec in saved.specs[: self.results]] != [spec[:2] for spec in outcome.specs]:
            raise TraceError(f"the forward rule of {primal.name} must return the function's result, and the residuals")

        def backward(values: list[Value]) -> list[Value]:
            specs = [*arguments.specs, *saved.specs]
            arrays = [spec.holding(value) for spec, value in zip(specs, values)]
            args = calls.build_arguments(arguments.node, trees.Builder(arrays))[0]
            cotangent, residuals = trees.unflatten(saved.result, arrays[self.inputs :])
            fixed = [args[number] for number in owner.nondiff_argnums]
            changes = list(bwd(*fixed, residuals, cotangent))
            if len(changes) != len(args) - len(fixed):
                raise TraceError(f"the backward rule of {primal.name} must return one cotangent per argument")
            for number in sorted(owner.nondiff_argnums):
                changes.insert(number, None)
            return [value for arg, change in zip(args, changes) for value in _cotangents(arg, change)]

        self.backward = trace_function("backward", backward, types + [s[:2] for s in saved.specs], traits=BY_PRODUCT)

        def call_primal(values: list[Value]) -> list[Value]:
            for buffer in (*self.forward.captured, *self.backward.captured):
                buffer.read()
            return primal(values)

        self.function = trace_function(f"{primal.name}_with_rule", call_primal, types, traits=BY_PRODUCT)
        current_frame().program.replay_rules[self.function.name] = self.replay
        for part in (self.forward, self.backward):  # no op calls these, so none shows which outside arrays they get
            sketch.note((self.function.name, part.name, list(map(self.function.captured.index, part.captured))))

    def replay(self, replayer: Replayer) -> Callable[..., Any]:
        if not replayer.uses_rule_of(self.primal.name):
            return replayer.plain.ops_of(self.function.name)

        def run(function: Function, arrays: Sequence[Any], captured: Any, find: Any = replayer.part_of_rule) -> Any:
            contents: dict[Buffer, Any] = dict(zip(self.function.captured, captured))
            return list(find(function.name)(*arrays, *(contents[buffer] for buffer in function.captured)))

        def forward(leaves: Any, captured: Any) -> Any:
            outputs = run(self.forward, leaves, captured)
            return outputs[: self.results], (leaves, outputs[self.results : self.saved], captured)

        def backward(saved: Any, cotangents: Any) -> Any:
            leaves, residuals, captured = saved
            given = [jnp.zeros(c.shape, t) if t.kind not in "fc" else jnp.conj(c) for c, t in zip(cotangents, dtypes)]
            changes = run(self.backward, [*leaves, *given, *residuals], captured)
            return tuple(jnp.conj(c) if c.dtype.kind in "fc" else None for c in changes[: self.inputs]), None

        dtypes = [tensors.dtype_of(item) for item in editing.signature(self.primal.op).results]
        custom = jax.custom_vjp(lambda leaves, captured: run(self.primal, leaves, captured)[: self.results])
        custom.defvjp(forward, backward)

        def call(*arrays: Any) -> list[Any]:
            leaves, captured = arrays[: self.inputs], arrays[self.inputs :]
            captured = tuple(_constant(array) if array.dtype.kind in "fc" else array for array in captured)
            if not self.primal.written:
                return list(custom(leaves, captured))
            status = run(self.primal, lax.stop_gradient(leaves), captured, replayer.plain.function)[self.results :]
            return [*custom(leaves, captured), *status]

        return call


def _cotangents(arg: Any, change: Any) -> list[Value]:
    leaves = trees.flatten(arg)[0]
    if change is None:
        return [ops.constant(0, leaf.dtype, leaf.shape) for leaf in leaves]
    children = trees.contents(arg) if leaves and leaves[0] is not arg else None
    if children is not None:
        keys, parts = trees.contents(change) or (None, ())
        ordered = [dict(zip(keys, parts))[key] for key in children[0]] if keys and children[0] else parts
        return [value for pair in zip(children[1], ordered, strict=True) for value in _cotangents(*pair)]
    if leaves and np.shape(change) != arg.shape:
        raise TraceError(f"a backward rule gave a cotangent of shape {np.shape(change)} for an argument of {arg.shape}")
    return [operands.value_of(operands.operand(change), leaf.dtype) for leaf in leaves]


@jax.custom_jvp
def _constant(array: Any) -> Any:
    return array


@_constant.defjvp
def _refuse_to_vary(primals: Any, tangents: Any) -> NoReturn:
    raise TraceError("a custom_vjp function closes over a value that is being differentiated: make that an argument")
