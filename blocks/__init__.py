"""Quantum gates and circuits as blocks, which `tracer` compiles. Everything here also works outside a trace."""

import tracer
from blocks.chemistry import CurvePoint, Molecule, dissociation_curve, number_operator, s_squared_operator, sz_operator
from blocks.circuits.block import Block
from blocks.circuits.channels import (
    amplitude_damping,
    bit_flip,
    depolarising,
    pauli_error,
    phase_damping,
    phase_flip,
    reset,
    thermal_relaxation,
)
from blocks.circuits.composites import chain, control, kron, put, repeat, subroutine
from blocks.circuits.counting import depth, gatecount
from blocks.circuits.definitions import gate
from blocks.circuits.exponentials import time_evolve
from blocks.circuits.gates import matblock
from blocks.circuits.measurements import measurement, when
from blocks.circuits.named import (
    CNOT,
    CZ,
    I2,
    ISWAP,
    P0,
    P1,
    SWAP,
    SX,
    U3,
    H,
    ISWAPdag,
    Pd,
    Pu,
    Rx,
    Rxx,
    Ry,
    Ryy,
    Rz,
    Rzz,
    S,
    Sdag,
    SXdag,
    T,
    Tdag,
    Toffoli,
    X,
    Y,
    Z,
    double_excitation,
    fSim,
    phase,
    shift,
    single_excitation,
)
from blocks.circuits.parameters import dispatch, parameters
from blocks.circuits.paulis import pauli, pauli_sum
from blocks.circuits.simplification import simplify
from blocks.drawing import draw, plot
from blocks.interop import QiskitAnsatz, from_openfermion, from_pennylane, from_qasm, from_qiskit, to_qasm, to_qiskit
from blocks.library.algorithms import hadamard_test, phase_estimation, qft, swap_test
from blocks.library.ansatzes import (
    excitation,
    excitation_generator,
    qaoa,
    uccsd,
    uccsd_excitations,
    variational_circuit,
)
from blocks.library.models import heisenberg, ising, maxcut
from blocks.methods.fuse_gates import FuseGates
from blocks.passes.cancel_inverses import CancelInverses
from blocks.passes.circuit import Circuit, CircuitPass
from blocks.passes.decompose import Decompose
from blocks.passes.merge_rotations import MergeRotations
from blocks.passes.rules import RULES, rule
from blocks.passes.transforming import transform
from blocks.simulator.application import apply
from blocks.simulator.checked_blocks import kraus, mixed_unitary, projector, reflect, rot
from blocks.simulator.expectation import expect
from blocks.simulator.information import entropy, fidelity, partial_trace, tracedist
from blocks.simulator.matrices import mat, superoperator
from blocks.simulator.preparation import (
    density_matrix,
    from_vector,
    ghz_state,
    product_state,
    random_state,
    uniform_state,
    zero_state,
)
from blocks.simulator.properties import commutes, is_hermitian, is_unitary
from blocks.simulator.sampling import measure, probs, sample
from blocks.simulator.state import DensityMatrix, State, stack_states, statevec
from blocks.variational import AdaptResult, CheckpointError, Eigensolver, NaturalGradient, VQEResult, adapt_vqe, vqe

tracer.mark_library(__file__)

__all__ = [
    "CNOT",
    "CZ",
    "I2",
    "ISWAP",
    "P0",
    "P1",
    "RULES",
    "SWAP",
    "SX",
    "U3",
    "AdaptResult",
    "Block",
    "CancelInverses",
    "CheckpointError",
    "Circuit",
    "CircuitPass",
    "CurvePoint",
    "Decompose",
    "DensityMatrix",
    "Eigensolver",
    "FuseGates",
    "H",
    "ISWAPdag",
    "MergeRotations",
    "Molecule",
    "NaturalGradient",
    "Pd",
    "Pu",
    "QiskitAnsatz",
    "Rx",
    "Rxx",
    "Ry",
    "Ryy",
    "Rz",
    "Rzz",
    "S",
    "SXdag",
    "Sdag",
    "State",
    "T",
    "Tdag",
    "Toffoli",
    "VQEResult",
    "X",
    "Y",
    "Z",
    "adapt_vqe",
    "amplitude_damping",
    "apply",
    "bit_flip",
    "chain",
    "commutes",
    "control",
    "density_matrix",
    "depolarising",
    "depth",
    "dispatch",
    "dissociation_curve",
    "double_excitation",
    "draw",
    "entropy",
    "excitation",
    "excitation_generator",
    "expect",
    "fSim",
    "fidelity",
    "from_openfermion",
    "from_pennylane",
    "from_qasm",
    "from_qiskit",
    "from_vector",
    "gate",
    "gatecount",
    "ghz_state",
    "hadamard_test",
    "heisenberg",
    "is_hermitian",
    "is_unitary",
    "ising",
    "kraus",
    "kron",
    "mat",
    "matblock",
    "maxcut",
    "measure",
    "measurement",
    "mixed_unitary",
    "number_operator",
    "parameters",
    "partial_trace",
    "pauli",
    "pauli_error",
    "pauli_sum",
    "phase",
    "phase_damping",
    "phase_estimation",
    "phase_flip",
    "plot",
    "probs",
    "product_state",
    "projector",
    "put",
    "qaoa",
    "qft",
    "random_state",
    "reflect",
    "repeat",
    "reset",
    "rot",
    "rule",
    "s_squared_operator",
    "sample",
    "shift",
    "simplify",
    "single_excitation",
    "stack_states",
    "statevec",
    "subroutine",
    "superoperator",
    "swap_test",
    "sz_operator",
    "thermal_relaxation",
    "time_evolve",
    "to_qasm",
    "to_qiskit",
    "tracedist",
    "transform",
    "uccsd",
    "uccsd_excitations",
    "uniform_state",
    "variational_circuit",
    "vqe",
    "when",
    "zero_state",
]
