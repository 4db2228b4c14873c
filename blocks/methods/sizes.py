"""Refusing a state or a matrix that cannot fit in memory, before it is made."""

import math
from typing import Any

import numpy as np

import tracer

MOST_QUBITS = 62  # an index is an int64
# The base 2 logarithm of the elements, for each qubit.
_BITS = {"state": 1, "density matrix": 2, "matrix": 2, "superoperator": 4}


def kind_of_state(is_mixed: bool) -> str:
    return "density matrix" if is_mixed else "state"


def require_index(kind: str, nqubits: int, dtype: Any = complex) -> None:
    """This holds even for a state that is only ever kept in a sector, and on any machine."""
    if (bits := _BITS[kind] * nqubits) > MOST_QUBITS:
        raise tracer.MemoryLimitError(
            f"a {kind} of {nqubits} qubits needs 2^{bits + np.dtype(dtype).itemsize.bit_length() - 1} bytes: "
            f"a {kind} has at most {MOST_QUBITS // _BITS[kind]} qubits"
        )


def require_room(kind: str, nqubits: int, dtype: Any, batch: tuple[int, ...] = (), plain_copies: int = 2) -> None:
    """Nearly any use of an array in NumPy makes a second. A compiled program's copies are counted by XLA."""
    require_index(kind, nqubits, dtype)
    count = math.prod(batch)
    what = f"a {kind} of {nqubits} qubits" + (f", in a batch of {count:,}," if batch else "")
    tracer.require_memory(count * np.dtype(dtype).itemsize << _BITS[kind] * int(nqubits), what, plain_copies)
