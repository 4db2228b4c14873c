"""The transformations as users call them: in a trace they are part of it, and outside one they compile."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tracer.derivatives import batching, calculus
from tracer.derivatives.calculus import Argnums
from tracer.execution.jit import Compiled, jit
from tracer.execution.module import Module
from tracer.tracing import calls, foreign, trees
from tracer.tracing.array import wrap
from tracer.tracing.frames import is_tracing
from tracer.tracing.operands import traced

Function = Callable[..., Any]


def _transformed(transformation: Function, function: Function, *settings: Any) -> Compiled:
    @functools.wraps(function, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        return transformation(function, *settings, *args, **kwargs)

    return jit(transformed)


def grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False) -> Compiled:
    """The gradient of a real function. At a complex point it is ∂/∂x + i ∂/∂y."""
    return _transformed(calculus.grad, fun, argnums, has_aux, holomorphic)


def value_and_grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False) -> Compiled:
    """The value of a real function, and its gradient."""
    return _transformed(calculus.value_and_grad, fun, argnums, has_aux, holomorphic)


def jacobian(fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False) -> Compiled:
    """The gradient of each element of the result, with the result's axes first."""
    return _transformed(calculus.jacobian, fun, argnums, has_aux, holomorphic, False)


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False) -> Compiled:
    """The forward-mode Jacobian of the Jacobian."""
    return _transformed(
        calculus.jacobian, jacobian(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic, True
    )


def vmap(fun: Function, in_axes: Any = 0, out_axes: Any = 0) -> Compiled:
    """`fun` on each slice of its arguments along `in_axes`, with the results stacked along `out_axes`."""
    return _transformed(batching.vmap, fun, in_axes, out_axes)


_jvp = jit(calculus.jvp)


def jvp(fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> Any:
    """`fun(*primals)`, and its derivative in the direction of `tangents`."""
    return _jvp(_whole(fun), primals, tangents, has_aux)


@jit
def _call(fun: Function, primals: Sequence[Any]) -> Any:
    return fun(*primals)


@jit
def _pull_back(fun: Function, primals: Sequence[Any], has_aux: bool, cotangent: Any) -> Any:
    return calculus.vjp(fun, trees.map_leaves(copy.copy, primals), has_aux)[1](cotangent)


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> Any:
    """`fun(*primals)`, and a function from a cotangent of that to the cotangents of `primals`."""
    if is_tracing():
        return calculus.vjp(fun, primals, has_aux)
    pullback = functools.partial(_pull_back, _whole(fun), trees.map_leaves(copy.copy, primals), has_aux)
    result = _call(_whole(fun), primals)
    return (result[0], pullback, result[1]) if has_aux else (result, pullback)


def _whole(fun: Function) -> Function:
    """A callable object would be taken apart as an argument."""
    return fun if inspect.isroutine(fun) or isinstance(fun, np.ufunc | functools.partial) else fun.__call__  # type: ignore[operator]


@jit
def _jax_call(fun: Function, args: Any, kwargs: Any) -> Any:
    args, kwargs = trees.map_leaves(lambda leaf: wrap(traced(leaf).read()), (args, kwargs))
    return foreign.call_jax(fun, calls.name_of(fun).removeprefix("__call__"), args, kwargs, key=None)


def jax_call(fun: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a JAX function on traced arrays. JAX differentiates and batches it."""
    return _jax_call(_whole(fun), args, kwargs)


@jit
def _hlo_call(text: str | bytes, args: Sequence[Any]) -> Any:
    results = tuple(map(wrap, foreign.call_module(text, args)))
    return results[0] if len(results) == 1 else results


def hlo_call(module: str | bytes | Module, /, *args: Any) -> Any:
    """Call the entry point of a StableHLO module. Gives one array, or a tuple."""
    return _hlo_call(str(module) if isinstance(module, Module) else module, args)
