"""Finding the box that a strided view cuts out of a tensor, so that one slice can read it."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracer.ir.tensors import Shape


def dense_strides(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Window(NamedTuple):
    """A view as a box in the buffer, once that is reshaped to `base`."""

    base: Shape
    starts: Shape
    sizes: Shape
    steps: Shape
    shifts: tuple[tuple[int, int], ...]  # for each shift, the axis of `base` and the step along it
    # From the box to the view: reshape to `sorted_sizes`, transpose, reverse, then add and broadcast axes.
    sorted_sizes: Shape
    permutation: Shape
    reversed_axes: Shape
    view_axes: Shape


@functools.lru_cache(4096)
def find_window(
    base: Shape,
    gapped: Shape | None,
    offset: int,
    shape: Shape,
    strides: Shape,
    shifts: tuple[tuple[int, int], ...],
) -> Window | None:
    """The box, if there is one. `gapped` are the buffer's strides if it has gaps. A shift is a limit and a stride."""
    if 0 in shape:
        return None
    view_axes = tuple(axis for axis, size in enumerate(shape) if size > 1 and strides[axis])
    reversed_axes = tuple(i for i, axis in enumerate(view_axes) if strides[axis] < 0)
    offset += sum((shape[axis] - 1) * strides[axis] for axis in view_axes if strides[axis] < 0)
    by_stride = sorted(view_axes, key=lambda axis: -abs(strides[axis]))
    runs = [(shape[axis], abs(strides[axis])) for axis in by_stride]
    arrangement = tuple(size for size, _ in runs), tuple(map(by_stride.index, view_axes)), reversed_axes, view_axes
    for candidate, candidate_strides, candidate_runs in _candidates(base, gapped, runs, shifts):
        box = _fit(candidate, candidate_strides, offset, candidate_runs, shifts)
        if box is not None:
            return Window(candidate, *box, *arrangement)
    return None


def _candidates(
    base: Shape, gapped: Shape | None, runs: list[tuple[int, int]], shifts: tuple[tuple[int, int], ...]
) -> Iterator[tuple[Shape, Shape, list[tuple[int, int]]]]:
    """Shapes of the buffer in which the view may be a box, each with its strides and the view's runs."""
    yield base, gapped or dense_strides(base), runs
    joined = runs[:1]
    for size, stride in runs[1:]:
        if joined[-1][1] == size * stride:
            joined[-1] = (joined[-1][0] * size, stride)
        else:
            joined.append((size, stride))
    yield base, gapped or dense_strides(base), joined
    total = math.prod(base)
    if not gapped:
        yield (total,), (1,), joined
        cuts = sorted({total, 1, *(abs(stride) for _, stride in (*joined, *shifts) if stride)}, reverse=True)
        if cuts[0] == total and all(outer % inner == 0 for outer, inner in itertools.pairwise(cuts)):
            yield tuple(outer // inner for outer, inner in itertools.pairwise(cuts)), tuple(cuts[1:]), joined


def _fit(
    base: Shape, strides: Shape, offset: int, runs: list[tuple[int, int]], shifts: tuple[tuple[int, int], ...]
) -> tuple[Shape, Shape, Shape, tuple[tuple[int, int], ...]] | None:
    """The starts, sizes, steps and shifts of the box, if each run lies along an axis of its own."""
    starts = []
    for stride in strides:
        start, offset = divmod(offset, stride)
        starts.append(start)
    sizes, steps, lowest, highest, moves = [1] * len(base), [1] * len(base), starts[:], starts[:], []
    for number, (size, stride) in enumerate((*runs, *shifts)):
        axis = next((axis for axis, unit in enumerate(strides) if base[axis] > 1 and unit <= abs(stride)), None)
        if axis is None or stride % strides[axis]:
            return None
        step = stride // strides[axis]
        (highest if step > 0 else lowest)[axis] += (size - 1) * step
        if number >= len(runs):
            moves.append((axis, step))
        elif sizes[axis] > 1:
            return None
        else:
            sizes[axis], steps[axis] = size, step
    if any(low < 0 or high >= size for low, high, size in zip(lowest, highest, base)):
        return None
    return tuple(starts), tuple(sizes), tuple(steps), tuple(moves)
