"""What a program does once its classical part has run, and the Qiskit circuit of that."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from blocks.circuits.block import Controls, Qubits
from blocks.interop.expressions import is_symbolic
from blocks.interop.qiskit_names import class_of, qiskit, under_controls


class Step(NamedTuple):
    """One of Qiskit's operations. Qubits and bits are given by their numbers."""

    op: Any
    qubits: Qubits = ()
    controls: Controls = ()
    bits: tuple[int, ...] = ()
    # A phase is the program's own, or that of one call of a defined gate, or a fixed part of a built-in gate. The
    # first two are among the block's parameters, and the last is not, since the program does not spell it.
    phase_of: Literal["program", "call", "built-in"] = "program"


class Branch(NamedTuple):
    """The steps for each outcome that a bit may hold."""

    bit: int
    if_zero: "list[Step | Branch]"
    if_one: "list[Step | Branch]"


def _is_phase(step: Step, owner: str) -> bool:
    return class_of(step.op) == "GlobalPhaseGate" and not step.controls and step.phase_of == owner


def as_one_call(body: Sequence[Step]) -> list[Step]:
    """The steps of a defined gate, with its `gphase`s as one at the start."""
    phases = [step.op.params[0] for step in body if _is_phase(step, "program")]
    first = [Step(qiskit("circuit.library").GlobalPhaseGate(sum(phases)), phase_of="call")] if phases else []
    return first + [step for step in body if not _is_phase(step, "program")]


def write(circuit: Any, steps: Sequence[Step | Branch], qubit_of: Mapping[int, Any] | Sequence[Any]) -> None:
    fixed = sum(step.op.params[0] for step in steps if isinstance(step, Step) and _is_phase(step, "built-in"))
    if is_symbolic(fixed):
        circuit.global_phase, fixed = circuit.global_phase + fixed, 0
    for step in steps:
        # The constant phase goes with the first `U`, so that resets at the start stay at the start.
        if fixed and isinstance(step, Step) and class_of(step.op) == "UGate":
            circuit.unitary(np.exp(1j * fixed) * np.eye(2), [qubit_of[step.qubits[0]]])
            fixed = 0
        if isinstance(step, Branch):
            first, second = (step.if_one, step.if_zero) if step.if_one else (step.if_zero, [])
            with circuit.if_test((circuit.clbits[step.bit], bool(step.if_one))) as otherwise:
                write(circuit, first, qubit_of)
            if second:
                with otherwise:
                    write(circuit, second, qubit_of)
        elif _is_phase(step, "program"):
            circuit.global_phase += step.op.params[0]  # In an `if`, Qiskit gives this to the body.
        elif not _is_phase(step, "built-in"):
            qubits = [qubit_of[qubit] for qubit in (*dict(step.controls), *step.qubits)]
            circuit.append(under_controls(step.op, step.controls), qubits, step.bits)


def matrix_of(steps: Sequence[Step], qubits: Qubits) -> Any:
    circuit = qiskit().QuantumCircuit(len(qubits))
    write(circuit, steps, dict(zip(qubits, circuit.qubits)))
    return qiskit("quantum_info").Operator(circuit).data
