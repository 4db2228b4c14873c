"""Tables with spare rows, which let programs of different lengths share an executable."""

import numpy as np

from blocks.circuits.values import Array


def capacity(count: int, least: int, growth: int = 2) -> int:
    """The room to leave for `count` rows. There are few capacities, since each has an executable of its own."""
    while least < count:
        least *= growth
    return least


def padded(table: Array, length: int) -> Array:
    """With rows of zeros after its own."""
    result = np.zeros((length, *table.shape[1:]), table.dtype)
    result[: len(table)] = table
    return result
