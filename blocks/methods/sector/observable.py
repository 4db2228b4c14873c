"""The expectation of a sum of Pauli words in a state that is zero outside a sector."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import paulis
from blocks.circuits.paulis import Term
from blocks.circuits.values import Array
from blocks.methods import subspace
from blocks.methods.target import active_target
from blocks.methods.vectors.pauli_sums import weights_of


def suits(terms: Sequence[Term], basis: Array) -> bool:
    """Whether the operator is better applied in the sector than to the whole state."""
    lookups = len(basis) * len({term.x for term in terms})
    return paulis.has_real_weights(terms) and lookups <= active_target().most_lookups


def expectation(terms: Sequence[Term], basis: Array, amplitudes: Array) -> Array:
    """The terms must be ones that the sector `suits`."""
    if any(term.factors for term in terms):
        columns, elements = _traced_elements(terms, basis, amplitudes.dtype.kind == "c")
    else:
        columns, elements = subspace.by_rows(len(basis), *subspace.all_entries(subspace.grouped(terms), basis))
    is_real = amplitudes.dtype.kind != "c" or elements.dtype.kind != "c"
    elements = elements.real.astype(amplitudes.real.dtype) if is_real else elements.astype(amplitudes.dtype)
    columns, varying = columns.astype(np.uint32), [elements] if tracer.is_traced(elements) else []

    def measure(vector: Array, *varying: Array) -> Any:
        image = subspace.times(varying[0] if varying else elements, columns, vector)
        return np.sum(np.conj(vector) * image).real, (vector, image)

    def pull_back(saved: Any, change: Array) -> Any:
        vector, image = saved
        outer = (change * vector[:, None] * np.conj(np.take(vector, columns, mode="clip")) for _ in varying)
        return [2 * change * image, *(item.real if is_real else item for item in outer)]

    expect = tracer.custom_vjp(lambda *args: measure(*args)[0])
    expect.defvjp(measure, pull_back)
    return expect(amplitudes, *varying)


def _traced_elements(terms: Sequence[Term], basis: Array, is_complex: bool) -> tuple[Array, Array]:
    """The columns and elements by row. Each element is a signed sum of weights, and equal sums are taken once."""
    phases = np.array([paulis.row_phase(term.x, term.z) for term in terms])
    weights = weights_of(terms) * (phases if is_complex and phases.imag.any() else phases.real)
    by_width = collections.defaultdict(list)
    for x, numbers in subspace.numbers_by_flips(terms).items():
        rows, columns = subspace.places(x, basis)
        if len(rows):
            signs = paulis.signs(np.array([terms[number].z for number in numbers]), basis[rows, None])
            _, firsts, chosen = np.unique(
                signs.view(f"V{len(numbers)}").ravel(), return_index=True, return_inverse=True
            )
            by_width[len(numbers), (len(firsts) - 1).bit_length()].append(
                (numbers, signs[firsts], rows, columns, chosen)
            )
    sums, count, entries = [weights[:1] * 0], 1, [np.zeros((3, 0), np.int32)]
    for batch in by_width.values():
        length = max(len(group[1]) for group in batch)
        signs = np.stack([np.pad(group[1], ((0, length - len(group[1])), (0, 0))) for group in batch])
        sums.append(np.sum(signs * np.take(weights, [group[0] for group in batch])[:, None], -1).ravel())
        entries += [np.stack([*group[2:4], count + i * length + group[4]]) for i, group in enumerate(batch)]
        count += len(sums[-1])
    columns, places = subspace.by_rows(len(basis), *np.hstack(entries))
    return columns, np.take(_joined(sums), places.astype(np.uint32), mode="clip")


@tracer.outline(inline="never")  # or XLA would take each sum again for every element that has it
def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate(parts)
