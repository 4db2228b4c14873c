"""NumPy's dtypes, shapes and arrays as MLIR's types and constants, and back."""

import re
from typing import Any, TypeAlias

import numpy as np
from jax.extend.mlir import ir

from tracer.errors import ModuleError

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
        raise TypeError(f"arrays of dtype {dtype} cannot be compiled: use booleans, integers, floats or complex numbers")
    return ir.Type.parse(f"tensor<{''.join(f'{size}x' for size in shape)}{ELEMENT_TYPES[dtype]}>")


def shape_of(tensor: ir.Type) -> Shape:
    return tuple(tensor.shape)


def dtype_of(tensor: ir.Type) -> DType:
    if not isinstance(tensor, ir.RankedTensorType) or str(tensor.element_type) not in _DTYPES:
        raise ModuleError(f"{tensor} has no NumPy equivalent")
    return _DTYPES[str(tensor.element_type)]


def integers(values: Any) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get(list(values))


def write_constant(array: NDArray, shape: Shape) -> ir.Attribute:
    """The attribute that holds `array`, which has the given shape or is one element to repeat."""
    element_type = tensor_type((), array.dtype).element_type
    return ir.DenseElementsAttr.get(np.ascontiguousarray(array), type=element_type, shape=shape)


def read_constant(attribute: ir.Attribute) -> NDArray:
    """The elements of a constant: one element if they are all alike, or else the whole array."""
    dtype = dtype_of(attribute.type)
    if dtype.kind == "c":
        elements = _parse_complex(str(attribute), dtype)
    elif attribute.is_splat:
        elements = np.array(attribute.get_splat_value().value).astype(dtype)
    else:
        elements = np.array(attribute, dtype)
    return elements.reshape(() if attribute.is_splat else shape_of(attribute.type))


def _parse_complex(text: str, dtype: DType) -> NDArray:
    # The bindings cannot read complex elements, but the assembly text is exact.
    body = text[len("dense<") : text.index(">")]
    if body.startswith('"0x'):
        return np.frombuffer(bytes.fromhex(body[3:-1]), dtype)
    part = np.finfo(dtype).dtype
    numbers = [
        np.array(int(word, 16), f"u{part.itemsize}").view(part) if word.startswith("0x") else part.type(word)
        for word in re.findall(r"[^\[\](),\s]+", body)
    ]
    return np.array(numbers, part).view(dtype)
