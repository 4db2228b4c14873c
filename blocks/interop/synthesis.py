"""Exact circuits of OpenQASM's standard gates for what is not one of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blocks.circuits import named
from blocks.circuits.block import Block, Placed
from blocks.circuits.composites import chain_of
from blocks.circuits.exponentials import TimeEvolution
from blocks.circuits.gates import ConstantGate
from blocks.circuits.leaves import placed_leaves
from blocks.interop.qiskit_import import from_qiskit
from blocks.interop.qiskit_names import qiskit
from blocks.passes.decompose import Decompose
from blocks.passes.transforming import transform

# Gates of each standard library. Qiskit's writers would define any other, and lose the phase of its definition.
_SHARED = ["id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "rx", "ry", "rz", "cx", "cy", "cz", "ch", "crz", "ccx"]
_BASES = {2: [*_SHARED, "u1", "u3", "cu1"], 3: [*_SHARED, "p", "sx", "swap", "cp", "crx", "cry", "cswap"]}
_OUR_BASIS = ["X", "Y", "Z", "H", "S", "S†", "T", "T†", "Rx", "Ry", "Rz", "shift", "U3", "CNOT", "CZ", "Toffoli"]
# What rounding may leave in a matrix's elements, for each of its rows.
_ROUNDING = 1e-13


def translated(circuit: Any, version: int) -> Any:
    """Qiskit's circuit for it in the gates of that version's library, which is exact for Qiskit's standard gates."""
    basis = [*_BASES[version], "measure", "reset", "if_else"]
    try:
        return qiskit().transpile(circuit, basis_gates=basis, optimization_level=0, qubits_initially_zero=False)
    except qiskit("exceptions").QiskitError as error:
        raise ValueError(f"the circuit cannot be written in OpenQASM's standard gates: {error.message}") from error


def decomposed(block: Block) -> Block:
    """An equal block of Qiskit's standard gates. Its angles may be traced."""
    leaves = [part for leaf in placed_leaves(block) for part in _shortened(leaf)]
    if any(isinstance(leaf.block, TimeEvolution) for leaf in leaves):
        raise ValueError(
            "`time_evolve` of terms that do not commute, on more than three qubits, cannot be written exactly in "
            "OpenQASM's gates: export a product formula, or the `matblock` of its matrix"
        )
    return transform(chain_of(block.nqubits, leaves), [Decompose(_OUR_BASIS)])


def _shortened(leaf: Placed) -> Iterator[Placed]:
    """Qiskit's circuit for a matrix has fewer CNOTs than ours, but it rounds one that is near a special matrix."""
    gate = leaf.block
    if isinstance(gate, ConstantGate) and gate.nqubits > 1 and gate not in named.CONSTANTS and gate.is_unitary:
        circuit = qiskit().QuantumCircuit(gate.nqubits)
        circuit.unitary(gate.elements, circuit.qubits)
        circuit = translated(circuit, 2)
        if np.abs(qiskit("quantum_info").Operator(circuit).data - gate.elements).max() <= _ROUNDING * 2**gate.nqubits:
            yield from placed_leaves(from_qiskit(circuit), leaf.qubits, leaf.controls)
            return
    yield leaf
