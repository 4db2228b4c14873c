"""Products with a large transposed state. It is held as tiles of columns, which a CPU's threads can share out."""

from typing import Any

import numpy as np

import tracer
from blocks.circuits.values import Array

_COLUMN_BITS = 7
# A smaller state is left to one thread, where one whole product is the faster.
_SMALLEST_STATE_BYTES = 1 << 20
_LARGEST_WRITTEN_OUT = 16


def leading_shape(nqubits: int, width: int, dtype: Any) -> tuple[int, ...]:
    """The count of tiles, or nothing if the state is better left whole."""
    is_tiled = tracer.platform() == "cpu" and dtype.itemsize << nqubits >= _SMALLEST_STATE_BYTES
    return (1 << nqubits - width - _COLUMN_BITS,) if is_tiled and nqubits - width > _COLUMN_BITS else ()


def matrix_times(matrix: Array, tiles: Array) -> Array:
    """A small matrix's sum is written out, and becomes one loop over a tile that stays in the cache."""
    if len(matrix) > _LARGEST_WRITTEN_OUT:
        return np.broadcast_to(matrix, (len(tiles), *matrix.shape)) @ tiles
    first, *others = (matrix[:, k, None] * tiles[:, None, k] for k in range(len(matrix)))
    return sum(others, first)


def times_rows(tiles: Array, rows: Array) -> Array:
    """The transposed state times an untransposed one."""
    parts = tiles @ rows.reshape(tiles.mT.shape)
    # XLA would fuse `sum` with the products, and give them all to one thread.
    return (np.ones(len(parts), parts.dtype) @ parts.reshape(len(parts), -1)).reshape(parts.shape[1:])
