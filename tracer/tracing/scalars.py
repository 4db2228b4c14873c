"""What the origins of scalars tell: their linear forms, their ranges, and how to compute many at once."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tracer.tracing import ops
from tracer.tracing.frames import Value

# A chain of values can be as deep as it is long, and looking all the way down would be quadratic.
_DEEPEST = 12
_SMALLEST_BATCH = 3
# XLA compiles a concatenation in worse than quadratic time, so a long one is made in parts that it must keep apart.
_LONGEST_JOINED, _PART = 256, 64


class Linear(NamedTuple):
    """`scale * base + offset`. Two forms with equal `key`s have equal bases."""

    base: Value
    key: Hashable
    scale: Any = 1
    offset: Any = 0


def linear_form(value: Value, depth: int = _DEEPEST) -> Linear:
    match value.origin if depth else None:
        case ("element", array, position):
            return Linear(value, (array, position))
        case ("op", "stablehlo.negate", (operand,), _):
            return _scaled(linear_form(operand, depth - 1), -1)
        case ("op", name, (left, right), _) if "constant" in (left.origin[0], right.origin[0]):
            reflected = right.origin[0] != "constant"
            number = (left if reflected else right).origin[1]
            form = linear_form(right if reflected else left, depth - 1)
            if name == "stablehlo.multiply":
                return _scaled(form, number)
            if name == "stablehlo.divide" and not reflected and number and value.dtype.kind == "f":
                return _scaled(form, 1 / number)
            if name == "stablehlo.add":
                return form._replace(offset=form.offset + number)
            if name == "stablehlo.subtract":
                form = form._replace(offset=form.offset - number)
                return _scaled(form, -1) if reflected else form
            return Linear(value, (name, reflected, number, form[1:]))
        case ("op", name, operands, attributes):
            forms = tuple(linear_form(operand, depth // 2)[1:] for operand in operands)
            return Linear(value, (name, value.dtype, *attributes.values(), forms))
    return Linear(value, value)


def _scaled(form: Linear, factor: Any) -> Linear:
    return form._replace(scale=form.scale * factor, offset=form.offset * factor)


def bounds(value: Value) -> tuple[int, int] | None:
    """The least and greatest values of an integer that follows a loop's counter."""
    form = linear_form(value)
    if form.base.origin[0] != "counter":
        return None
    ends = [form.scale * end + form.offset for end in form.base.origin[1:]]
    return min(ends), max(ends)


def stack(values: Sequence[Value], depth: int = _DEEPEST) -> Value:
    """A vector of scalars of one dtype. Those made alike are made again together, which leaves the originals dead.

    So `[2 * x[3], 2 * x[1], ...]` is one gather and one multiply, however long it is.
    """
    batches: defaultdict[Hashable, list[Value]] = defaultdict(list)
    for value in dict.fromkeys(values):
        batches[_recipe(value) if depth else None].append(value)
    vector = ops.concatenate([_stack_alike(batch, depth) for batch in batches.values()], 0)
    positions = {value: i for i, value in enumerate(value for batch in batches.values() for value in batch)}
    return _select(vector, [positions[value] for value in values])


def _recipe(value: Value) -> Hashable:
    match value.origin:
        case ("constant", _):
            return "constant"
        case ("element", array, _):
            return array  # type: ignore[no-any-return]
        case ("op", name, operands, attributes):
            return name, *attributes.values(), *(operand.dtype for operand in operands)
    return None


def _stack_alike(batch: list[Value], depth: int) -> Value:
    first = batch[0]
    if depth and first.origin[0] == "constant":
        return ops.constant([value.origin[1] for value in batch], first.dtype)
    if depth and len(batch) >= _SMALLEST_BATCH and (increments := _increments(batch)):
        return _running_totals(stack([*first.origin[2], *increments], depth - 1))
    match first.origin if depth and len(batch) >= _SMALLEST_BATCH else None:
        case ("element", array, _):
            flat = ops.reshape(array, (int(np.prod(array.shape)),))
            return _select(flat, [value.origin[2] for value in batch])
        case ("op", name, _, attributes):
            columns = [stack(column, depth - 1) for column in zip(*(value.origin[2] for value in batch))]
            return ops.elementwise(name, columns, first.dtype, **attributes)
    if len(batch) <= _LONGEST_JOINED:
        return ops.concatenate([ops.reshape(value, (1,)) for value in batch], 0)
    parts = [_stack_alike(batch[start : start + _PART], 0) for start in range(0, len(batch), _PART)]
    return ops.concatenate([ops.emit("stablehlo.optimization_barrier", [p], p.shape, p.dtype) for p in parts], 0)


def _increments(batch: list[Value]) -> list[Value] | None:
    """If each value after the first is the one before it plus something, those somethings."""
    if batch[0].origin[:2] != ("op", "stablehlo.add"):
        return None
    increments = []
    for before, value in itertools.pairwise(batch):
        left, right = value.origin[2]
        if before is not left and before is not right:
            return None
        increments.append(right if before is left else left)
    return increments


def _running_totals(terms: Value) -> Value:
    """Of two terms and more, by doubling the reach of each sum."""
    (count,), zero = terms.shape, ops.constant(0, terms.dtype)
    for reach in (1 << power for power in range((count - 1).bit_length())):
        terms = ops.elementwise("stablehlo.add", (terms, ops.pad(terms, zero, [reach], [-reach], [0])))
    return ops.static_slice(terms, [1], (count - 1,), [1])


def _select(vector: Value, positions: list[int]) -> Value:
    if positions == list(range(positions[0], positions[0] + len(positions))):
        return ops.static_slice(vector, positions[:1], (len(positions),), [1])
    return ops.gather(vector, ops.constant(positions, ops.INDEX))
