"""Arguments that share memory, which matters once a function writes to one of them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from tracer.errors import TraceError
from tracer.ir.tensors import NDArray, Shape
from tracer.tracing import views
from tracer.tracing.array import TracedArray
from tracer.tracing.calls import Spec


class Place(NamedTuple):
    """Where a leaf is found: in which parameter and, unless it is all of that, at which offset and strides."""

    parameter: int
    offset: int = 0
    strides: Shape | None = None
    part: str | None = None


def overlap(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.may_share_memory(a, b))


def is_shared(leaves: Sequence[Any], written: Collection[int]) -> bool:
    return any(i != number and overlap(leaves[number], leaf) for number in written for i, leaf in enumerate(leaves))


def share(leaves: Sequence[Any]) -> tuple[list[Any], tuple[Place, ...]]:
    """Parameters without overlaps, and the place of each leaf in them."""
    groups: list[list[int]] = []
    for number, leaf in enumerate(leaves):
        joined = [group for group in groups if any(overlap(leaf, leaves[other]) for other in group)]
        groups = [group for group in groups if group not in joined] + [[*(i for g in joined for i in g), number]]
    parameters: list[Any] = []
    places = {}
    for group in groups:
        members = [leaves[number] for number in group]
        if all(member is members[0] for member in members):
            places.update(dict.fromkeys(group, Place(len(parameters))))
            parameters.append(members[0])
        else:
            span = _span(members)
            places.update({number: _place_in(span, len(parameters), leaves[number]) for number in group})
            parameters.append(span)
    return parameters, tuple(places[number] for number in range(len(leaves)))


def _span(arrays: list[NDArray]) -> NDArray:
    """A flat array over all the memory that these reach."""
    widest = max(arrays, key=lambda array: (array.itemsize, array.flags.writeable))
    size, start = widest.itemsize, views.address(widest)
    first = min(byte_bounds(array)[0] - start for array in arrays) // size
    last = -(-max(byte_bounds(array)[1] - start for array in arrays) // size)
    backwards = as_strided(widest, (1 - first,), (-size,))
    return as_strided(backwards[-1:], (last - first,), (size,))


def _place_in(span: NDArray, parameter: int, array: NDArray) -> Place:
    if (place := views.place_in(span, array)) is None:
        raise TraceError("the function writes to arguments that view the same memory with different dtypes")
    return Place(parameter, *place)


def leaf_at(place: Place, spec: Spec, parameters: Sequence[TracedArray]) -> TracedArray:
    parameter = parameters[place.parameter]
    if place.strides is None:
        return parameter
    view = views.strided(parameter.buffer, spec.shape, place.offset, place.strides, place.part)
    return TracedArray(parameter.buffer, view, "array", spec.writeable)
