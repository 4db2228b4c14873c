"""Writing OpenQASM 2 and 3, through Qiskit's writers."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from blocks.circuits.block import Block
from blocks.circuits.paulis import all_commute, pauli_terms
from blocks.circuits.values import Array
from blocks.interop.qiskit_export import circuit_of
from blocks.interop.qiskit_import import from_qiskit
from blocks.interop.qiskit_names import class_of, qiskit

# Gates of each standard library. Qiskit's writers would define any other, and lose the phase of its definition.
_SHARED = ["id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "rx", "ry", "rz", "cx", "cy", "cz", "ch", "crz", "ccx"]
_BASES = {2: [*_SHARED, "u1", "u3", "cu1"], 3: [*_SHARED, "p", "sx", "swap", "cp", "crx", "cry", "cswap"]}
_WORDS = ["pi", "sin", "cos", "tan", "asin", "acos", "atan", "exp", "ln", "sqrt"]
_SYNTHESIS_ERROR = 1e-10


def to_qasm(
    item: Block | Callable[[Array], Block], version: int = 3, parameters: int | Iterable[Any] | None = None
) -> str:
    """A program that needs only the standard gates. In version 3, an ansatz's `parameters` are its inputs.

    Version 2 has no global phase. It is written as a `u1` and an `rz`, which cancel for a reader that ignores it.
    """
    if version not in _BASES:
        raise ValueError(f"the version of OpenQASM is 2 or 3, not {version!r}")
    # Of Qiskit's writers, only that of version 3 renames a register that is called as a gate or a function is.
    gates = [gate.name for gate in qiskit("qasm2").LEGACY_CUSTOM_INSTRUCTIONS]
    circuit = circuit_of(item, parameters, [*gates, *_WORDS] if version == 2 else ())
    if not all(symbol.name.isidentifier() for symbol in circuit.parameters):  # A reader sorts the inputs by name.
        count = circuit.num_parameters
        circuit.assign_parameters(
            [qiskit("circuit").Parameter(f"x{i:0{len(str(count - 1))}}") for i in range(count)], True
        )
    _check_synthesis(circuit, version)
    circuit, ending = _in_basis(circuit, version), ""
    if version == 3 and isinstance(circuit.global_phase, float) and circuit.global_phase:
        ending, circuit.global_phase = f"gphase({circuit.global_phase!r});\n", 0
    circuit = _with_phases_as_gates(circuit, version)
    try:
        text = (
            qiskit("qasm3").dumps(circuit, disable_constants=True) if version == 3 else qiskit("qasm2").dumps(circuit)
        )
    except qiskit("exceptions").QiskitError as error:
        raise ValueError(error.message) from error
    return f"{text.rstrip()}\n{ending}"


def _in_basis(circuit: Any, version: int) -> Any:
    basis = [*_BASES[version], "measure", "reset", "if_else"]
    try:
        return qiskit().transpile(circuit, basis_gates=basis, optimization_level=0, qubits_initially_zero=False)
    except qiskit("exceptions").QiskitError as error:
        raise ValueError(f"the circuit cannot be written in OpenQASM's standard gates: {error.message}") from error


def _check_synthesis(circuit: Any, version: int) -> None:
    """Qiskit would write a product formula for an evolution, and rounds a matrix that is near a special one."""
    for op in (item.operation for item in circuit.data if not item.is_standard_gate()):
        base = getattr(op, "base_op", op)
        if class_of(base) == "PauliEvolutionGate":
            terms = base.operator if isinstance(base.operator, list) else [base.operator]
            if not all_commute(pauli_terms(sum(map(from_qiskit, terms))) or []):
                raise ValueError("`time_evolve` of terms that do not commute has no exact form in OpenQASM's gates")
        elif class_of(base) == "UnitaryGate":
            alone, matrix = qiskit().QuantumCircuit(op.num_qubits), qiskit("quantum_info").Operator
            alone.append(op, alone.qubits)
            if (error := np.abs(matrix(_in_basis(alone, version)).data - matrix(op).data).max()) > _SYNTHESIS_ERROR:
                raise ValueError(
                    f"`{base.label or base.name}` cannot be exported: Qiskit's gates miss it by {error:.0e}"
                )
        else:
            for body in filter(None, getattr(op, "blocks", None) or [getattr(base, "definition", None)]):
                _check_synthesis(body, version)


def _with_phases_as_gates(circuit: Any, version: int) -> Any:
    """Both writers drop global phases, and version 2 takes one gate for each `if`."""
    result, library = circuit.copy_empty_like(), qiskit("circuit.library")
    result.global_phase = 0
    if circuit.global_phase != 0 and circuit.num_qubits:
        result.append((library.U1Gate if version == 2 else library.PhaseGate)(2 * circuit.global_phase), [0])
        result.rz(-2 * circuit.global_phase, 0)
    for item in circuit.data:
        if item.name != "if_else":
            result.append(item)
            continue
        bodies = [_with_phases_as_gates(body, version) for body in item.operation.blocks]
        for parts in [bodies] if version == 3 or len(bodies) > 1 else ([body] for body in _singly(bodies[0])):
            result.append(item.replace(operation=item.operation.replace_blocks(parts)))
    return result


def _singly(circuit: Any) -> Iterable[Any]:
    for item in circuit.data:
        single = circuit.copy_empty_like()
        single.append(item)
        yield single
