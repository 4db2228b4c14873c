"""Other libraries' operators as Pauli sums. Their qubit, mode or wire i is our qubit i."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Block
from blocks.extras import require
from blocks.interop.qiskit_names import qiskit

_Terms = Iterable[tuple[Any, str, Sequence[int]]]
# A dense matrix on k qubits has 4ᵏ terms.
_WIDEST_DECOMPOSED = 8


def _weight(weight: Any) -> Any:
    if tracer.is_traced(weight):
        return weight
    try:
        number = complex(weight)
    except (TypeError, RuntimeError):
        raise ValueError(f"the weight {weight} is not a number: bind its parameters first") from None
    return number if number.imag else number.real


def _sum(nqubits: int, terms: _Terms) -> Block:
    return paulis.pauli_sum(nqubits, ((_weight(weight), word, qubits) for weight, word, qubits in terms))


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
    return _sum(operator.num_qubits, ((weight, word, qubits) for word, qubits, weight in operator.to_sparse_list()))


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
    if isinstance(operator, library.InteractionOperator) and not library.is_hermitian(operator):
        operator = library.get_fermion_operator(operator)  # The fast transform takes it to be Hermitian.
    terms = (operator if isinstance(operator, library.QubitOperator) else library.jordan_wigner(operator)).terms
    return _sum(nqubits, ((w, "".join(p for _, p in word), [q for q, _ in word]) for word, w in terms.items()))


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
    return _sum(len(order), _pennylane_terms(library, operator, qubit_of))


def _pennylane_terms(library: Any, operator: Any, qubit_of: Mapping[Any, int]) -> Iterator[tuple[Any, str, Any]]:
    sentence = operator if isinstance(operator, library.pauli.PauliSentence) else operator.pauli_rep
    if sentence is not None:
        yield from ((w, "".join(word.values()), [qubit_of[wire] for wire in word]) for word, w in sentence.items())
    elif isinstance(operator, library.ops.Sum):
        for operand in operator.operands:
            yield from _pennylane_terms(library, operand, qubit_of)
    elif len(operator.wires) <= _WIDEST_DECOMPOSED and (operator.has_matrix or operator.has_sparse_matrix):
        matrix = operator.matrix() if operator.has_matrix else operator.sparse_matrix().toarray()
        qubits = tuple(qubit_of[wire] for wire in reversed(operator.wires))  # Its first wire is the high bit.
        for x, z, weight, _ in paulis.terms_of_matrix(np.asarray(matrix), qubits):
            yield weight, *paulis.word_of(x, z)
    else:
        raise ValueError(f"{operator.name} has neither a Pauli form nor a matrix on at most {_WIDEST_DECOMPOSED} wires")
