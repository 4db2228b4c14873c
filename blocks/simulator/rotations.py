"""Rotations about any involution. Unless that is a Pauli word, checking it takes its matrix."""

import numpy as np

import tracer
from blocks.circuits import gates, matrices, paulis
from blocks.circuits.block import Array, Block, checked, scalar
from blocks.circuits.composites import Put
from blocks.simulator.gate_by_gate import mat


def rot(generator: Block, angle: Array) -> Block:
    """exp(−iθG/2), for a Hermitian `generator` G whose square is the identity, such as a Pauli word."""
    nqubits, angle = checked(generator).nqubits, scalar(angle, "the angle of rot")
    match paulis.pauli_terms(generator):
        case [paulis.Term(x, z, 1 | -1 as sign, ())]:
            word, qubits = paulis.word_of(x, z)
            angle = angle if sign == 1 else -angle
            gate = gates.pauli_rotation(word, angle) if word else gates.phase(-angle / 2)
            return gate if gate.nqubits == nqubits else Put(nqubits, qubits or (0,), gate)
    if isinstance(generator, Put) and not generator.controls:
        return Put(nqubits, generator.qubits, rot(generator.block, angle))
    matrix = mat(generator)
    if tracer.is_traced(matrix):
        raise TypeError("the generator of rot cannot depend on traced values")
    if not (gates.is_close(matrix, matrix.conj().T) and gates.is_close(matrix @ matrix, np.eye(len(matrix)))):
        raise ValueError("the generator of rot must be Hermitian, and its square the identity")
    return gates.Parametrised("rot", matrices.rot, angle, generator=gates.ConstantGate(generator.label(), matrix))
