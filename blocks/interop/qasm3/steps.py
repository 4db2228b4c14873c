"""What a program does once its classical part has run, and the Qiskit circuit of that."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from blocks.circuits.block import Controls, Qubits
from blocks.interop.qiskit_names import class_of, qiskit, under_controls


class Step(NamedTuple):
    """One of Qiskit's operations. Qubits and bits are given by their numbers."""

    op: Any
    qubits: Qubits = ()
    controls: Controls = ()
    bits: tuple[int, ...] = ()


class Branch(NamedTuple):
    """The steps for each outcome that a bit may hold."""

    bit: int
    if_zero: "list[Step | Branch]"
    if_one: "list[Step | Branch]"


def write(circuit: Any, steps: Sequence[Step | Branch], qubit_of: Mapping[int, Any] | Sequence[Any]) -> None:
    for step in steps:
        if isinstance(step, Branch):
            first, second = (step.if_one, step.if_zero) if step.if_one else (step.if_zero, [])
            with circuit.if_test((circuit.clbits[step.bit], bool(step.if_one))) as otherwise:
                write(circuit, first, qubit_of)
            if second:
                with otherwise:
                    write(circuit, second, qubit_of)
        elif class_of(step.op) == "GlobalPhaseGate" and not step.controls:
            circuit.global_phase += step.op.params[0]  # In an `if`, Qiskit gives this to the body.
        else:
            qubits = [qubit_of[qubit] for qubit in (*dict(step.controls), *step.qubits)]
            circuit.append(under_controls(step.op, step.controls), qubits, step.bits)


def matrix_of(steps: Sequence[Step], qubits: Qubits) -> Any:
    circuit = qiskit().QuantumCircuit(len(qubits))
    write(circuit, steps, dict(zip(qubits, circuit.qubits)))
    return qiskit("quantum_info").Operator(circuit).data
