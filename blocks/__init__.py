"""Quantum gates and circuits as blocks, which `tracer` compiles. Everything here also works outside a trace."""

import tracer
from blocks.circuits.block import Block
from blocks.circuits.composites import chain, control, kron, put, repeat
from blocks.circuits.gates import CNOT, CZ, I2, SWAP, H, Rx, Ry, Rz, S, T, Toffoli, X, Y, Z, matblock, phase, shift
from blocks.circuits.paulis import pauli, pauli_sum
from blocks.passes import FuseGates
from blocks.simulator.gate_by_gate import mat
from blocks.simulator.rotations import rot
from blocks.simulator.state import State, apply, expect, probs, statevec, zero_state

tracer.mark_library(__file__)

__all__ = [
    "CNOT",
    "CZ",
    "I2",
    "SWAP",
    "Block",
    "FuseGates",
    "H",
    "Rx",
    "Ry",
    "Rz",
    "S",
    "State",
    "T",
    "Toffoli",
    "X",
    "Y",
    "Z",
    "apply",
    "chain",
    "control",
    "expect",
    "kron",
    "mat",
    "matblock",
    "pauli",
    "pauli_sum",
    "phase",
    "probs",
    "put",
    "repeat",
    "rot",
    "shift",
    "statevec",
    "zero_state",
]
