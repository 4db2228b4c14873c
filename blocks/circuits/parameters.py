"""Reading a block's angles, and making the same block with others."""

from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Block, checked
from blocks.circuits.exponentials import TimeEvolution
from blocks.circuits.trees import walk
from blocks.circuits.values import Array, real_scalar, scalar


def parameters(block: Block) -> Array:
    """The angles and evolution times, in the order of the tree. A block that is used twice counts twice."""
    angles = [angle for part in walk(checked(block)) for angle in part.angles]
    return np.stack(angles) if any(map(tracer.is_traced, angles)) else np.array(angles)


def dispatch(block: Block, values: Any) -> Block:
    """A block like this one whose `parameters` are `values`."""
    count = sum(len(part.angles) for part in walk(checked(block)))
    if (found := len(values) if isinstance(values, list | tuple) else np.shape(values)) not in (count, (count,)):
        raise ValueError(f"the block has {count} parameters, but the values have the shape {found}")
    is_real = [not np.iscomplexobj(angle) for part in walk(block) for angle in part.angles]
    if not all(is_real):  # one complex time makes the whole array complex
        values = [np.real(value) if flag else value for value, flag in zip(values, is_real)]
    return _with_angles(block, list(values))


def _with_angles(block: Block, values: list[Array]) -> Block:
    """Not `folded`, since each use of a part gets its own."""
    done: list[Block] = []
    for part in reversed(list(walk(block))):
        if part.angles:
            number = scalar if isinstance(part, TimeEvolution) else real_scalar
            done.append(part.replaced(angles=tuple(number(values.pop(), "a parameter") for _ in part.angles)[::-1]))
        else:
            done.append(part.with_children([done.pop() for _ in part.children()]))
    return done[0]
