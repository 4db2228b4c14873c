"""Spin models on any graph, in terms of Pauli matrices."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits.block import Block
from blocks.circuits.composites import qubit_count
from blocks.circuits.paulis import pauli_sum
from blocks.circuits.values import Array, is_number

Edge = tuple[int, int, Array]


def ring(nqubits: int) -> list[tuple[int, int]]:
    return [(qubit, (qubit + 1) % nqubits) for qubit in range(nqubits if nqubits > 2 else nqubits - 1)]


def weighted_edges(nqubits: int, edges: Any, periodic: bool = True) -> list[Edge]:
    """From pairs, triples with a weight, or a NetworkX graph. None is a ring, or a line if not `periodic`."""
    if edges is None:
        edges = ring(qubit_count(nqubits))[: None if periodic else nqubits - 1]
    elif hasattr(edges, "edges"):
        edges = edges.edges(data="weight", default=1.0)
    found = [tuple(edge) if isinstance(edge, Iterable) else (edge,) for edge in edges]
    for edge in found:
        if len(edge) not in (2, 3):
            raise ValueError(f"an edge is two qubits and perhaps a weight, not {edge}")
    return [(edge[0], edge[1], edge[2] if edge[2:] else 1.0) for edge in found]


def _each(given: Any, count: int, role: str) -> Sequence[Array]:
    if not is_number(given) and len(given) != count:
        raise ValueError(f"{role} is one number or {count} of them, not {len(given)}")
    return [given] * count if is_number(given) else list(given)


def _model(nqubits: int, terms: Iterable[tuple[Array, str, Sequence[int]]]) -> Block:
    return pauli_sum(nqubits, (term for term in terms if tracer.is_traced(term[0]) or np.any(term[0])))


def heisenberg(nqubits: int, edges: Any = None, coupling: Any = 1.0, field: Any = 0.0, periodic: bool = True) -> Block:
    """Σ w (Jx XX + Jy YY + Jz ZZ) + Σ h Z. `coupling` is one J or three, and `field` one h or one for each qubit."""
    couplings = list(zip(_each(coupling, 3, "the coupling"), ("XX", "YY", "ZZ")))
    bonds = [(w * j, word, (a, b)) for a, b, w in weighted_edges(nqubits, edges, periodic) for j, word in couplings]
    return _model(nqubits, [*bonds, *((h, "Z", [q]) for q, h in enumerate(_each(field, nqubits, "the field")))])


def ising(nqubits: int, edges: Any = None, coupling: Any = 1.0, field: Any = 0.0, periodic: bool = True) -> Block:
    """Σ w J ZZ + Σ h X. The transverse `field` is one h or one for each qubit."""
    bonds = [(w * coupling, "ZZ", (a, b)) for a, b, w in weighted_edges(nqubits, edges, periodic)]
    return _model(nqubits, [*bonds, *((h, "X", [q]) for q, h in enumerate(_each(field, nqubits, "the field")))])


def maxcut(nqubits: int, edges: Any) -> Block:
    """Σ w (ZZ − 1) / 2, which in a basis state is minus the weight of the cut."""
    found = weighted_edges(nqubits, edges)
    return _model(nqubits, [*((w / 2, "ZZ", (a, b)) for a, b, w in found), *((-w / 2, "", ()) for _, _, w in found)])
