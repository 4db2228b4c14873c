"""A Qiskit circuit without the operations that Qiskit's own translation would round, approximate or refuse."""

import functools
from collections.abc import Iterable
from typing import Any

from blocks.circuits.block import Block
from blocks.circuits.paulis import all_commute, pauli_terms
from blocks.circuits.values import Array
from blocks.interop.expressions import evaluate, is_symbolic
from blocks.interop.qiskit_export import circuit_of
from blocks.interop.qiskit_import import block_of, evolved_operator, turns_of
from blocks.interop.qiskit_names import class_of, qiskit
from blocks.interop.synthesis import decomposed

# Qiskit's definitions of these come from its synthesis.
_SYNTHESISED = ("UnitaryGate", "DiagonalGate", "HamiltonianGate", "PauliEvolutionGate")


def expanded(circuit: Any) -> Any:
    result = circuit.copy_empty_like()
    for item in circuit.data:
        op = item.operation
        if class_of(op) == "IfElseOp":
            bodies = [body.copy() for body in op.blocks]
            for body in bodies if not item.qubits else ():  # A phase needs a qubit to be written on.
                body.add_bits(circuit.qubits[:1])
            op = type(op)(op.condition, *map(expanded, bodies))
            result.append(op, item.qubits or circuit.qubits[:1], item.clbits)
        elif class_of(op) in ("Measure", "Reset", "Barrier", "Delay") or _is_translated_exactly(op):
            result.append(item)
        else:
            for part in _parts(op):
                result.compose(part, item.qubits or result.qubits[: part.num_qubits], item.clbits, inplace=True)
    return result


def _is_translated_exactly(op: Any) -> bool:
    """A standard gate or the evolution of commuting terms, with any controls and inverses."""
    match kind := class_of(op):
        case "AnnotatedOperation":
            has_power = any(class_of(modifier) == "PowerModifier" for modifier in op.modifiers)
            return not has_power and class_of(op.base_op) in _standard_classes() and op.base_op.num_qubits > 0
        case "PauliEvolutionGate":
            return all_commute(pauli_terms(evolved_operator(op)) or [])
    return kind in _standard_classes() or kind in ("MCXGate", "MCPhaseGate")


@functools.cache
def _standard_classes() -> set[str]:
    return set(map(class_of, qiskit("circuit.library").get_standard_gate_name_mapping().values()))


def _parts(op: Any) -> Iterable[Any]:
    """Circuits that do together what the operation does."""
    if class_of(op) in ("BoxOp", "ForLoopOp"):
        return map(expanded, turns_of(op))
    is_synthesised = class_of(op) in _SYNTHESISED or isinstance(op, qiskit("circuit").ControlledGate)
    if not is_synthesised and (definition := getattr(op, "definition", None)) is not None:
        return [expanded(definition)]
    alone = qiskit().QuantumCircuit(max(op.num_qubits, 1))
    alone.append(op, range(op.num_qubits))

    # Each expression is one parameter of an ansatz, in which the angles of the decomposition are linear.
    expressions: list[Any] = []

    def noted(angle: Any) -> Array:
        expressions.extend([angle] * is_symbolic(angle))
        return 1.0 if is_symbolic(angle) else evaluate(angle, {})

    def ansatz(x: Array) -> Block:
        values = (x[place] for place in range(len(expressions)))
        return decomposed(block_of(alone, lambda angle: next(values) if is_symbolic(angle) else evaluate(angle, {})))

    block = block_of(alone, noted)
    return [circuit_of(ansatz, expressions) if expressions else circuit_of(decomposed(block), None)]
