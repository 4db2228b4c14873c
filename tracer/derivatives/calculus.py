"""Derivatives of traced functions.

The gradient of a real function at a complex point is ∂/∂x + i ∂/∂y, which is the conjugate of JAX's.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tracer.derivatives.replay import Replayer
from tracer.derivatives.transformed import TracedCall
from tracer.tracing import calls, operands, trees
from tracer.tracing.array import wrap
from tracer.tracing.frames import Value

Argnums = int | Sequence[int]


def _trace_chosen(
    function: Callable[..., Any], argnums: Argnums, args: Sequence[Any], kwargs: Any, order: int = 2
) -> TracedCall:
    numbers = [argnums] if isinstance(argnums, int) else list(argnums)
    if any(not -len(args) <= number < len(args) for number in numbers):
        raise TypeError(
            f"argnums is {argnums}, but {calls.name_of(function)} was given {len(args)} positional arguments"
        )

    @functools.wraps(function)
    def of_chosen(*chosen: Any) -> Any:
        replaced = {number % len(args): arg for number, arg in zip(numbers, chosen)}
        return function(*(replaced.get(number, arg) for number, arg in enumerate(args)), **kwargs)

    call = TracedCall(of_chosen, [args[number] for number in numbers], order=order)
    call.require_inexact_arguments()
    return call


def _by_argnums(call: TracedCall, argnums: Argnums, values: Sequence[Value]) -> Any:
    return call.like_arguments(values)[0] if isinstance(argnums, int) else call.like_arguments(values)


def _main_result(call: TracedCall, has_aux: bool) -> tuple[trees.Node, list[calls.Spec]]:
    """The structure and leaves of the part of the result that is differentiated."""
    result = call.like_result([np.empty(0)] * len(call.result_specs))
    if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
        raise TypeError(f"with has_aux, {call.name} must return a pair")
    leaves, node = trees.flatten(result[0] if has_aux else result)
    return node, call.result_specs[: len(leaves)]


def _conjugated(arrays: Sequence[Any], unless: bool = False) -> list[Any]:
    return [array if unless else jnp.conj(array) for array in arrays]


def value_and_grad(
    function: Callable[..., Any], argnums: Argnums, has_aux: bool, holomorphic: bool, /, *args: Any, **kwargs: Any
) -> Any:
    call = _trace_chosen(function, argnums, args, kwargs, order=1)
    node, specs = _main_result(call, has_aux)
    if node is not trees.LEAF or specs[0].shape or specs[0].dtype.kind != ("c" if holomorphic else "f"):
        found = f"{specs[0].dtype}{list(specs[0].shape)}" if node is trees.LEAF else "something else"
        raise TypeError(
            f"a gradient needs one {'complex' if holomorphic else 'real'} number, and {call.name} returns {found}"
        )

    def rule(replayer: Replayer) -> Callable[..., list[Any]]:
        def differentiate(*inputs: Any) -> list[Any]:
            def value_first(leaves: Any) -> Any:
                outputs = call.replayed(replayer.reversed(), inputs)(*leaves)
                return outputs[0], outputs

            gradient, outputs = jax.grad(value_first, has_aux=True, holomorphic=holomorphic)(inputs[: call.count])
            return [*outputs, *_conjugated(gradient, unless=holomorphic)]

        return differentiate

    types = [*call.output_types(), *(spec[:2] for spec in call.arguments.specs)]
    values = call.apply_when_needed("gradient", rule, holomorphic, types, range(call.count), is_reverse_only=True)
    return call.finish(values[: call.output_count]), _by_argnums(call, argnums, values[call.output_count :])


def grad(
    function: Callable[..., Any], argnums: Argnums, has_aux: bool, holomorphic: bool, /, *args: Any, **kwargs: Any
) -> Any:
    value, gradient = value_and_grad(function, argnums, has_aux, holomorphic, *args, **kwargs)
    return (gradient, value[1]) if has_aux else gradient


def jacobian(
    function: Callable[..., Any],
    argnums: Argnums,
    has_aux: bool,
    holomorphic: bool,
    forward: bool,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    call = _trace_chosen(function, argnums, args, kwargs)
    node, specs = _main_result(call, has_aux)
    # Reverse mode needs real results, and forward mode real arguments.
    forward = forward or (not holomorphic and any(spec.dtype.kind == "c" for spec in specs))

    def rule(replayer: Replayer) -> Callable[..., list[Any]]:
        def differentiate(*inputs: Any) -> list[Any]:
            def main_first(leaves: Any) -> Any:
                outputs = call.replayed(replayer.plain if forward else replayer.reversed(), inputs)(*leaves)
                return outputs[: len(specs)], outputs

            mode = jax.jacfwd if forward else jax.jacrev
            blocks, outputs = mode(main_first, has_aux=True, holomorphic=holomorphic)(inputs[: call.count])
            return [*outputs, *_conjugated(jax.tree.leaves(blocks), unless=forward or holomorphic)]

        return differentiate

    values = call.apply("jacobian", rule)
    result, blocks = call.finish(values[: call.output_count]), values[call.output_count :]
    rows = [
        _by_argnums(call, argnums, blocks[start : start + call.count]) for start in range(0, len(blocks), call.count)
    ]
    return (trees.unflatten(node, rows), result[1]) if has_aux else trees.unflatten(node, rows)


def jvp(function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool) -> Any:
    call = TracedCall(function, primals)
    node, specs = _main_result(call, has_aux)
    directions = _matching("tangents", tuple(tangents), trees.flatten(tuple(primals))[1], call.arguments.specs)

    def rule(replayer: Replayer) -> Callable[..., list[Any]]:
        def push_forward(*inputs: Any) -> list[Any]:
            given = map(_float0_if_discrete, inputs[len(call.inputs) :])
            outputs, changes = jax.jvp(call.replayed(replayer.plain, inputs), inputs[: call.count], tuple(given))
            return [*outputs, *map(_zero_if_discrete, changes[: len(specs)], outputs)]

        return push_forward

    values = call.apply("jvp", rule, directions)
    result = call.finish(values[: call.output_count])
    changes = trees.unflatten(node, list(map(wrap, values[call.output_count :])))
    return (result[0], changes, result[1]) if has_aux else (result, changes)


def vjp(function: Callable[..., Any], primals: Sequence[Any], has_aux: bool) -> Any:
    call = TracedCall(function, primals)
    node, specs = _main_result(call, has_aux)
    saved = list(map(wrap, call.inputs))  # the pullback may be called from a loop's body, or under `vmap`
    result = call.finish(call.function.emit_call(call.inputs))

    def rule(replayer: Replayer) -> Callable[..., list[Any]]:
        def pull_back(*inputs: Any) -> list[Any]:
            leaves, replayed = inputs[: call.count], call.replayed(replayer.reversed(), inputs)
            pull = jax.vjp(lambda *leaves: replayed(*leaves)[: len(specs)], *leaves)[1]
            changes = pull(list(map(_float0_if_discrete, _conjugated(inputs[len(call.inputs) :]))))
            return _conjugated(list(map(_zero_if_discrete, changes, leaves)))

        return pull_back

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        call.inputs = [array.read() for array in saved]
        changes = _matching("cotangent", cotangent, node, specs)
        return call.like_arguments(call.apply("vjp", rule, changes, is_reverse_only=True))

    return (result[0], pullback, result[1]) if has_aux else (result, pullback)


def _matching(role: str, tree: Any, node: trees.Node, specs: Sequence[calls.Spec]) -> list[Value]:
    leaves, found = trees.flatten(tree)
    if found != node:  # a Python int may stand for a float
        leaves, found = trees.flatten(tree, trace_ints=True)
    if found != node or [np.shape(leaf) for leaf in leaves] != [spec.shape for spec in specs]:
        raise TypeError(f"the {role} must have the structure and the shapes {[spec.shape for spec in specs]}")
    return [operands.assignable(leaf, spec.dtype, spec.shape) for leaf, spec in zip(leaves, specs)]


def _float0_if_discrete(change: Any) -> Any:
    return change if change.dtype.kind in "fc" else np.zeros(change.shape, jax.dtypes.float0)


def _zero_if_discrete(change: Any, value: Any) -> Any:
    return change if value.dtype.kind in "fc" else jnp.zeros_like(value)
