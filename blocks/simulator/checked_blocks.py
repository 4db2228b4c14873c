"""The blocks whose making takes a matrix or a state: rotations about involutions, reflections and general noise."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import tracer
from blocks.circuits import channels, gates, named, paulis, structure
from blocks.circuits.block import Add, Block, Chain, checked
from blocks.circuits.composites import Put
from blocks.circuits.exponentials import Projector, Reflection
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.parametrised import evolution_kind
from blocks.circuits.values import Array, real_scalar
from blocks.methods import sizes
from blocks.methods.vectors import linear_maps
from blocks.simulator import properties
from blocks.simulator.preparation import from_vector
from blocks.simulator.state import State, statevec


def rot(generator: Block, angle: Array) -> Block:
    """exp(−iθG/2), for a Hermitian `generator` G whose square is the identity, such as a Pauli word."""
    nqubits, angle = checked(generator).nqubits, real_scalar(angle, "the angle of rot")
    match paulis.pauli_terms(generator):
        case [paulis.Term(x, z, 1 | -1 as sign, ())]:
            word, qubits = paulis.word_of(x, z)
            angle = angle if sign == 1 else -angle
            gate = named.word_rotation(word)(angle) if word else named.phase(-angle / 2)
            return gate if gate.nqubits == nqubits else Put(nqubits, qubits or (0,), gate)
    if isinstance(generator, Put) and not generator.controls:
        return Put(nqubits, generator.qubits, rot(generator.block, angle))
    if structure.has_traced_values(generator):
        raise TypeError("the generator of rot cannot depend on traced values: use time_evolve")
    with tracer.outside_any_trace():
        sizes.require_room("matrix", nqubits, complex, plain_copies=3)
    matrix = linear_maps.plain_matrix(placed_leaves(generator), nqubits)
    if not (gates.is_close(matrix, matrix.conj().T) and gates.is_close(matrix @ matrix, np.eye(len(matrix)))):
        raise ValueError("the generator of rot must be Hermitian, and its square the identity: or use time_evolve")
    return evolution_kind(gates.ConstantGate(generator.label(), matrix), "rot")(angle)


def projector(state: Any) -> Projector:
    """|v⟩⟨v|, for a pure state or a vector, which is normalised first."""
    unit = from_vector(statevec(state) if isinstance(state, State) else state, complex, normalize=True)
    if unit.batch_shape:
        raise ValueError(f"a projector takes one vector, not a batch of {unit.batch_shape}")
    return Projector(unit.flat())


def reflect(state: Any, angle: Array = np.pi) -> Block:
    """exp(−iθ|v⟩⟨v|), which by default is I − 2|v⟩⟨v|."""
    return Reflection(projector(state), real_scalar(angle, "the angle of reflect"))


def _operators(given: Iterable[Any]) -> list[Block]:
    operators = [item if isinstance(item, Block) else gates.matblock(item) for item in given]
    if len({block.nqubits for block in operators}) != 1:
        raise ValueError(f"a channel needs operators of one size, not on {[b.nqubits for b in operators]} qubits")
    return operators


def _preserves_trace(operators: Sequence[Block]) -> bool:
    """Whether the sum of K†K is the identity. Operators with traced values are taken on trust."""
    total = Add(block.adjoint() @ block for block in operators)
    return structure.has_traced_values(total) or properties.are_equal(total, Chain([], total.nqubits), channels.SLACK)


def kraus(operators: Iterable[Any]) -> Block:
    """ρ → Σ K ρ K†, for matrices or blocks K."""
    blocks = _operators(operators)
    if not _preserves_trace(blocks):
        raise ValueError("the Kraus operators do not preserve the trace: the sum of K†K must be the identity")
    return channels.weighted_channel("kraus", [1.0] * len(blocks), blocks)


def mixed_unitary(probabilities: Iterable[Array], unitaries: Iterable[Any]) -> Block:
    """Each of the matrices or blocks, with its probability."""
    weights, blocks = list(map(channels.probability, probabilities)), _operators(unitaries)
    if len(weights) != len(blocks):
        raise ValueError(f"there are {len(weights)} probabilities for {len(blocks)} unitaries")
    if not any(map(tracer.is_traced, weights)) and abs(sum(weights) - 1) > channels.SLACK:
        raise ValueError(f"the probabilities must add up to 1, not {sum(weights)}")
    if not all(structure.shows_unitary(block) or _preserves_trace([block]) for block in blocks):
        raise ValueError("each operator of mixed_unitary must be unitary: for others, use kraus")
    return channels.weighted_channel("mixed_unitary", weights, blocks)
