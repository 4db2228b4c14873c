"""States to start from. A state's dtype is the precision of everything that is computed from it."""

import operator
from typing import Any

import numpy as np

import tracer
from blocks.circuits import matrices, named
from blocks.circuits.block import Placed
from blocks.circuits.composites import qubit_count
from blocks.circuits.values import Array
from blocks.methods import sizes, state_indices
from blocks.simulator import randomness
from blocks.simulator.state import DensityMatrix, State, mixed


def complex_dtype(dtype: Any) -> np.dtype[Any]:
    if np.dtype(dtype) not in (np.complex64, np.complex128):
        raise TypeError(f"amplitudes are complex64 or complex128, not {np.dtype(dtype)}")
    return np.dtype(dtype)  # type: ignore[no-any-return]


def _size(nqubits: Any, dtype: Any) -> int:
    sizes.require_index("state", qubit_count(nqubits), complex_dtype(dtype))
    return 1 << qubit_count(nqubits)


def _even_over(nqubits: int, basis: list[int], dtype: Any) -> State:
    values = np.full(len(basis), len(basis) ** -0.5, complex_dtype(dtype))
    return _normalised(State(qubit_count(nqubits), dtype, values, np.array(basis, np.int64)))


def _normalised(state: State) -> State:
    """Mark the state as having norm 1. Only single precision needs that, so only it follows the mark through gates."""
    state.is_normalised = state.dtype == np.complex64
    return state


def zero_state(nqubits: int, dtype: Any = np.complex128) -> State:
    """|0…0⟩."""
    return product_state(nqubits, 0, dtype)


def product_state(nqubits: int, bits: Any, dtype: Any = np.complex128) -> State:
    """A basis state: by its index, by a string with qubit 0 last, or by a sequence of bits with qubit 0 first."""
    size = _size(nqubits, dtype)
    if isinstance(bits, str | list | tuple) or np.ndim(bits):
        digits = [{"0": 0, "1": 1}.get(digit, -1) for digit in reversed(bits)] if isinstance(bits, str) else list(bits)
        bits = matrices.stacked(digits or [-1])
        is_valid = len(bits) == nqubits and np.all((bits == 0) | (bits == 1))
        tracer.require(is_valid, f"a product state of {nqubits} qubits needs as many bits of 0 or 1")
        bits = bits.astype(np.int64) @ (1 << np.arange(nqubits))
    if np.result_type(bits).kind not in "iub":
        raise TypeError(f"the index of a basis state is an integer, not {np.result_type(bits)}")
    tracer.require((bits >= 0) & (bits < size), f"the basis states of {nqubits} qubits count from 0 to {size - 1}")
    if tracer.is_traced(bits):
        sizes.require_room("state", nqubits, dtype)
        return _normalised(
            State(nqubits, dtype, state_indices.matching(size, size - 1, bits).astype(complex_dtype(dtype)))
        )
    return _even_over(nqubits, [bits], dtype)


def uniform_state(nqubits: int, dtype: Any = np.complex128) -> State:
    """|+…+⟩."""
    return zero_state(nqubits, dtype).after([Placed(named.H, (qubit,)) for qubit in range(nqubits)])


def ghz_state(nqubits: int, dtype: Any = np.complex128) -> State:
    """(|0…0⟩ + |1…1⟩) / √2."""
    return _even_over(nqubits, [0, _size(nqubits, dtype) - 1], dtype)


def random_state(nqubits: int, seed: Any = None, dtype: Any = np.complex128, batch: int | None = None) -> State:
    """A state that is drawn from the Haar measure, or a batch of them."""
    shape = (_size(nqubits, dtype),) if batch is None else (operator.index(batch), _size(nqubits, dtype))
    if shape[0] < 0:
        raise ValueError(f"a batch cannot have {batch} states")
    sizes.require_room("state", nqubits, complex, shape[:-1], plain_copies=3)  # they are drawn in double precision
    vector = randomness.complex_normal(randomness.seeds(seed), shape)
    return _normalised(from_vector(vector / np.linalg.norm(vector, axis=-1, keepdims=True), dtype))


def _complex_array(given: Any, dtype: Any, role: str, axes: int) -> Array:
    array = matrices.stacked(given)
    shape = np.shape(array)[-axes:]
    if len(shape) < axes or len(set(shape)) != 1 or shape[0] < 2 or shape[0].bit_count() != 1:
        raise ValueError(f"{role} has a side of 2, 4, 8 and so on, and cannot have the shape {np.shape(array)}")
    array = array if tracer.is_traced(array) else np.asarray(array)
    is_single = array.dtype in (np.float32, np.complex64)
    dtype = complex_dtype(dtype or (np.complex64 if is_single else np.complex128))
    sizes.require_room(sizes.kind_of_state(axes == 2), shape[0].bit_length() - 1, dtype, array.shape[:-axes], 1)
    return array.astype(dtype, order="C")


def from_vector(amplitudes: Any, dtype: Any = None, normalize: bool = False) -> State:
    """The state with these amplitudes. Axes before the last are a batch."""
    vector = _complex_array(amplitudes, dtype, "a vector of amplitudes", 1)
    if normalize:
        norm = np.sqrt(np.sum(vector.real**2 + vector.imag**2, -1, keepdims=True))
        tracer.require(np.all(norm != 0), "a vector of zeros cannot be normalised")
        vector = vector / norm
    return State(vector.shape[-1].bit_length() - 1, vector.dtype, vector)


def density_matrix(source: Any, dtype: Any = None) -> DensityMatrix:
    """|ψ⟩⟨ψ| for a state, or the mixed state with these elements. Axes before the last two are a batch."""
    if isinstance(source, State):
        state = mixed(source)
        return state if dtype is None else state.holding(state.flat().astype(complex_dtype(dtype)))
    matrix = _complex_array(source, dtype, "a density matrix", 2)
    if not tracer.is_traced(matrix):  # a derivative varies the elements one by one
        is_hermitian, populations = (
            np.allclose(matrix, matrix.conj().mT, atol=1e-6),
            np.diagonal(matrix, 0, -2, -1).real,
        )
        tracer.require(
            is_hermitian and populations.min(initial=0) > -1e-6, "a density matrix is Hermitian, and not negative"
        )
    return DensityMatrix(
        matrix.shape[-1].bit_length() - 1, matrix.dtype, matrix.reshape(*matrix.shape[:-2], matrix.shape[-1] ** 2)
    )
