"""Calling code that we did not trace: JAX functions and StableHLO text."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tracer.errors import TraceError
from tracer.ir import editing, merging, tensors
from tracer.ir.verify import verify
from tracer.tracing import operands, ops, trees
from tracer.tracing.array import is_traced, wrap
from tracer.tracing.frames import Value, current_frame
from tracer.tracing.functions import Function, symbol_name


def lower_jax(function: Callable[..., Any], name: str, inputs: Sequence[Any], always_inline: bool = False) -> Function:
    """Add to the module what JAX makes of a function from flat arrays, typed like `inputs`, to flat arrays."""
    program = current_frame().program
    types = [jax.ShapeDtypeStruct(item.shape, item.dtype) for item in inputs]
    with jax.enable_x64(True), jax.default_device(program.device), jax.default_matmul_precision("highest"):
        traced = jax.jit(lambda *arrays: function(*arrays), keep_unused=True).trace(*types)
        # By default JAX turns large constants into arguments that only it knows how to fill.
        lowered = traced.lower(_private_parameters=mlir.LoweringParameters(hoist_constants_as_args=False)).compiler_ir()
    if any("python" in target for target in editing.custom_call_targets(lowered)):
        raise TraceError(f"{name} calls back into Python, which a StableHLO module cannot do")
    defined = editing.functions(program.module)
    ours = {merging.base_name(symbol) for symbol, op in defined.items() if editing.ALWAYS_INLINE not in op.attributes}

    def without_jax_numbering(symbol: str) -> str:
        return symbol if symbol in ours else re.sub(r"_\d+$", "", symbol)

    for symbol, op in editing.functions(lowered).items():
        if always_inline if symbol == "main" else without_jax_numbering(symbol) not in ours:
            op.attributes[editing.ALWAYS_INLINE] = ir.BoolAttr.get(True, lowered.context)
    return Function(merging.merge(lowered, program.module, program.symbols, symbol_name(name), without_jax_numbering))


def call_jax(function: Callable[..., Any], name: str, args: Any, kwargs: Any, key: Hashable = None) -> Any:
    """Call a JAX function as an outlined one. What is not traced among its arguments stays a plain value for it.

    Calls with equal arguments' types and plain values share a function if their `key` is the same, and not None.
    """
    program = current_frame().program
    leaves, node = trees.flatten((args, kwargs))
    plain = [None if is_traced(leaf) else np.array(leaf) if hasattr(leaf, "shape") else leaf for leaf in leaves]
    values = [leaf.read() for leaf in leaves if is_traced(leaf)]
    result_trees = []

    def flat(*arrays: Any) -> list[Any]:
        remaining = iter(arrays)
        args, kwargs = trees.unflatten(node, [next(remaining) if item is None else item for item in plain])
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


def call_module(text: str | bytes, args: Sequence[Any]) -> list[Value]:
    """Call the entry point of a module, as its signature is written."""
    program = current_frame().program
    if text not in program.cache:
        module = editing.parse(text, program.context)
        verify(module)
        name = editing.name_of(editing.entry_point(module))
        program.cache[text] = merging.merge(
            module, program.module, program.symbols, "hlo_call" if name == "main" else name
        )
    function = Function(program.cache[text])
    wanted = [(tensors.shape_of(item), tensors.dtype_of(item)) for item in editing.signature(function.op).inputs]
    return function([operands.value_of(item, dtype) for item, (_, dtype) in zip(matching(args, wanted), wanted)])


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
