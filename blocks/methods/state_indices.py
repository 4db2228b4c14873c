"""Indices into a state.

A table of every index would be as large as the state. So there is one table for the high bits and one for the low bits.
"""

from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Qubits
from blocks.circuits.values import Array
from blocks.methods.target import active_target


def index_dtype(size: int) -> Any:
    return np.uint32 if size <= 2**32 else np.uint64


def low_count(size: int) -> int:
    """The count of values that the low half of an index's bits can take."""
    return 1 << (size.bit_length() - 1) // 2


def halves(size: int) -> tuple[Array, Array]:
    """The tables `high` and `low`, such that `(high[:, None] + low).ravel()` counts from 0 up to `size`."""
    low, dtype = low_count(size), index_dtype(size)
    return np.arange(0, size, low, dtype=dtype), np.arange(low, dtype=dtype)


def kept_small(table: Array, size: int) -> Array:
    """The table, marked so that nothing the size of a large state is computed from it while compiling."""
    return tracer.unfolded(table) if size > active_target().largest_precomputed else table


def limit_batch(nbytes: int, is_small_product: bool = False) -> None:
    """Tell `vmap` the size of one element's arrays, so that it takes its batch in chunks that suit the target."""
    target = active_target()
    is_alone = is_small_product and not target.batches_small_products
    tracer.limit_batch(1 if is_alone else target.batch_bytes // nbytes)


def matching(size: int, mask: Array, pattern: Array) -> Array:
    """For each index, whether its bits in `mask` are those of `pattern`."""
    # On halves of 16 and 8 indices, LLVM can abort the process on an x86 CPU.
    if size <= active_target().largest_precomputed:
        return np.arange(size, dtype=index_dtype(size)) & mask == pattern
    high, low = halves(size)
    return ((tracer.unfolded(high & mask)[:, None] | low & mask) == pattern).ravel()


def start_of(vector: Array, basis_state: int | None) -> Array:
    """The index of the basis state that `vector` holds, if that is known, which can then be a table."""
    return vector if basis_state is None else np.uint64(basis_state)


def vector_of(start: Array, size: int, dtype: Any) -> Array:
    """The reverse of `start_of`."""
    return start if start.shape else matching(size, size - 1, start.astype(index_dtype(size))).astype(dtype)


def by_qubits(array: Array, qubits: Qubits, axis: int = -1) -> Array:
    """Split an axis over basis states into two: one for these qubits, and one for the others."""
    axis, nqubits = axis % array.ndim, array.shape[axis].bit_length() - 1
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    sources = [axis + nqubits - 1 - qubit for qubit in reversed(qubits)]
    moved = np.moveaxis(array.reshape(*before, *[2] * nqubits, *after), sources, range(axis, axis + len(qubits)))
    return moved.reshape(*before, 1 << len(qubits), 1 << nqubits - len(qubits), *after)
