"""The expectation of a sum of Pauli words in a state that is zero outside a sector.

Only the operator's elements between states of the sector matter, so it becomes a small sparse matrix.
"""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import subspace
from blocks.methods.capacities import capacity, padded
from blocks.methods.sector.plan import room_for_states
from blocks.methods.target import active_target
from blocks.methods.vectors.pauli_sums import weights_of


class Matrix(NamedTuple):
    """The stored elements of each row and their columns, in arrays of shape (rows, most elements in a row).

    For a shared program the arrays are cut into slabs of a few elements from each row, and stacked. It visits the
    first `used` slabs, so a longer row needs no other program.
    """

    columns: Array
    elements: Array
    used: Array | None = None

    def times(self, vector: Array) -> Array:
        if self.used is None:
            return subspace.times(self.elements, self.columns, vector)

        def add_slab(total: Array, slab: Any) -> Any:
            return total + subspace.times(slab[0], slab[1], vector), None

        return tracer.scan(add_slab, np.zeros_like(vector), (self.elements, self.columns), count=self.used)[0]

    def in_slabs(self) -> "Matrix":
        """This matrix for a shared program, which has spare amplitudes too."""
        target, (rows, width) = active_target(), self.columns.shape
        size, thickness = room_for_states(rows), target.elements_in_a_slab
        used = -(-width // thickness)

        def cut(table: Array) -> Array:
            slabs = np.zeros((capacity(used, target.fewest_slabs), size, thickness), table.dtype)
            for slab, first in zip(slabs, range(0, width, thickness)):
                slab[:rows, : min(thickness, width - first)] = table[:, first : first + thickness]
            return slabs

        return Matrix(cut(self.columns), cut(self.elements), np.int64(used))


def suits(terms: Sequence[Term], basis: Array) -> bool:
    """Whether the operator is better applied in the sector than to the whole state."""
    return paulis.has_real_weights(terms) and _lookups(terms, basis) <= active_target().most_lookups


def most_seconds(terms: Sequence[Term], basis: Array) -> float:
    """An estimate for `expectation` that needs no matrix, since it assumes that no word leads out of the sector."""
    return 1e-9 * active_target().costs.slab.of(_lookups(terms, basis))


def _lookups(terms: Sequence[Term], basis: Array) -> int:
    return len(basis) * len({term.x for term in terms})


def matrix_of(groups: subspace.Groups, basis: Array, dtype: Any) -> Matrix:
    """Of words with plain weights, for amplitudes of this dtype."""
    columns, elements = subspace.by_rows(len(basis), *subspace.all_entries(groups, basis))
    return Matrix(columns.astype(np.uint32), _for_amplitudes(elements, dtype))


def _for_amplitudes(elements: Array, dtype: Any) -> Array:
    """The imaginary part of a Hermitian matrix adds nothing to its expectation in a real state, so it is dropped."""
    is_real = np.dtype(dtype).kind != "c" or elements.dtype.kind != "c"
    return elements.real.astype(np.finfo(dtype).dtype) if is_real else elements.astype(dtype)


def expectation(terms: Sequence[Term], basis: Array, amplitudes: Array, is_shared: bool) -> Array:
    """The terms must be ones that the sector `suits`.

    For a shared program their weights must be plain, and the amplitudes may have the spare ones already.
    """
    if any(term.factors for term in terms):
        return _quadratic_form(_traced_matrix(terms, basis, amplitudes.dtype), amplitudes, elements_vary=True)
    matrix = matrix_of(subspace.grouped(terms), basis, amplitudes.dtype)
    if not is_shared:
        return _quadratic_form(matrix, amplitudes)
    matrix = matrix.in_slabs()
    if spare := matrix.columns.shape[1] - len(amplitudes):
        amplitudes = np.concatenate([amplitudes, np.zeros(spare, amplitudes.dtype)])
    seconds = 1e-9 * float(matrix.used or 0) * active_target().costs.slab.of(matrix.columns[0].size)
    return tracer.shared(_quadratic_form, matrix, amplitudes, like=np.finfo(amplitudes.dtype).eps, seconds=seconds)


def _quadratic_form(matrix: Matrix, vector: Array, elements_vary: bool = False) -> Array:
    """⟨vector|matrix|vector⟩. The matrix is Hermitian, so the gradient in the vector is twice its image."""

    def measure(vector: Array, elements: Array | None) -> Any:
        image = (matrix._replace(elements=elements) if elements_vary else matrix).times(vector)
        return np.sum(np.conj(vector) * image).real, (vector, image)

    def pull_back(saved: Any, change: Array) -> Any:
        vector, image = saved
        if not elements_vary:
            return [2 * change * image, None]
        outer = change * vector[:, None] * np.conj(np.take(vector, matrix.columns, mode="clip"))
        return [2 * change * image, outer if matrix.elements.dtype.kind == "c" else outer.real]

    expect = tracer.custom_vjp(lambda *args: measure(*args)[0])
    expect.defvjp(measure, pull_back)
    return expect(vector, matrix.elements if elements_vary else None)


def _traced_matrix(terms: Sequence[Term], basis: Array, dtype: Any) -> Matrix:
    """Each element is a sum of weights with signs. Many elements have the same sum, which the program takes once."""
    phases = np.array([paulis.row_phase(term.x, term.z) for term in terms])
    weights = weights_of(terms) * (phases if dtype.kind == "c" and phases.imag.any() else phases.real)
    # Groups of words whose tables of distinct signs have about the same shape are summed by one op.
    by_shape = collections.defaultdict(list)
    for x, numbers in subspace.numbers_by_flips(terms).items():
        rows, columns = subspace.places(x, basis)
        if len(rows):
            signs = paulis.signs(np.array([terms[number].z for number in numbers]), basis[rows, None])
            _, firsts, chosen = np.unique(
                signs.view(f"V{len(numbers)}").ravel(), return_index=True, return_inverse=True
            )
            group = _Group(numbers, signs[firsts], rows, columns, chosen)
            by_shape[len(numbers), (len(firsts) - 1).bit_length()].append(group)
    # The first sum is a zero, for the spare places of the shorter rows.
    sums, count, entries = [weights[:1] * 0], 1, [np.zeros((3, 0), np.int32)]
    for batch in by_shape.values():
        length = max(len(group.signs) for group in batch)
        signs = np.stack([padded(group.signs, length) for group in batch])
        sums.append(np.sum(signs * np.take(weights, [group.numbers for group in batch])[:, None], -1).ravel())
        entries += [np.stack([g.rows, g.columns, count + i * length + g.chosen]) for i, g in enumerate(batch)]
        count += len(sums[-1])
    columns, places = subspace.by_rows(len(basis), *np.hstack(entries))
    elements = np.take(_joined(sums), places.astype(np.uint32), mode="clip")
    return Matrix(columns.astype(np.uint32), _for_amplitudes(elements, dtype))


class _Group(NamedTuple):
    """Words that flip the same qubits, and so have their elements in the same places."""

    numbers: list[int]  # their places among the terms
    signs: Array  # the distinct ways in which they add up, of shape (ways, words)
    rows: Array
    columns: Array
    chosen: Array  # the way of each element


@tracer.outline(inline="never")  # or XLA would take each sum again for every element that has it
def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate(parts)
