"""Applying blocks one gate at a time, and the matrix of a block."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import matrices, paulis
from blocks.circuits.block import Add, Array, Block, Placed, Qubits, Scale, checked, placed_leaves
from blocks.circuits.gates import Gate, Parametrised
from blocks.simulator import pauli_sums

# A gate on more qubits than this is applied without its matrix, where it can be.
_WIDEST_MATRIX = 3


class _Tensor(NamedTuple):
    """Amplitudes with an axis for each qubit, in whichever order the last gate left them, and then any other axes."""

    elements: Array
    qubits: Qubits

    def arranged(self, qubits: Qubits) -> Array:
        return np.moveaxis(self.elements, list(map(self.qubits.index, qubits)), range(len(qubits)))


def apply(leaves: Sequence[Placed], vectors: Array) -> Array:
    """Apply to a vector, or to each column of a matrix."""
    qubits = tuple(reversed(range(len(vectors).bit_length() - 1)))
    tensor = _apply_all(leaves, _Tensor(vectors.reshape((2,) * len(qubits) + vectors.shape[1:]), qubits))
    return tensor.arranged(qubits).reshape(vectors.shape)


def _apply_all(leaves: Sequence[Placed], tensor: _Tensor) -> _Tensor:
    for leaf in leaves:
        tensor = _apply_leaf(leaf, tensor)
    return tensor


def _apply_leaf(leaf: Placed, tensor: _Tensor) -> _Tensor:
    block, qubits, controls = leaf
    dtype = tensor.elements.dtype
    if controls:
        if not isinstance(block, Gate) or block.is_traced or len(qubits) + len(controls) > _WIDEST_MATRIX:
            return _apply_where_controls_hold(leaf, tensor)
        on, values = zip(*controls)
        return _multiply(matrices.controlled(block.matrix(dtype), values), qubits + on, tensor)
    if isinstance(block, Scale):
        tensor = _apply_all(placed_leaves(block.block, qubits), tensor)
        return tensor._replace(elements=(tensor.elements * block.weight).astype(dtype, copy=False))
    if isinstance(block, Add):
        return _apply_sum(block, qubits, tensor)
    assert isinstance(block, Gate)
    if isinstance(block, Parametrised) and block.word and len(qubits) > _WIDEST_MATRIX:
        # Any involution rotates as X does, so Rx's matrix has the two coefficients. As elementwise arithmetic, XLA
        # would fuse a row of such gates into one loop of exponential size.
        both = np.stack([tensor.elements, _apply_word(block.word, qubits, tensor)])
        return tensor._replace(elements=np.tensordot(matrices.rx(block.angle, dtype)[0], both, 1))
    return _multiply(block.matrix(dtype), qubits, tensor)


def _multiply(matrix: Array, qubits: Qubits, tensor: _Tensor) -> _Tensor:
    order = (*reversed(qubits), *(qubit for qubit in tensor.qubits if qubit not in qubits))
    if len(qubits) == 1:
        return _Tensor(np.tensordot(matrix, tensor.elements, (1, tensor.qubits.index(qubits[0]))), order)
    elements = tensor.arranged(order)
    merged = elements.reshape(len(matrix), *elements.shape[len(qubits) :])
    return _Tensor(np.tensordot(matrix, merged, 1).reshape(elements.shape), order)


def _apply_word(word: str, qubits: Qubits, tensor: _Tensor) -> Array:
    elements, ndim = tensor.elements, tensor.elements.ndim
    axes = dict(zip(map(tensor.qubits.index, qubits), word))
    elements = np.flip(elements, tuple(axis for axis, letter in axes.items() if letter != "Z"))
    for axis, letter in axes.items():
        if letter != "X":
            factors = np.array([-1j, 1j] if letter == "Y" else [1, -1], elements.dtype)
            elements = elements * factors.reshape(2, *[1] * (ndim - axis - 1))
    return elements


def _apply_where_controls_hold(leaf: Placed, tensor: _Tensor) -> _Tensor:
    values = dict(leaf.controls)
    index = tuple(values.get(qubit, slice(None)) for qubit in tensor.qubits)
    others = tuple(qubit for qubit in tensor.qubits if qubit not in values)
    part = _apply_leaf(leaf._replace(controls=()), _Tensor(tensor.elements[index], others)).arranged(others)
    elements = (tracer.asarray(tensor.elements) if tracer.is_traced(part) else tensor.elements).copy()
    elements[index] = part
    return tensor._replace(elements=elements)


def _apply_sum(block: Add, qubits: Qubits, tensor: _Tensor) -> _Tensor:
    elements = tensor.elements
    bits = tuple(elements.size.bit_length() - 2 - tensor.qubits.index(qubit) for qubit in qubits)
    if terms := paulis.pauli_terms(block, bits):
        image = pauli_sums.apply(terms, pauli_sums.weights_of(terms), elements.ravel())
        return tensor._replace(elements=image.reshape(elements.shape))
    parts = (_apply_all(placed_leaves(child, qubits), tensor).arranged(tensor.qubits) for child in block.children())
    return tensor._replace(elements=sum(parts, np.zeros_like(elements)))


def complex_dtype(dtype: Any) -> np.dtype[Any]:
    if np.dtype(dtype) not in (np.complex64, np.complex128):
        raise TypeError(f"amplitudes are complex64 or complex128, not {np.dtype(dtype)}")
    return np.dtype(dtype)  # type: ignore[no-any-return]


def mat(block: Block, dtype: Any = np.complex128) -> Array:
    """The matrix of `block`. For a gate with a traced angle, that is one call to its outlined function."""
    size, dtype = 2 ** checked(block).nqubits, complex_dtype(dtype)
    leaves = placed_leaves(block)
    if len(leaves) == 1 and isinstance(leaves[0].block, Gate) and leaves[0].qubits == tuple(range(block.nqubits)):
        return leaves[0].block.matrix(dtype)
    terms = paulis.pauli_terms(block) if isinstance(block, Add) else None
    if terms and not any(term.factors for term in terms):
        return pauli_sums.dense_matrix(terms, pauli_sums.weights_of(terms), np.arange(size)).astype(dtype, copy=False)
    return apply(leaves, np.eye(size, dtype=dtype))
