"""The Jordan–Wigner form of OpenFermion's operators. Its own transform drops weights below 1e-8."""

import collections
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from blocks.circuits import paulis
from blocks.circuits.paulis import Term

Product = Sequence[tuple[int, int]]  # each factor's mode, and 1 if it creates or 0 if it annihilates
# Integrals are symmetric only up to their rounding, which leaves imaginary weights of this size beside the largest.
_ASYMMETRY = 1e-13


def jordan_wigner(products: Iterable[tuple[Product, complex]]) -> list[Term]:
    """The terms of a weighted sum of products, without what rounding leaves of weights that cancel."""
    shares = collections.defaultdict[tuple[int, int], list[complex]](list)
    for product, weight in products:
        terms = [Term(0, 0)]
        for mode, creates in product:
            factor = _ladder(int(mode), creates)
            terms = paulis.collected(paulis.product_of(term, half) for term in terms for half in factor)
        for x, z, coefficient, _ in terms:
            shares[x, z].append(coefficient * weight)
    totals = [complex(_total([w.real for w in each]), _total([w.imag for w in each])) for each in shares.values()]
    weights = np.array(totals, complex)
    if np.abs(weights.imag).max(initial=0) <= _ASYMMETRY * np.abs(weights).max(initial=0) < np.inf:
        weights = weights.real
    return [Term(x, z, weight) for (x, z), weight in zip(shares, weights.tolist()) if weight]


def _total(parts: Sequence[float]) -> float:
    total = sum(parts)
    return 0.0 if abs(total) <= np.finfo(float).eps * sum(map(abs, parts)) < np.inf else total


@functools.lru_cache(1024)
def _ladder(mode: int, creates: int) -> tuple[Term, Term]:
    """Z…Z (X ∓ iY) / 2."""
    bit = 1 << mode
    return Term(bit, bit - 1, 0.5), Term(bit, 2 * bit - 1, -0.5j if creates else 0.5j)


def products_of(interaction: Any) -> Iterator[tuple[Product, complex]]:
    """Those of an `InteractionOperator`, with the four orders of a two-body product taken together."""
    yield (), complex(interaction.constant)
    one_body, two_body = interaction.one_body_tensor, interaction.two_body_tensor.astype(complex)
    two_body = two_body - two_body.swapaxes(0, 1)
    is_ordered = np.tri(len(one_body), k=-1, dtype=bool)
    two_body = np.where(is_ordered[..., None, None] & is_ordered, two_body - two_body.swapaxes(2, 3), 0)
    for tensor, creates in (one_body, (1, 0)), (two_body, (1, 1, 0, 0)):
        # An element that a symmetry forbids is left as rounding, and would only add terms.
        noise = np.finfo(float).eps * np.abs(tensor[np.isfinite(tensor)]).max(initial=0)
        for modes in np.argwhere(~(np.abs(tensor) <= noise)).tolist():
            yield list(zip(modes, creates)), complex(tensor[tuple(modes)])
