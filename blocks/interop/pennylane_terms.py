"""PennyLane's operators as Pauli terms.

An operator's own `pauli_rep` is not used: that of `change_op_basis` has its factors in the wrong order, and whatever is
built on one inherits that.
"""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.paulis import Term
from blocks.extras import require
from blocks.interop.expressions import as_weight

# A dense matrix on k qubits has 4ᵏ terms.
_WIDEST_DECOMPOSED = 8
_MOST_PRODUCTS = 1 << 22


def terms_of(operator: Any, qubit_of: Mapping[Any, int]) -> list[Term]:
    """Of an operator or a `PauliSentence`."""
    library = require("pennylane", "pennylane")
    ops = library.ops

    def walk(op: Any) -> list[Term]:
        if type(op) in (library.X, library.Y, library.Z):
            return [Term(*paulis.masks(op.name[-1], (qubit_of[op.wires[0]],)))]
        if isinstance(op, library.Identity):
            return [Term(0, 0)]
        if isinstance(op, ops.LinearCombination):
            return paulis.collected(term for w, part in zip(*op.terms()) for term in _times(w, walk(part)))
        if isinstance(op, ops.Sum):
            return paulis.collected(term for part in op.operands for term in walk(part))
        if isinstance(op, ops.SProd):
            return _times(op.scalar, walk(op.base))
        if isinstance(op, ops.Prod) or _changes_basis(op):  # Both list their factors from left to right.
            return _product(map(walk, op.operands))
        if isinstance(op, ops.op_math.Adjoint):
            return [Term(x, z, w.conjugate(), tuple(map(np.conj, traced))) for x, z, w, traced in walk(op.base)]
        if isinstance(op, ops.op_math.Pow) and isinstance(op.z, int) and op.z > 0:
            return _product([walk(op.base)] * op.z)
        qubits = tuple(qubit_of[wire] for wire in reversed(op.wires))  # Its first wire is the high bit.
        return paulis.terms_of_matrix(_matrix(library, op), qubits)

    if isinstance(operator, library.pauli.PauliSentence):
        words = (paulis.masks("".join(word.values()), tuple(qubit_of[wire] for wire in word)) for word in operator)
        return [term for word, weight in zip(words, operator.values()) for term in _times(weight, [Term(*word)])]
    with library.QueuingManager.stop_recording():
        return walk(operator)


def _times(weight: Any, terms: Iterable[Term]) -> list[Term]:
    if tracer.is_traced(weight := as_weight(weight)):
        return [term._replace(factors=(*term.factors, weight)) for term in terms]
    return [term._replace(coefficient=term.coefficient * weight) for term in terms]


def _product(factors: Iterable[list[Term]]) -> list[Term]:
    def times(left: list[Term], right: list[Term]) -> list[Term]:
        if len(left) * len(right) > _MOST_PRODUCTS:
            raise ValueError(f"a product of {len(left)} by {len(right)} Pauli terms is too long to multiply out")
        return paulis.collected(paulis.product_of(first, second) for first in left for second in right)

    return functools.reduce(times, factors, [Term(0, 0)])


def _changes_basis(op: Any) -> bool:
    return type(op).__name__ == "ChangeOpBasis"


def _matrix(library: Any, op: Any) -> Any:
    is_known = op.has_matrix or op.has_sparse_matrix or op.has_decomposition
    if len(op.wires) > _WIDEST_DECOMPOSED or not is_known:
        raise ValueError(f"{op.name} has neither a Pauli form nor a matrix on at most {_WIDEST_DECOMPOSED} wires")
    matrix = np.asarray(library.matrix(_with_plain_products(library, op), wire_order=op.wires))
    if matrix.ndim != 2:
        raise ValueError(f"{op.name} is a batch of {len(matrix)} operators: convert them one by one")
    if not np.isfinite(matrix).all():
        raise ValueError(f"the matrix of {op.name} is not finite")
    return matrix


def _with_plain_products(library: Any, item: Any) -> Any:
    """With `prod` for each `change_op_basis` inside it, since the matrix of a sum or a product reads `pauli_rep`."""
    if isinstance(item, list | tuple):
        parts = [_with_plain_products(library, part) for part in item]
        return item if all(new is old for new, old in zip(parts, item)) else type(item)(parts)
    if not isinstance(item, library.operation.Operator):
        return item
    if _changes_basis(item):
        return library.prod(*_with_plain_products(library, item.operands))
    data, metadata = item._flatten()
    changed = _with_plain_products(library, data)
    return item if changed is data else type(item)._unflatten(changed, metadata)
