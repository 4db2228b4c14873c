"""Whether blocks are unitary, Hermitian or commute.

Their structure answers where it can. Otherwise the equation is tried on a random vector, with no dense matrix.
"""

import numpy as np

import tracer
from blocks.circuits import paulis, structure
from blocks.circuits.block import Add, Block, Chain, checked
from blocks.circuits.gates import TOLERANCE, ConstantGate, Gate
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.trees import walk
from blocks.methods import sizes
from blocks.methods.vectors import linear_maps


def is_unitary(block: Block) -> bool:
    """Whether its adjoint undoes it."""
    if not all(part.is_linear for part in walk(checked(block))):
        return False
    return structure.shows_unitary(block) or are_equal(block.adjoint() @ block, Chain([], block.nqubits))


def is_hermitian(block: Block) -> bool:
    """Whether it has the matrix of its adjoint."""
    if not all(part.is_linear for part in walk(checked(block))):
        return False
    return structure.shows_hermitian(block) or are_equal(block.adjoint(), block)


def commutes(a: Block, b: Block) -> bool:
    """Whether the order of the two makes no difference."""
    forward, backward = checked(a) @ b, b @ a
    sides = [paulis.pauli_terms(side) for side in (a, b)]
    if sides[0] is not None and sides[1] is not None:
        left = paulis.commutator(sides[0], sides[1])
        # A product of gates that is multiplied out leaves rounding errors as terms, so a vector decides for those.
        if not left or (_is_sum_of_words(a) and _is_sum_of_words(b) and not any(term.factors for term in left)):
            return not left
    return _support(a).isdisjoint(_support(b)) or are_equal(forward, backward)


def _is_sum_of_words(block: Block) -> bool:
    return all(
        isinstance(part, ConstantGate) and part in paulis.LETTERS for part in walk(block) if isinstance(part, Gate)
    )


def _support(block: Block) -> set[int]:
    found, pending = set[int](), placed_leaves(block)
    while pending:
        block, qubits, controls = pending.pop()
        found.update(() if block.children() else qubits, dict(controls))
        pending += [leaf for child in block.children() for leaf in placed_leaves(child, qubits)]
    return found


def are_equal(a: Block, b: Block, tolerance: float = TOLERANCE) -> bool:
    """Whether two blocks have the same matrix."""
    sides = [paulis.pauli_terms(side) for side in (a, b)]
    if sides[0] is not None and sides[1] is not None:
        difference = paulis.collected([*sides[0], *(term._replace(coefficient=-term.coefficient) for term in sides[1])])
        largest = max((abs(term.coefficient) for side in sides for term in side or ()), default=0)
        left = [term for term in difference if abs(term.coefficient) > tolerance * largest]
        if not any(term.factors for term in left):
            return not left
    if structure.has_traced_values(Add([a, b])):
        raise TypeError("the answer depends on traced values, so it is not known while tracing")
    support = sorted(_support(a) | _support(b)) or [0]
    places = tuple(support.index(qubit) if qubit in support else 0 for qubit in range(a.nqubits))
    with tracer.outside_any_trace():
        sizes.require_room("state", len(support), complex, plain_copies=4)
        vector = np.random.default_rng(0).normal(size=2 << len(support)).view(complex)
        images = [linear_maps.apply(placed_leaves(side, places), vector) for side in (a, b)]
    return bool(np.linalg.norm(images[0] - images[1]) <= tolerance * max(map(np.linalg.norm, images)))
