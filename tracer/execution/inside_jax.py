"""Compiled functions under `jax.jit`, `jax.grad` and `jax.vmap`.

JAX sees one opaque primitive. Its derivative and batching rules bind further compiled functions.
"""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.extend.core
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import ad, batching, mlir
from jax.sharding import NamedSharding

from tracer.captures.reach import Reach
from tracer.derivatives import batching as our_batching
from tracer.derivatives import calculus
from tracer.errors import TraceError
from tracer.execution import devices, lowering, xla, xla_faults
from tracer.execution.options import Options
from tracer.ir import editing
from tracer.ir.convention import Convention, convention_of
from tracer.tracing import calls, operands, ops
from tracer.tracing.array import wrap
from tracer.tracing.concrete import ConcreteArray
from tracer.tracing.frames import Value, local_device
from tracer.tracing.introspection import platform_of


class Opaque:
    """A function from flat traced arrays to a list of them, compiled for the types that JAX binds it with."""

    def __init__(self, function: Callable[..., list[Any]], reach: Reach, options: Options) -> None:
        self._function, self.reach, self.options = function, reach, options
        itself: Any = weakref.proxy(self)  # Python cannot collect a cycle that goes through JAX's caches
        self.eager = jax.jit(functools.partial(_run, opaque=itself), static_argnames="platform")
        self._modules: dict[Any, ir.Module] = {}
        self._derived: dict[Any, Opaque] = {}

    def __call__(self, *arrays: Any) -> list[Any]:
        """Being callable, it is not kept alive by JAX's caches."""
        return self._function(*arrays)

    def module(self, arrays: Sequence[Any], platform: str | None = None) -> ir.Module:
        """`platform` is the one that JAX is lowering for, once that is known."""
        types, device = tuple((array.shape, array.dtype) for array in arrays), self.options.device
        if platform is not None and platform_of(platform) != platform_of(device):
            device = platform
        if (key := (types, platform_of(device))) not in self._modules:

            def body(values: list[Value]) -> list[Value]:
                return [operands.value_of(result) for result in self(*map(wrap, values))]

            module = lowering.lower(body, types, self.reach, self.options, device)
            if xla_faults.IS_AFFECTED and platform_of(device) == "cpu":
                xla_faults.keep_nans(module)
            self._modules[key] = module
        return self._modules[key]

    def derived(self, key: Any, function: Callable[..., list[Any]]) -> "Opaque":
        return self._derived.setdefault(key, Opaque(function, self.reach, self.options))


_call = jax.extend.core.Primitive("compiled_function")
_call.multiple_results = True


def _result_types(*arrays: Any, opaque: Opaque) -> list[Any]:
    entry = editing.entry_point(opaque.module(arrays))
    types = xla.result_types(entry)
    return types[:-1] if convention_of(entry).errors else types


def _run_eagerly(*arrays: Any, opaque: Opaque) -> Any:
    placed = (array.addressable_shards[0].device for array in arrays if getattr(array, "committed", False))
    with jax.disable_jit(False):  # a module can only run as part of a compiled program
        return opaque.eager(*arrays, platform=platform_of(next(placed, None)))


def _lower(context: Any, *values: ir.Value, opaque: Opaque, platform: str | None = None) -> Any:
    outer = context.module_context
    is_for_elsewhere = outer.lowering_parameters.for_export or (
        outer.backend is not None and {*map(platform_of, outer.platforms)} != {platform_of(outer.backend)}
    )
    run = functools.partial(_run, opaque=opaque, platform=platform, can_raise=not is_for_elsewhere)
    return mlir.lower_fun(run)(context, *values)


def _run(*arrays: Any, opaque: Opaque, platform: str | None, can_raise: bool = True) -> list[Any]:
    module = opaque.module(arrays, platform)
    # XLA must not see what the caller made the arguments of, or it would merge that with the module's arithmetic.
    results = xla.run_module(module, *map(jax.lax.optimization_barrier, arrays))
    convention = convention_of(editing.entry_point(module))
    if convention.errors:
        report = functools.partial(_raise_error, convention)
        *results, status = results
        # A program that leaves this process cannot call it back. If NaN cannot show its failure either, it is refused.
        if not can_raise and all(result.dtype.kind in "fc" for result in results):
            return [jax.lax.select(status == 0, result, jax.lax.full_like(result, np.nan)) for result in results]
        jax.lax.cond(status != 0, lambda: jax.debug.callback(report, status), lambda: None)
    return list(results)


def _raise_error(convention: Convention, status: Any) -> None:
    raise convention.error(int(status))


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, opaque: Opaque) -> Any:
    results = _call.bind(*primals, opaque=opaque)
    moving = tuple(i for i, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero))
    inexact = [i for i, result in enumerate(results) if result.dtype.kind in "fc"]
    count = len(primals)

    def push_forward(*arrays: Any) -> list[Any]:
        function = _restricted(opaque, arrays[:count], moving, inexact)
        return list(calculus.jvp(function, [arrays[i] for i in moving], arrays[count:], False)[1])

    def pull_back(*arrays: Any) -> list[Any]:
        function = _restricted(opaque, arrays[:count], moving, inexact)
        return _jax_vjp(function, [arrays[i] for i in moving], arrays[count:])

    linear = opaque.derived(("jvp", moving), push_forward)
    # Transposing the forward derivative would do too, but would pass over custom reverse rules.
    linear.derived(("transpose", *range(count, count + len(moving))), pull_back)
    changes = dict(zip(inexact, _call.bind(*primals, *(tangents[i] for i in moving), opaque=linear)))
    zeros = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    return results, [changes.get(i, zero) for i, zero in enumerate(zeros)]


def _restricted(opaque: Opaque, arrays: Sequence[Any], inputs: Sequence[int], outputs: Sequence[int]) -> Any:
    def function(*chosen: Any) -> list[Any]:
        replaced = dict(zip(inputs, chosen))
        results = opaque(*(replaced.get(i, array) for i, array in enumerate(arrays)))
        return [results[i] for i in outputs]

    return function


def _jax_vjp(function: Any, primals: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
    pullback = calculus.vjp(function, primals, False)[1]
    return [np.conj(change) for change in pullback([np.conj(cotangent) for cotangent in cotangents])]


def _transpose(cotangents: Sequence[Any], *arrays: Any, opaque: Opaque) -> list[Any]:
    linear = {i: array.aval for i, array in enumerate(arrays) if ad.is_undefined_primal(array)}
    known = [array for i, array in enumerate(arrays) if i not in linear]
    count, outputs = len(arrays), range(len(cotangents))

    def pull_back_at_zero(*given: Any) -> list[Any]:
        remaining = iter(given)
        zeros = {i: wrap(ops.constant(0, aval.dtype, aval.shape)) for i, aval in linear.items()}
        point = [zeros[i] if i in zeros else next(remaining) for i in range(count)]
        return _jax_vjp(_restricted(opaque, point, list(linear), outputs), list(zeros.values()), list(remaining))

    transposed = opaque.derived(("transpose", *linear), pull_back_at_zero)
    changes = dict(zip(linear, _call.bind(*known, *map(ad.instantiate_zeros, cotangents), opaque=transposed)))
    return [changes.get(i) for i in range(count)]


def _batch(arrays: Sequence[Any], axes: Sequence[Any], *, opaque: Opaque) -> Any:
    batched = opaque.derived(("vmap", *axes), functools.partial(our_batching.vmap, opaque, tuple(axes), 0))
    results = _call.bind(*arrays, opaque=batched)
    return results, [0] * len(results)


_call.def_abstract_eval(_result_types)
_call.def_impl(_run_eagerly)
mlir.register_lowering(_call, _lower)
for _platform in ("cpu", "cuda", "rocm", "tpu"):
    mlir.register_lowering(_call, functools.partial(_lower, platform=_platform), _platform)
ad.primitive_jvps[_call] = _jvp
ad.primitive_transposes[_call] = _transpose
batching.primitive_batchers[_call] = _batch


class CallInsideJax:
    """A call of `function` with arguments of one signature, some of which are JAX's tracers."""

    def __init__(
        self, function: Callable[..., Any], arguments: calls.Arguments, options: Options, reach: Reach
    ) -> None:
        node, specs, is_x64 = arguments.node, arguments.specs, jax.enable_x64.value
        self._outcomes: list[calls.Outcome] = []

        def flat(*arrays: Any) -> list[Any]:
            parameters = [wrap(array.read(), spec.kind) for spec, array in zip(specs, arrays)]
            outputs, outcome = calls.run(function, node, parameters)
            if outcome.mutated:
                raise TraceError("inside JAX's transformations, arguments cannot be written to: copy them first")
            self._outcomes[:] = [outcome]
            with jax.enable_x64(is_x64):  # the boundary takes the caller's dtypes
                return [wrap(ops.convert(value, jax.dtypes.canonicalize_dtype(value.dtype))) for value in outputs]

        if jax.sharding.get_abstract_mesh().manual_axes:  # the caller runs on each device by itself
            options = dataclasses.replace(options, device=local_device(options.device))
        self._sharding = devices.whole(options.device) if isinstance(options.device, NamedSharding) else None
        self._opaque = Opaque(flat, reach, options)

    def __call__(self, arguments: calls.Arguments) -> Any:
        leaves = [leaf.data if isinstance(leaf, ConcreteArray) else leaf for leaf in arguments.leaves]
        arrays = list(map(jax.numpy.asarray, leaves))
        if self._sharding is not None:  # JAX learns of the mesh from an argument
            smallest = min(range(len(arrays)), key=lambda number: arrays[number].size)
            arrays[smallest] = jax.lax.with_sharding_constraint(arrays[smallest], self._sharding)
        outputs = _call.bind(*arrays, opaque=self._opaque)
        return self._outcomes[0].rebuild(arguments, list(outputs))
