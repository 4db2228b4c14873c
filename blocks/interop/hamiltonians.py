"""Other libraries' operators as Pauli sums. Their qubit, mode or wire i is our qubit i."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from blocks.circuits import paulis
from blocks.circuits.block import Block
from blocks.extras import require
from blocks.interop import fermions, pennylane_terms
from blocks.interop.expressions import as_weight
from blocks.interop.qiskit_names import qiskit


def _sum(nqubits: int, terms: Iterable[paulis.Term]) -> Block:
    return paulis.pauli_sum(nqubits, ((paulis.weight_of(term), *paulis.word_of(term.x, term.z)) for term in terms))


def from_qiskit_operator(operator: Any) -> Block:
    info = qiskit("quantum_info")
    if isinstance(operator, info.SparseObservable):
        operator = info.SparsePauliOp.from_sparse_observable(operator)
    elif isinstance(operator, info.Pauli):
        operator = info.SparsePauliOp(operator)
    elif not isinstance(operator, info.SparsePauliOp):
        raise TypeError(
            f"expected Qiskit's QuantumCircuit, SparsePauliOp, Pauli or SparseObservable, not {type(operator).__name__}"
        )
    terms = ((as_weight(weight), word, qubits) for word, qubits, weight in operator.to_sparse_list())
    return paulis.pauli_sum(operator.num_qubits, terms)


def from_openfermion(operator: Any, nqubits: int | None = None) -> Block:
    """A `QubitOperator`, or the Jordan–Wigner form of a `FermionOperator` or an `InteractionOperator`.

    By default it is on as many qubits as OpenFermion counts.
    """
    library = require("openfermion", "openfermion")
    if not isinstance(operator, library.QubitOperator | library.FermionOperator | library.InteractionOperator):
        raise TypeError(
            f"expected a QubitOperator, a FermionOperator or an InteractionOperator, not {type(operator).__name__}"
        )
    nqubits = max(1, library.count_qubits(operator)) if nqubits is None else nqubits
    if isinstance(operator, library.InteractionOperator):
        return _sum(nqubits, fermions.jordan_wigner(fermions.products_of(operator)))
    terms = [(word, as_weight(weight)) for word, weight in operator.terms.items()]
    if isinstance(operator, library.FermionOperator):
        return _sum(nqubits, fermions.jordan_wigner(terms))
    return paulis.pauli_sum(nqubits, ((w, "".join(p for _, p in word), [q for q, _ in word]) for word, w in terms))


def from_pennylane(operator: Any, wires: Iterable[Any] | None = None) -> Block:
    """An operator, a `PauliSentence` or a `PauliWord`. Qubit i is the wire `wires[i]`.

    By default, wires that are all ints from 0 up keep their numbers, and any others count in order of appearance.
    """
    library = require("pennylane", "pennylane")
    if isinstance(operator, library.pauli.PauliWord):
        operator = library.pauli.PauliSentence({operator: 1.0})
    if isinstance(operator, library.pauli.PauliSentence):
        used = list(dict.fromkeys(wire for word in operator for wire in word))
    elif isinstance(operator, library.operation.Operator):
        used = list(operator.wires)
    else:
        raise TypeError(f"expected PennyLane's operator, PauliSentence or PauliWord, not {type(operator).__name__}")
    if wires is None:
        are_numbers = all(isinstance(wire, int | np.integer) and wire >= 0 for wire in used)
        wires = range(max(used, default=0) + 1) if are_numbers else used
    order = list(wires)
    qubit_of = {wire: qubit for qubit, wire in enumerate(order)}
    if len(qubit_of) < len(order) or not qubit_of.keys() >= set(used):
        raise ValueError(f"`wires` must hold each of the operator's wires {used} once, and is {order}")
    return _sum(len(order), pennylane_terms.terms_of(operator, qubit_of))
