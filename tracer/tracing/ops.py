"""One function per StableHLO op that the tracer emits. They know nothing of NumPy's rules."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tracer.ir import editing
from tracer.ir.elementwise import ELEMENTWISE_OPS
from tracer.ir.tensors import DType, Shape
from tracer.tracing.frames import Value, current_frame

BOOL = np.dtype(bool)
INDEX = np.dtype(np.int64)


def emit(name: str, operands: Sequence[Value], shape: Shape, dtype: DType, **attributes: str) -> Value:
    """Emit an op with one result. Attributes are given as assembly text."""
    frame = current_frame()
    parsed = {key: frame.program.attribute(text) for key, text in attributes.items()} if attributes else None
    return Value(frame.create(name, operands, ((shape, dtype),), parsed).result, shape, dtype)


def types_of(values: Iterable[Value]) -> list[tuple[Shape, DType]]:
    return [(value.shape, value.dtype) for value in values]


def end_region(values: Sequence[Value]) -> None:
    current_frame().create("stablehlo.return", values, ())


def _integers(values: Iterable[int]) -> str:
    text = ", ".join(map(str, values))
    return f"array<i64: {text}>" if text else "array<i64>"


def _fields(name: str, **fields: Sequence[int] | int) -> str:
    shown = (f"{key} = {item if isinstance(item, int) else list(item)}" for key, item in fields.items())
    return f"#stablehlo.{name}<{', '.join(shown)}>"


def constant(contents: Any, dtype: DType | None = None, shape: Shape | None = None) -> Value:
    """A constant; given a shape, `contents` is one element to repeat."""
    array = np.asarray(contents, dtype)
    return current_frame().constant(array, array.shape if shape is None else shape)


def elementwise(name: str, operands: Sequence[Value], dtype: DType | None = None, **attributes: str) -> Value:
    last = operands[-1]
    if attributes or dtype is not None:
        result = emit(name, operands, last.shape, last.dtype if dtype is None else dtype, **attributes)
    else:
        result = current_frame().create_like_last(name, operands)
    if not last.shape:
        result.origin = ("op", name, operands, attributes)
    return result


def compare(direction: str, left: Value, right: Value) -> Value:
    text = f"#stablehlo<comparison_direction {direction}>"
    return elementwise("stablehlo.compare", (left, right), BOOL, comparison_direction=text)


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    return elementwise("stablehlo.select", (condition, if_true, if_false))


def part(value: Value, which: str) -> Value:
    """The "real" or "imag" part of a complex value."""
    return elementwise(f"stablehlo.{which}", (value,), np.finfo(value.dtype).dtype)


def make_complex(real: Value, imag: Value) -> Value:
    return elementwise("stablehlo.complex", (real, imag), np.result_type(real.dtype, np.complex64))


def convert(value: Value, dtype: DType) -> Value:
    if value.dtype == dtype:
        return value
    if dtype.kind == "b":
        return compare("NE", value, constant(0, value.dtype, value.shape))
    if value.dtype.kind == "c" and dtype.kind != "c":
        return convert(part(value, "real"), dtype)
    if value.dtype.kind == "b" and dtype.kind in "fc":
        # XLA turns a product with a converted boolean into a selection, so False times NaN would be 0.
        return select(value, constant(1, dtype, value.shape), constant(0, dtype, value.shape))
    if value.dtype.kind == "f" and (dtype.kind == "u" or dtype in (np.int8, np.int16)):
        wrapped = convert(convert(value, INDEX), dtype)  # as in NumPy, where XLA would saturate
        if dtype != np.uint64:
            return wrapped
        is_negative = compare("LT", value, constant(0, value.dtype, value.shape))
        return select(is_negative, wrapped, elementwise("stablehlo.convert", (value,), dtype))
    return elementwise("stablehlo.convert", (value,), dtype)


def reshape(value: Value, shape: Shape) -> Value:
    return value if value.shape == shape else emit("stablehlo.reshape", (value,), shape, value.dtype)


def transpose(value: Value, axes: Sequence[int]) -> Value:
    if list(axes) == sorted(axes):
        return value
    shape = tuple(value.shape[axis] for axis in axes)
    return emit("stablehlo.transpose", (value,), shape, value.dtype, permutation=_integers(axes))


def reversed_axes(value: Value) -> Value:
    return transpose(value, range(len(value.shape))[::-1])


def reverse(value: Value, axes: Sequence[int]) -> Value:
    return emit("stablehlo.reverse", (value,), value.shape, value.dtype, dimensions=_integers(axes)) if axes else value


def broadcast(value: Value, shape: Shape, axes: Sequence[int] | None = None) -> Value:
    """Broadcast to `shape`. The value's axes become `axes`, by default the last ones."""
    if value.shape == shape:
        return value
    axes = range(len(shape) - len(value.shape), len(shape)) if axes is None else axes
    return emit("stablehlo.broadcast_in_dim", (value,), shape, value.dtype, broadcast_dimensions=_integers(axes))


def iota(shape: Shape, axis: int, dtype: DType = INDEX) -> Value:
    return emit("stablehlo.iota", (), shape, dtype, iota_dimension=f"{axis} : i64")


def concatenate(values: Sequence[Value], axis: int) -> Value:
    first = values[0]
    if len(values) == 1:
        return first
    shape = (*first.shape[:axis], sum(value.shape[axis] for value in values), *first.shape[axis + 1 :])
    return emit("stablehlo.concatenate", values, shape, first.dtype, dimension=f"{axis} : i64")


def static_slice(value: Value, starts: Sequence[int], shape: Shape, steps: Sequence[int]) -> Value:
    if shape == value.shape:
        return value
    return emit("stablehlo.slice", (value,), shape, value.dtype, **_slice_bounds(tuple(starts), shape, tuple(steps)))


@functools.lru_cache(4096)
def _slice_bounds(starts: Shape, shape: Shape, steps: Shape) -> dict[str, str]:
    limits = (start + (size - 1) * step + 1 if size else start for start, size, step in zip(starts, shape, steps))
    return {"start_indices": _integers(starts), "limit_indices": _integers(limits), "strides": _integers(steps)}


def dynamic_slice(value: Value, starts: Sequence[Value], shape: Shape) -> Value:
    return emit("stablehlo.dynamic_slice", (value, *starts), shape, value.dtype, slice_sizes=_integers(shape))


def update_slice(value: Value, update: Value, starts: Sequence[Value]) -> Value:
    if update.shape == value.shape:
        return update
    source = editing.definition(value.ir) if any(start.origin[0] != "constant" for start in starts) else None
    if source and source.name in ELEMENTWISE_OPS:
        # XLA would fuse that op into the update, and the loop would not be vectorised.
        corner, axes = concatenate([reshape(start, (1,)) for start in starts], 0), range(len(starts))
        numbers = _fields("scatter", update_window_dims=axes, scatter_dims_to_operand_dims=axes, index_vector_dim=0)
        attributes = {"scatter_dimension_numbers": numbers, "unique_indices": "true"}
        return _emit_combining("stablehlo.scatter", (value, corner, update), value.shape, None, **attributes)
    return emit("stablehlo.dynamic_update_slice", (value, update, *starts), value.shape, value.dtype)


def pad(value: Value, filler: Value, low: Sequence[int], high: Sequence[int], between: Sequence[int]) -> Value:
    shape = tuple(a + size + max(size - 1, 0) * gap + b for size, a, b, gap in zip(value.shape, low, high, between))
    widths = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": between}
    return emit("stablehlo.pad", (value, filler), shape, value.dtype, **{k: _integers(v) for k, v in widths.items()})


def dot(
    left: Value,
    right: Value,
    contracted: tuple[Sequence[int], Sequence[int]],
    batch: tuple[Sequence[int], Sequence[int]] = ((), ()),
) -> Value:
    """The result's axes are the batch axes, then the left's other axes, then the right's."""
    shape = [left.shape[axis] for axis in batch[0]]
    for value, *used in zip((left, right), contracted, batch):
        shape += [size for axis, size in enumerate(value.shape) if axis not in (*used[0], *used[1])]
    numbers = _fields(
        "dot",
        lhs_batching_dimensions=batch[0],
        rhs_batching_dimensions=batch[1],
        lhs_contracting_dimensions=contracted[0],
        rhs_contracting_dimensions=contracted[1],
    )
    attributes = {"dot_dimension_numbers": numbers}
    if left.dtype in (np.float32, np.complex64):  # or a GPU would round the operands to 10 bits
        attributes["precision_config"] = "[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"
    return emit("stablehlo.dot_general", (left, right), tuple(shape), left.dtype, **attributes)


def _emit_combining(
    name: str, operands: Sequence[Value], shape: Shape, combine: str | None, **attributes: str
) -> Value:
    """Emit an op whose region joins two elements with `combine`, or keeps the second."""
    frame, dtype = current_frame(), operands[0].dtype
    parsed = {key: frame.program.attribute(text) for key, text in attributes.items()}
    op = frame.create(name, operands, [(shape, dtype)], parsed, regions=1)
    with frame.region(op.regions[0], [((), dtype)] * 2) as pair:
        end_region([elementwise(combine, pair) if combine else pair[1]])
    return Value(op.result, shape, dtype)


def reduce(value: Value, combine: str, identity: Any, axes: Sequence[int]) -> Value:
    shape = tuple(size for axis, size in enumerate(value.shape) if axis not in axes)
    operands = (value, constant(identity, value.dtype))
    return _emit_combining("stablehlo.reduce", operands, shape, combine, dimensions=_integers(axes))


def gather(value: Value, index: Value, axis: int = 0) -> Value:
    """`np.take(value, index, axis, mode="clip")`."""
    rank = len(index.shape)
    shape = (*value.shape[:axis], *index.shape, *value.shape[axis + 1 :])
    if not math.prod(shape) or not value.shape[axis]:
        return constant(0, value.dtype, shape)
    numbers = _fields(
        "gather",
        offset_dims=[*range(axis), *range(axis + rank, len(shape))],
        collapsed_slice_dims=[axis],
        start_index_map=[axis],
        index_vector_dim=rank,
    )
    sizes = _integers((*value.shape[:axis], 1, *value.shape[axis + 1 :]))
    return emit("stablehlo.gather", (value, index), shape, value.dtype, dimension_numbers=numbers, slice_sizes=sizes)


def scatter(value: Value, index: Value, update: Value, axis: int = 0, combine: str | None = None) -> Value:
    """The reverse of `gather`. Indices out of range are skipped, and without `combine` the rest must differ."""
    if not math.prod(update.shape) or not value.shape[axis]:
        return value
    rank = len(index.shape)
    numbers = _fields(
        "scatter",
        update_window_dims=[*range(axis), *range(axis + rank, len(update.shape))],
        inserted_window_dims=[axis],
        scatter_dims_to_operand_dims=[axis],
        index_vector_dim=rank,
    )
    operands = (value, index, update)
    unique = "false" if combine else "true"
    return _emit_combining(
        "stablehlo.scatter", operands, value.shape, combine, scatter_dimension_numbers=numbers, unique_indices=unique
    )
