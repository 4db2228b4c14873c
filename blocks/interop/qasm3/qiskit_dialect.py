"""Where Qiskit's writer means something else than the specification does. The names that it makes up give it away."""

import re

from openqasm3 import ast

from blocks.interop.qasm3 import library

GATES = {name: library.euler(nangles) for name, nangles in (("U", 3), ("u3", 3), ("u2", 2))}


def has_qiskits_phases(gate: ast.QuantumGateDefinition) -> bool:
    """Whether Qiskit wrote this definition, so that the `GATES` in it lack the specification's phases."""
    qubits = [qubit.name for qubit in gate.qubits]
    match gate.body:
        # Without `stdgates.inc`, Qiskit writes `gate cx c, t { ctrl @ U(pi, 0, pi) c, t; }`.
        case [ast.QuantumGate(name=ast.Identifier(name="U"))] if qubits == ["c", "t"]:
            return re.fullmatch(r"cx(_\d+)?", gate.name.name) is not None
    return qubits[0] == "_gate_q_0"


def counter_type(loop: ast.ForInLoop) -> ast.ClassicalType:
    """Qiskit declares its counter as an `int`, but computes angles with it as a real number, so 1 / 2 is not 0."""
    return ast.FloatType() if re.fullmatch(r"_loop_i_\d+", loop.identifier.name) else loop.type
