"""NumPy's dtypes, shapes and arrays as MLIR's types and constants, and back."""

import re
from types import SimpleNamespace
from typing import Any, TypeAlias

import jax
import numpy as np
from jax.extend.mlir import ir

from tracer.errors import ModuleError, TraceError

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
NDArray: TypeAlias = np.ndarray[Any, Any]

ELEMENT_TYPES: dict[DType, str] = {
    np.dtype(bool): "i1",
    **{np.dtype(f"int{bits}"): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{np.dtype(f"uint{bits}"): f"ui{bits}" for bits in (8, 16, 32, 64)},
    **{np.dtype(f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    **{np.dtype(f"complex{2 * bits}"): f"complex<f{bits}>" for bits in (32, 64)},
}
_DTYPES = {text: dtype for dtype, text in ELEMENT_TYPES.items()}


def tensor_type(shape: Shape, dtype: DType) -> ir.Type:
    if dtype not in ELEMENT_TYPES:
        raise TraceError(
            f"arrays of dtype {dtype} cannot be compiled: use booleans, integers, floats or complex numbers"
        )
    return ir.Type.parse(f"tensor<{''.join(f'{size}x' for size in shape)}{ELEMENT_TYPES[dtype]}>")


def shape_of(tensor: ir.Type) -> Shape:
    return tuple(tensor.shape)


def has_dtype(tensor: ir.Type) -> bool:
    """Whether the type is one of a NumPy array."""
    return isinstance(tensor, ir.RankedTensorType) and tensor.has_static_shape and str(tensor.element_type) in _DTYPES


def dtype_of(tensor: ir.Type) -> DType:
    if not has_dtype(tensor):
        if isinstance(tensor, ir.RankedTensorType) and tensor.has_static_shape and str(tensor.element_type) == "bf16":
            return np.dtype(jax.dtypes.bfloat16)  # good for running a module, though not for tracing
        raise ModuleError(f"{tensor} is not a tensor with a fixed shape and one of NumPy's dtypes")
    return _DTYPES[str(tensor.element_type)]


def integers(values: Any) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get(list(values))


def write_constant(array: NDArray, shape: Shape) -> ir.Attribute:
    """The attribute that holds `array`, which has the given shape or is one element to repeat."""
    element_type = tensor_type((), array.dtype).element_type
    return ir.DenseElementsAttr.get(np.ascontiguousarray(array), type=element_type, shape=shape)


def is_dense(constant: ir.Operation) -> bool:
    """Whether its elements are written out in the op, and not kept in a resource or elided."""
    if isinstance(constant.result.type.element_type, ir.ComplexType):
        return "dense<" in _text_of(constant)
    return isinstance(constant.attributes["value"], ir.DenseElementsAttr)


def is_readable(constant: ir.Operation) -> bool:
    return has_dtype(constant.result.type) and is_dense(constant)


def read_constant(constant: ir.Operation) -> NDArray:
    """The elements of a `stablehlo.constant`: one element if they are all alike, or else the whole array."""
    shape, dtype = shape_of(constant.result.type), dtype_of(constant.result.type)
    if dtype.kind == "c":
        elements = _read_complex(constant, dtype)
    elif (attribute := constant.attributes["value"]).is_splat:
        elements = np.array(attribute.get_splat_value().value).astype(dtype)
    else:
        elements = np.array(attribute, dtype)
    return elements.reshape(() if elements.size == 1 else shape)


def _text_of(constant: ir.Operation) -> str:
    # The bindings cannot read a complex attribute, but its text is exact. Printing a detached copy is the quick way.
    return str(constant.clone(False).get_asm(assume_verified=True))


def _read_complex(constant: ir.Operation, dtype: DType) -> NDArray:
    body = re.split(r"dense<|>", _text_of(constant))[1]
    if body.startswith('"0x'):
        return np.frombuffer(bytes.fromhex(body[3:-1]), dtype)
    part = np.finfo(dtype).dtype
    numbers = [
        np.array(int(word, 16), f"u{part.itemsize}").view(part) if word.startswith("0x") else part.type(word)
        for word in re.findall(r"[^\[\](),\s]+", body)
    ]
    return np.array(numbers, part).view(dtype)


def marked_writable(array: NDArray) -> NDArray:
    """The same memory, which NumPy would not let be marked so."""
    interface = {**array.__array_interface__, "data": (array.__array_interface__["data"][0], False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
