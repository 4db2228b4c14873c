"""Qiskit's circuits as blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

import tracer
from blocks.circuits import named
from blocks.circuits.block import Block, Controls, Placed, Qubits
from blocks.circuits.channels import reset
from blocks.circuits.composites import chain, chain_of
from blocks.circuits.exponentials import time_evolve
from blocks.circuits.gates import matblock
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import Measurement, WhenMeasured, measurement, when
from blocks.circuits.trees import walk
from blocks.circuits.values import Array, real_scalar
from blocks.interop.expressions import evaluate
from blocks.interop.hamiltonians import from_qiskit_operator
from blocks.interop.qiskit_names import GATES, class_of, qiskit

_GATES: dict[str, Any] = GATES | {
    "U1Gate": named.shift,
    "U2Gate": lambda φ, λ: named.U3(np.pi / 2, φ, λ),
    "U3Gate": named.U3,
}


class QiskitAnsatz(tracer.Static):
    """A circuit with unbound parameters, as a function from their values, in the order of `names`, to a block."""

    def __init__(self, circuit: Any) -> None:
        self.circuit = circuit.copy()
        self.names: tuple[str, ...] = tuple(parameter.name for parameter in circuit.parameters)
        self.nparameters, self.nqubits = len(self.names), int(circuit.num_qubits)
        block_of(circuit, lambda expression: 1.0)  # Refuse now what a call would.

    def __call__(self, x: Array) -> Block:
        shape = (len(x),) if isinstance(x, list | tuple) else np.shape(x)
        if shape != (self.nparameters,):
            raise ValueError(f"the ansatz takes {self.nparameters} parameters, but the values have the shape {shape}")
        values = {symbol: real_scalar(x[i], "a parameter") for i, symbol in enumerate(self.circuit.parameters)}
        return block_of(self.circuit, lambda expression: evaluate(expression, values))

    def __repr__(self) -> str:
        return f"QiskitAnsatz({self.nqubits} qubits, {self.nparameters} parameters)"


def from_qiskit(item: Any) -> Any:
    """The block of a circuit, without barriers and final measurements, or the Pauli sum of an operator.

    A circuit with unbound parameters gives a `QiskitAnsatz`.
    """
    if not isinstance(item, qiskit().QuantumCircuit):
        return from_qiskit_operator(item)
    if not item.num_qubits:
        raise ValueError("the circuit has no qubits")
    return QiskitAnsatz(item) if item.num_parameters else block_of(item, lambda number: evaluate(number, {}))


def block_of(circuit: Any, number: Callable[[Any], Array]) -> Block:
    """`number` gives the value of each angle."""
    places = map(circuit.find_bit, circuit.clbits)
    names = [f"{at.registers[0][0].name}[{at.registers[0][1]}]" if at.registers else f"{at.index}" for at in places]
    leaves = list(_Reader(number).circuit(circuit, tuple(range(circuit.num_qubits)), (), names))
    return chain_of(circuit.num_qubits, _without_final_measurements(leaves))


def _without_final_measurements(leaves: Sequence[Placed]) -> list[Placed]:
    """A measurement is final if nothing later acts on its qubit or reads its outcome."""
    kept, busy, read = [], set[int](), set[str]()
    for leaf in reversed(leaves):
        block, qubits, controls = leaf
        if isinstance(block, Measurement):
            if qubits[0] not in busy and block.name not in read:
                continue
            read.discard(block.name)
        elif isinstance(block, WhenMeasured):
            read.update(part.name for part in walk(block) if isinstance(part, WhenMeasured))
        if getattr(block, "kind", None) is not named.phase:
            busy.update(qubits, dict(controls))
        kept.append(leaf)
    return kept[::-1]


def _refuse(name: str, reason: str) -> NoReturn:
    raise ValueError(f"`{name}` cannot be made a block: {reason}")


class _Reader:
    """Gives the leaves of operations on `qubits`, under `controls`, whose classical bits have the names `bits`."""

    def __init__(self, number: Callable[[Any], Array]) -> None:
        self.number, self.measured = number, set[str]()

    def circuit(self, circuit: Any, qubits: Qubits, controls: Controls, bits: Sequence[str]) -> Iterator[Placed]:
        qubit_of, name_of = dict(zip(circuit.qubits, qubits)), dict(zip(circuit.clbits, bits))
        yield from _phase(self.number(circuit.global_phase), controls)
        for item in circuit.data:
            op, on, names = item.operation, tuple(qubit_of[q] for q in item.qubits), [name_of[c] for c in item.clbits]
            if class_of(op) == "IfElseOp":
                yield from self.branches(op, on, names, name_of)
            else:
                yield from self.operation(op, on, controls, names)

    def operation(self, op: Any, qubits: Qubits, controls: Controls, bits: Sequence[str] = ()) -> Iterator[Placed]:
        match kind := class_of(op):
            case _ if kind in _GATES:
                gate = _GATES[kind]
                yield Placed(gate(*map(self.number, op.params)) if callable(gate) else gate, qubits, controls)
            case "Barrier" | "Delay":
                pass
            case "GlobalPhaseGate":
                yield from _phase(self.number(op.params[0]), controls)
            case "CUGate":
                *angles, phase = map(self.number, op.params)
                controls += _controls(op, qubits)
                yield Placed(named.U3(*angles), qubits[1:], controls)
                yield from _phase(phase, controls)
            case _ if _is_plainly_controlled(op):
                yield from self.operation(op.base_gate, qubits[op.num_ctrl_qubits :], controls + _controls(op, qubits))
            case "AnnotatedOperation":
                yield from self.modified(op.base_op, op.modifiers, qubits, controls)
            case "UnitaryGate" | "DiagonalGate" | "HamiltonianGate" if not op.is_parameterized():
                matrix = np.diag(op.params) if kind == "DiagonalGate" else op.to_matrix()
                yield Placed(matblock(matrix, op.name), qubits, controls)
            case "PauliEvolutionGate" | "HamiltonianGate":
                yield Placed(time_evolve(evolved_operator(op), self.number(op.params[-1])), qubits, controls)
            case "PauliProductRotationGate":
                yield Placed(
                    time_evolve(from_qiskit_operator(op.pauli()), self.number(op.params[0]) / 2), qubits, controls
                )
            case "Reset":
                yield Placed(reset(), qubits, controls)
            case "Measure":
                self.measured.add(bits[0])
                yield Placed(measurement(bits[0]), qubits, controls)
            case "BoxOp" | "ForLoopOp" if kind == "BoxOp" or isinstance(op.params[0], range | tuple):
                for body in turns_of(op):
                    yield from self.circuit(body, qubits, controls, bits)
            case "Clifford":
                yield from self.circuit(op.to_circuit(), qubits, controls, bits)
            case _ if (definition := getattr(op, "definition", None)) is not None:
                yield from self.circuit(definition, qubits, controls, bits)
            case _ if isinstance(op, qiskit("circuit").Gate) and hasattr(op, "__array__") and op.num_qubits:
                yield Placed(matblock(_matrix(op), op.name), qubits, controls)
            case _:
                _refuse(op.name, "it has no counterpart here, and neither a definition nor a matrix")

    def modified(self, op: Any, modifiers: Sequence[Any], qubits: Qubits, controls: Controls) -> list[Placed]:
        if not modifiers:
            return list(self.operation(op, qubits, controls))
        *inner, last = modifiers
        if class_of(last) == "ControlModifier":
            return self.modified(op, inner, qubits[last.num_ctrl_qubits :], controls + _controls(last, qubits))
        power = -1 if class_of(last) == "InverseModifier" else last.power
        if power != int(power):
            whole = qiskit("circuit").AnnotatedOperation(op, list(modifiers))
            return [Placed(matblock(_matrix(whole), f"{op.name}^{power:g}"), qubits, controls)]
        leaves = self.modified(op, inner, qubits, controls)
        if power < 0:
            leaves = [leaf._replace(block=leaf.block.adjoint()) for leaf in reversed(leaves)]
        return leaves * abs(int(power))

    def branches(self, op: Any, qubits: Qubits, bits: Sequence[str], name_of: Mapping[Any, str]) -> Iterator[Placed]:
        qubits = qubits or (0,)
        size, inner = len(qubits), tuple(range(len(qubits)))
        bodies = [chain_of(size, () if body is None else self.circuit(body, inner, (), bits)) for body in op.params]
        if any(isinstance(part, Measurement) for body in bodies for part in walk(body)):
            _refuse("if_else", "it holds a measurement, whose outcome might then not exist")
        block, otherwise = bodies
        for bit, value in _wanted_bits(op.condition):
            if (name := name_of.get(bit, "")) not in self.measured:  # It still holds 0.
                block = otherwise if value else block
            else:
                options = [(block, value), (otherwise, 1 - value)]
                block = chain(size, [when(name, body, outcome) for body, outcome in options if body.children()])
        yield from placed_leaves(block, qubits)


def _wanted_bits(condition: Any) -> list[tuple[Any, int]]:
    """The value that each bit must have. The bit None holds 0, for a number that is too large for its register."""
    match class_of(condition), getattr(getattr(condition, "op", None), "name", ""):
        case "", _ if isinstance(condition, tuple):
            target, value = condition
            bits = [target] if class_of(target) == "Clbit" else list(target)
            return [(bit, value >> place & 1) for place, bit in enumerate(bits)] + [(None, int(value >> len(bits) > 0))]
        case "Var", _ if class_of(condition.var) == "Clbit":
            return [(condition.var, 1)]
        case "Unary", "LOGIC_NOT" | "BIT_NOT" if len(wanted := _wanted_bits(condition.operand)) == 1:
            return [(bit, 1 - value) for bit, value in wanted]
        case "Binary", "LOGIC_AND" | "BIT_AND":
            return _wanted_bits(condition.left) + _wanted_bits(condition.right)
        case "Binary", "EQUAL" if class_of(condition.right) == "Value":
            if class_of(target := getattr(condition.left, "var", None)) in ("Clbit", "ClassicalRegister"):
                return _wanted_bits((target, condition.right.value))
    _refuse("if_else", f"its condition {condition} is not a bit, its negation, an equality, or an `and` of those")


def _is_plainly_controlled(op: Any) -> bool:
    """Whether its base gate tells all, as it does not with ancillas, many targets, or angles outside its own matrix."""
    if not isinstance(op, qiskit("circuit").ControlledGate) or (base := op.base_gate) is None:
        return False
    # Binding does not reach the definition of a base gate, and a controlled CU gives its U a fourth angle.
    is_known = not base.params or (class_of(base) in (*_GATES, "UnitaryGate", "GlobalPhaseGate") and len(op.params) < 4)
    return is_known and op.num_qubits == op.num_ctrl_qubits + base.num_qubits


def _controls(op: Any, qubits: Qubits) -> Controls:
    return tuple((qubit, op.ctrl_state >> place & 1) for place, qubit in enumerate(qubits[: op.num_ctrl_qubits]))


def _phase(angle: Array, controls: Controls) -> list[Placed]:
    if not tracer.is_traced(angle) and angle == 0:
        return []
    if not controls:
        return [Placed(named.phase(angle), (0,))]
    (qubit, value), others = controls[-1], controls[:-1]
    return [
        Placed(named.shift(angle if value else -angle), (qubit,), others),
        *([] if value else _phase(angle, others)),
    ]


def turns_of(op: Any) -> Iterator[Any]:
    """The body of a `box`, or that of a `for` at each value of its counter."""
    indices, counter, body = op.params if class_of(op) == "ForLoopOp" else ([0], None, op.body)
    for index in indices:
        yield body if counter is None else body.assign_parameters({counter: index}, strict=False)


def evolved_operator(op: Any) -> Block:
    """H, for a `PauliEvolutionGate` or a `HamiltonianGate`."""
    if class_of(op) == "HamiltonianGate":
        return from_qiskit_operator(qiskit("quantum_info").SparsePauliOp.from_operator(op.params[0], atol=0, rtol=0))
    parts = list(map(from_qiskit_operator, op.operator if isinstance(op.operator, list) else [op.operator]))
    return sum(parts[1:], parts[0])


def _matrix(op: Any) -> Array:
    if any(getattr(value, "parameters", None) for value in op.params):
        _refuse(getattr(op, "base_op", op).name, "only its matrix, or a fractional power, is given, and it is unbound")
    return qiskit("quantum_info").Operator(op).data
