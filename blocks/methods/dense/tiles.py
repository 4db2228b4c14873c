"""Products with a large transposed state. It is held as tiles of columns, which a CPU's threads can share out."""

from typing import Any

import numpy as np

from blocks.circuits.values import Array
from blocks.methods.target import active_target


def leading_shape(nqubits: int, width: int, dtype: Any) -> tuple[int, ...]:
    """The count of tiles, or nothing if the state is better left whole."""
    target = active_target()
    is_tiled = target.smallest_tiled_bytes is not None and dtype.itemsize << nqubits >= target.smallest_tiled_bytes
    tile_bits = nqubits - width - target.tile_column_bits
    return (1 << tile_bits,) if is_tiled and tile_bits > 0 else ()


def matrix_times(matrix: Array, tiles: Array) -> Array:
    """A small matrix's sum is written out, and becomes one loop over a tile that stays in the cache."""
    if len(matrix) > active_target().largest_written_out:
        return np.broadcast_to(matrix, (len(tiles), *matrix.shape)) @ tiles
    first, *others = (matrix[:, k, None] * tiles[:, None, k] for k in range(len(matrix)))
    return sum(others, first)


def times_rows(tiles: Array, rows: Array) -> Array:
    """The transposed state times an untransposed one."""
    parts = tiles @ rows.reshape(tiles.mT.shape)
    # XLA would fuse `sum` with the products, and give them all to one thread.
    return (np.ones(len(parts), parts.dtype) @ parts.reshape(len(parts), -1)).reshape(parts.shape[1:])
