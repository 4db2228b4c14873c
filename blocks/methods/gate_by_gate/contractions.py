"""Applying each gate as one contraction of its matrix with the state, which has an axis for each qubit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import tracer
from blocks.circuits import matrices
from blocks.circuits.block import Placed, Qubits
from blocks.circuits.gates import Gate
from blocks.circuits.parametrised import rotation_word
from blocks.circuits.values import Array
from blocks.methods.target import active_target


class _Tensor(NamedTuple):
    """Amplitudes with an axis for each qubit, in whichever order the last gate left them."""

    elements: Array
    qubits: Qubits

    def arranged(self, qubits: Qubits) -> Array:
        """The elements, with their axes in this order."""
        return np.transpose(self.elements, list(map(self.qubits.index, qubits)))


def apply(gates: Sequence[Placed], vector: Array) -> Array:
    """The vector after the gates. The axes are put back in order only once, at the end."""
    qubits = tuple(reversed(range(len(vector).bit_length() - 1)))
    tensor = _Tensor(vector.reshape((2,) * len(qubits)), qubits)
    for gate in gates:
        tensor = _apply_gate(gate, tensor)
    return tensor.arranged(qubits).reshape(vector.shape)


def _apply_gate(leaf: Placed, tensor: _Tensor) -> _Tensor:
    gate, qubits, controls = leaf
    assert isinstance(gate, Gate)
    dtype = tensor.elements.dtype
    if controls:
        if gate.is_traced or len(qubits) + len(controls) > active_target().widest_expanded:
            return _apply_where_controls_hold(leaf, tensor)
        on, values = zip(*controls)
        return _multiply(matrices.controlled(gate.matrix(dtype), values), qubits + on, tensor)
    if (word := rotation_word(gate)) and len(qubits) > active_target().widest_expanded:
        # A rotation about the word P is cos(θ/2) − i sin(θ/2) P, and the first row of Rx's matrix holds those two
        # numbers. This is a contraction because XLA would fuse a row of elementwise forms into one huge loop.
        both = np.stack([tensor.elements, _apply_word(word, qubits, tensor)])
        return tensor._replace(elements=np.tensordot(matrices.rx(dtype, gate.angles)[0], both, 1))
    return _multiply(gate.matrix(dtype), qubits, tensor)


def _multiply(matrix: Array, qubits: Qubits, tensor: _Tensor) -> _Tensor:
    """The gate's qubits become the first axes, which saves a transpose."""
    order = (*reversed(qubits), *(qubit for qubit in tensor.qubits if qubit not in qubits))
    if len(qubits) == 1:
        return _Tensor(np.tensordot(matrix, tensor.elements, (1, tensor.qubits.index(qubits[0]))), order)
    elements = tensor.arranged(order)
    merged = elements.reshape(len(matrix), *elements.shape[len(qubits) :])
    return _Tensor(np.tensordot(matrix, merged, 1).reshape(elements.shape), order)


def _apply_word(word: str, qubits: Qubits, tensor: _Tensor) -> Array:
    """X reverses an axis, Z changes the sign of its second half, and Y does both with a phase."""
    elements, ndim = tensor.elements, tensor.elements.ndim
    axes = dict(zip(map(tensor.qubits.index, qubits), word))
    elements = np.flip(elements, tuple(axis for axis, letter in axes.items() if letter != "Z"))
    for axis, letter in axes.items():
        if letter != "X":
            factors = np.array([-1j, 1j] if letter == "Y" else [1, -1], elements.dtype)
            elements = elements * factors.reshape(2, *[1] * (ndim - axis - 1))
    return elements


def _apply_where_controls_hold(leaf: Placed, tensor: _Tensor) -> _Tensor:
    """Apply the bare gate to the slice of the state in which each control has its value."""
    values = dict(leaf.controls)
    index = tuple(values.get(qubit, slice(None)) for qubit in tensor.qubits)
    others = tuple(qubit for qubit in tensor.qubits if qubit not in values)
    part = _apply_gate(leaf._replace(controls=()), _Tensor(tensor.elements[index], others)).arranged(others)
    elements = (tracer.asarray(tensor.elements) if tracer.is_traced(part) else tensor.elements).copy()
    elements[index] = part
    return tensor._replace(elements=elements)
