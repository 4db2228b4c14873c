"""Refusing a state or a matrix that cannot fit in memory, before it is made."""

import math
from typing import Any

import numpy as np

import tracer

MOST_QUBITS = 62  # an index is an int64
# The bits that each qubit adds to the index of an element.
_BITS = {"state": 1, "density matrix": 2, "matrix": 2, "superoperator": 4}


def kind_of_state(is_mixed: bool) -> str:
    return "density matrix" if is_mixed else "state"


def require_index(kind: str, nqubits: int, dtype: Any = complex) -> None:
    """Refuse what has more elements than an index can count, even if it would only ever be kept in a sector."""
    if (bits := _BITS[kind] * nqubits) > MOST_QUBITS:
        raise tracer.MemoryLimitError(
            f"a {kind} of {nqubits} qubits needs 2^{bits + np.dtype(dtype).itemsize.bit_length() - 1} bytes: "
            f"a {kind} has at most {MOST_QUBITS // _BITS[kind]} qubits"
        )


def require_room(kind: str, nqubits: int, dtype: Any, batch: tuple[int, ...] = (), plain_copies: int = 2) -> None:
    """Refuse what memory cannot hold.

    Outside a trace there must be room for `plain_copies` of it, since nearly any use in NumPy makes a second array.
    XLA counts the copies in a compiled program.
    """
    require_index(kind, nqubits, dtype)
    count = math.prod(batch)
    what = f"a {kind} of {nqubits} qubits" + (f", in a batch of {count:,}," if batch else "")
    tracer.require_memory(count * np.dtype(dtype).itemsize << _BITS[kind] * int(nqubits), what, plain_copies)
