"""Calling code that we did not trace: JAX functions and StableHLO text."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tracer.errors import TraceError
from tracer.ir import editing, merging, reading, tensors
from tracer.ir.convention import argument_types, convention_of
from tracer.tracing import checks, operands, ops, trees
from tracer.tracing.array import is_traced, wrap
from tracer.tracing.frames import Value, current_frame, outside_any_trace
from tracer.tracing.functions import BY_PRODUCT, PLAIN, Function, Traits, symbol_name
from tracer.tracing.jax_settings import jax_settings

# While JAX holds it, a call of one of our functions is a custom call with this before the name.
_OWN_CALL = "tracer.function."
# By default JAX turns large constants into arguments that only it knows how to fill, and uses ops and libraries that
# only its own release has.
_PORTABLE = mlir.LoweringParameters(hoist_constants_as_args=False, for_export=True)


def lower_jax(function: Callable[..., Any], name: str, inputs: Sequence[Any], traits: Traits = PLAIN) -> Function:
    """Add to the module what JAX makes of a function from flat arrays, typed like `inputs`, to flat arrays."""
    program = current_frame().program
    types = [jax.ShapeDtypeStruct(item.shape, item.dtype) for item in inputs]
    is_named = isinstance(program.device, str)  # a platform that JAX lowers for, which this machine need not have
    with (
        jax_settings(),
        jax.default_device(None if is_named else program.device),
        jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())),  # the caller's may have explicit axes
    ):
        traced = jax.jit(lambda *arrays: function(*arrays), keep_unused=True).trace(*types)
        platforms = (program.device,) if is_named else None
        lowered = traced.lower(lowering_platforms=platforms, _private_parameters=_PORTABLE).compiler_ir()
    _forget_lowering(traced.jaxpr)
    if not program.locations:  # or equal programs that are called from other lines would not share an executable
        editing.run_builtin_pass(lowered, "strip-debuginfo")
    if editing.calls_python(lowered):
        raise TraceError(f"{name} calls back into Python, which a StableHLO module cannot do")
    program.ops_left -= editing.op_counts(lowered).total()  # the call that follows raises if none are left
    originals = {name_for_jax(symbol): op for symbol, op in editing.functions(program.module).items()}
    names = {}
    for symbol, op in editing.functions(lowered).items():
        stem = re.sub(r"_\d+$", "", symbol)  # JAX numbers namesakes
        original = originals.get(stem)
        names[symbol] = stem if original is None else merging.base_name(editing.name_of(original))
        with lowered.context:
            if original is not None:
                for key in set(editing.TRAITS) & set(original.attributes):
                    op.attributes[key] = ir.StringAttr.get(original.attributes[key].value)
            elif symbol != "main" or traits.is_by_product:
                BY_PRODUCT.mark(op, program)
    earlier = len(program.module.body.operations)
    entry = merging.merge(lowered, program.module, program.symbols, symbol_name(name), names.__getitem__)
    for added in list(program.module.body.operations)[earlier:]:
        _restore_own_calls(added.operation)
    return Function(entry)


def _forget_lowering(jaxpr: Any) -> None:
    """With `keep_unused`, a cache of JAX's holds its own weak key, and so keeps the module and its context."""
    if jax.__version_info__ < (0, 13):  # the cache is private, so later releases may not have it
        from jax._src.interpreters import pxla

        pxla._dce_jaxpr.evict_weakref(jaxpr)


def call_unchanged(function: ir.Operation, *arrays: Any) -> list[Any]:
    """Inside `lower_jax`, call a function of our module. JAX can neither differentiate nor batch that call."""
    results = editing.signature(function).results
    types = [jax.ShapeDtypeStruct(tensors.shape_of(result), tensors.dtype_of(result)) for result in results]
    return list(jax.ffi.ffi_call(_OWN_CALL + editing.name_of(function), types)(*arrays))


def _restore_own_calls(function: ir.Operation) -> None:
    for op in editing.walk(function):
        if op.name == "stablehlo.custom_call" and (target := op.attributes["call_target_name"].value).startswith(
            _OWN_CALL
        ):
            attributes = {"callee": ir.FlatSymbolRefAttr.get(target.removeprefix(_OWN_CALL))}
            types = [result.type for result in op.results]
            call = ir.Operation.create("func.call", types, list(op.operands), attributes, ip=ir.InsertionPoint(op))
            editing.replace(op, call.results)


def name_for_jax(symbol: str) -> str:
    """A name that comes through JAX's lowering, and tells which of our functions was replayed."""
    return f"{symbol.replace('.', '_n')}_replayed"


def call_jax(function: Callable[..., Any], name: str, args: Any, kwargs: Any, key: Hashable = None) -> Any:
    """Call a JAX function as an outlined one. What is not traced among its arguments stays a plain value for it.

    Calls with equal arguments' types and plain values share a function if their `key` is the same, and not None.
    """
    program = current_frame().program
    leaves, node = trees.flatten((args, kwargs))
    plain = [None if is_traced(leaf) else np.array(leaf) if hasattr(leaf, "shape") else leaf for leaf in leaves]
    values = [leaf.read() for leaf in leaves if is_traced(leaf)]
    result_trees = []
    if key is None and program.sketch is not None:
        program.sketch.has_hidden_rules = True

    def flat(*arrays: Any) -> list[Any]:
        remaining = iter(arrays)
        args, kwargs = trees.unflatten(node, [next(remaining) if item is None else item for item in plain])
        with outside_any_trace():  # JAX is the caller now, as a compiled function in there has to see
            outputs, tree = jax.tree.flatten(function(*args, **kwargs))
        result_trees.append(tree)
        return outputs

    fingerprints = (None if item is None else (np.shape(item), repr(type(item)), _bytes(item)) for item in plain)
    signature = (key or object(), node, *ops.types_of(values), *fingerprints)
    if signature not in program.cache:
        lowered = lower_jax(flat, name, values)
        program.replay_rules[lowered.name] = lambda replayer: flat
        program.cache[signature] = lowered, result_trees[0]
    lowered, result_tree = program.cache[signature]
    return result_tree.unflatten(map(wrap, lowered(values)))


def _bytes(item: Any) -> tuple[Any, bytes]:
    array = np.asarray(item)
    return array.dtype, array.tobytes()


def call_module(source: str | bytes, args: Sequence[Any], is_own: bool = False) -> list[Value]:
    """Call the entry point of a module, by the convention that it records. A source that `is_own` is undamaged."""
    program = current_frame().program
    if source not in program.cache:
        module = reading.read(source if is_own else reading.made_safe(source), program.context)
        reading.check_runnable(module)
        entry = editing.entry_point(module)
        name = re.sub("^main$", "hlo_call", editing.name_of(entry))
        merged = merging.merge(module, program.module, program.symbols, name)
        program.cache[source] = Function(merged), convention_of(entry), argument_types(entry)
    function, convention, wanted = program.cache[source]
    values = [operands.value_of(item, dtype) for item, (_, dtype) in zip(matching(args, wanted), wanted)]
    results = function(_reversing(values, convention.transposed_arguments))
    if convention.errors:
        status = results.pop()
        for number, error in enumerate(convention.errors, 1):
            checks.require_as_worded(ops.compare("NE", status, ops.constant(number, status.dtype)), tuple(error))
    return _reversing(results, convention.transposed_results)


def _reversing(values: Sequence[Value], numbers: Sequence[int]) -> list[Value]:
    return [ops.reversed_axes(value) if i in numbers else value for i, value in enumerate(values)]


def matching(args: Sequence[Any], wanted: Sequence[tuple[tensors.Shape, tensors.DType]]) -> list[Any]:
    """The arguments as operands, once it is checked that they convert to the wanted types without loss."""
    if len(args) != len(wanted):
        raise TypeError(f"the module takes {len(wanted)} arguments, not {len(args)}")
    items = [operands.operand(arg) for arg in args]
    for number, (item, (shape, dtype)) in enumerate(zip(items, wanted)):
        if operands.shape_of(item) != shape or operands.promoted(item, np.empty(0, dtype)) != dtype:
            found = f"{operands.dtype_of(item)}{list(operands.shape_of(item))}"
            raise TypeError(f"argument {number} of the module is {dtype}{list(shape)}, not {found}")
    return items
