"""Reading a module from elsewhere, which may be damaged."""

import math
import re

import numpy as np
from jax.extend.mlir import ir

from tracer.errors import ModuleError
from tracer.ir import editing, parsing, tensors, trial
from tracer.ir.call_graph import FRONTEND
from tracer.ir.convention import convention_of
from tracer.ir.verify import verify

_HOST_TRANSFERS = {"stablehlo.infeed", "stablehlo.recv", "stablehlo.send"}
_MOST_ELEMENTS = 1 << 56  # XLA aborts when a count of bits overflows
_DEEPEST_NESTING = 100
_HIGH_BYTE = re.compile(r"\\[89a-f]", re.IGNORECASE)  # in a string, which then may not be UTF-8
_DEPTH_CHANGES = np.array([(byte in b"([{<") - (byte in b")]}>") for byte in range(256)], np.int8)


def made_safe(source: str | bytes) -> str | bytes:
    """The same module, in a form that cannot crash `read`."""
    if not isinstance(source, str | bytes):
        raise TypeError(f"a module is read from a str or bytes, not from a {type(source).__name__}")
    if isinstance(source, bytes) and source.startswith(parsing.BYTECODE):
        return trial.rewritten(source)
    try:
        data = source.encode() if isinstance(source, str) else source
        text = data.decode("utf-8-sig")
    except UnicodeError as error:
        raise ModuleError(f"not valid StableHLO: it is neither bytecode nor UTF-8 text ({error})") from None
    changes = _DEPTH_CHANGES[np.frombuffer(data.replace(b"->", b""), np.uint8)]
    is_deep = changes[changes != 0].cumsum().max(initial=0) > _DEEPEST_NESTING
    return trial.rewritten(text) if is_deep or _HIGH_BYTE.search(text) else text


def read(source: str | bytes, context: ir.Context) -> ir.Module:
    """A verified module with one entry point, from a source that is our own or was `made_safe`."""
    module = parsing.read(source, context)
    verify(module)
    for name, function in editing.functions(module).items():
        for key in (editing.INLINE_HINT, editing.PIPELINE):
            if key in function.attributes and not isinstance(function.attributes[key], ir.StringAttr):
                raise ModuleError(f"the attribute {key} of @{name} must be a string")
        for op in editing.walk(function):
            _check_op(op)
    _check_convention(editing.entry_point(module))
    return module


def check_runnable(module: ir.Module) -> None:
    """Some valid modules can be transformed, but would hang or crash XLA."""
    signature, ops = editing.signature(editing.entry_point(module)), editing.walk(module.operation)
    for item in (*signature.inputs, *signature.results):
        tensors.dtype_of(item)  # raises unless it is an array's type
    if waiting := {op.name for op in ops} & _HOST_TRANSFERS:
        raise ModuleError(f"the module has {min(waiting)}, and nothing here is at its other end")
    if not all(tensors.is_dense(op) for op in ops if op.name == "stablehlo.constant"):
        raise ModuleError("XLA only takes constants written as `dense<...>`, and not `dense_resource` or elided ones")
    for item in {result.type for op in ops for result in op.results}:
        if isinstance(item, ir.RankedTensorType) and item.has_static_shape and math.prod(item.shape) > _MOST_ELEMENTS:
            raise ModuleError(f"{item} is too large for XLA")


def _check_op(op: ir.Operation) -> None:
    """What MLIR's verifier lets by."""
    name, attributes = op.name, op.attributes
    if name == "func.constant":
        raise ModuleError("XLA cannot take a function as a value: use func.call in place of func.constant")
    if name == "func.call" and FRONTEND in attributes and not isinstance(attributes[FRONTEND], ir.DictAttr):
        raise ModuleError(f"the attribute {FRONTEND} must be a dictionary")


def _check_convention(entry: ir.Operation) -> None:
    signature = editing.signature(entry)
    try:
        arguments, results, errors = convention_of(entry)
        is_valid = (
            all(type(number) is int for number in (*arguments, *results))
            and set(arguments) <= set(range(len(signature.inputs)))
            and set(results) <= set(range(len(signature.results) - bool(errors)))
            and all(type(kind) is type(message) is str for kind, message in errors)
            and (not errors or [str(item) for item in signature.results][-1:] == ["tensor<i32>"])
        )
    except (AttributeError, TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ModuleError(
            "tracer.transposed_arguments, tracer.transposed_results or tracer.errors does not fit the entry point"
        )
