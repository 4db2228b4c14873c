"""Blocks as Qiskit's circuits and operators."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

import tracer
from blocks.circuits import named, paulis
from blocks.circuits.block import Add, Block, Controls, Placed, Qubits, Scale, checked
from blocks.circuits.channels import Channel, reset
from blocks.circuits.composites import chain_of
from blocks.circuits.exponentials import Reflection, TimeEvolution, time_evolve
from blocks.circuits.gates import ConstantGate, Gate, is_close, is_unitary_matrix
from blocks.circuits.leaves import placed_leaves, weights_apart
from blocks.circuits.measurements import Measurement, When, WhenMeasured
from blocks.circuits.parametrised import Parametrised
from blocks.circuits.structure import has_traced_values, is_phase
from blocks.circuits.values import Array
from blocks.interop.expressions import linear_expressions
from blocks.interop.preparation import preparation
from blocks.interop.qiskit_import import QiskitAnsatz
from blocks.interop.qiskit_names import GATES, qiskit, under_controls, unused_name
from blocks.interop.synthesis import decomposed
from blocks.methods.vectors.linear_maps import plain_matrix

_CLASSES: dict[object, str] = {gate: name for name, gate in GATES.items()}
# A sum on at most this many qubits is written as its matrix, if that is unitary.
_WIDEST_SUM = 6


def to_qiskit(item: Block | Callable[[Array], Block], parameters: int | Iterable[Any] | None = None) -> Any:
    """A block as a `QuantumCircuit`, or as a `SparsePauliOp` if it is a Pauli word or holds a sum.

    An ansatz gives a circuit with unbound `parameters`: Qiskit's own, or a count, for a vector named x.
    """
    if isinstance(item, Block) and _is_operator(item) and parameters is None:
        return _operator(item)
    return circuit_of(item, parameters)


def circuit_of(item: Any, parameters: Any, reserved: Collection[str] = (), needs_gates: bool = False) -> Any:
    """No register gets one of the `reserved` names. With `needs_gates`, an evolution is decomposed where it can be."""
    if not callable(item):
        if parameters is not None:
            raise TypeError("`parameters` goes with an ansatz, which is a function from the parameters to a block")
        return _Writer(checked(item), reserved, needs_gates).circuit
    if hasattr(parameters, "__index__"):
        parameters = qiskit("circuit").ParameterVector("x", parameters)
    if isinstance(item, QiskitAnsatz):
        return item.circuit.copy() if parameters is None else item.circuit.assign_parameters(list(parameters))
    if parameters is None:
        raise TypeError("say how many parameters the ansatz takes, as in `parameters=4`")
    symbols, circuits = list(parameters), []

    # The trace finds the gates, and shows that they do not depend on the values.
    @tracer.jit
    def angles(x: Array) -> Array:
        writer = _Writer(checked(item(x)), reserved, needs_gates, is_ansatz=True)
        circuits.append((writer.circuit, list(writer.angles)))
        return np.stack([*writer.angles.values(), 0.0])

    expressions = linear_expressions(angles, symbols)
    circuit, placeholders = circuits[0]
    return circuit.assign_parameters(dict(zip(placeholders, expressions)))


def _is_operator(block: Block) -> bool:
    while isinstance(block, Scale) and is_phase(block.weight):
        block = block.block
    parts = (leaf.block for leaf in weights_apart(placed_leaves(block), is_phase))
    return isinstance(block, paulis.Pauli) or any(
        isinstance(part, Add) or (isinstance(part, Scale) and not is_phase(part.weight)) for part in parts
    )


def _operator(block: Block) -> Any:
    terms = paulis.pauli_terms(block)
    if terms is None or any(term.factors for term in terms):
        _refuse(block, "an operator must be a short sum of Pauli words, with weights that are not traced")
    entries = [(*paulis.word_of(term.x, term.z), term.coefficient) for term in terms]
    return qiskit("quantum_info").SparsePauliOp.from_sparse_list(entries, block.nqubits)


def _matrix(block: Block) -> Array:
    return block.matrix(complex) if isinstance(block, Gate) else plain_matrix(placed_leaves(block), block.nqubits)


def _refuse(block: Block, reason: str) -> NoReturn:
    raise ValueError(f"`{block.label()}` cannot be exported: {reason}")


class _Writer:
    """Makes the `circuit` of a block. In an ansatz, each traced angle gets a parameter of its own, in `angles`."""

    def __init__(self, block: Block, reserved: Collection[str], needs_gates: bool, is_ansatz: bool = False) -> None:
        self.library, self.reserved, self.is_ansatz = qiskit("circuit.library"), reserved, is_ansatz
        self.needs_gates = needs_gates
        self.circuit = qiskit().QuantumCircuit(block.nqubits)
        self.angles: dict[Any, Array] = {}
        self.registers: dict[str, Any] = {}
        self.write(block, tuple(range(block.nqubits)), ())

    def angle(self, angle: Array) -> Any:
        if not tracer.is_traced(angle):
            return angle
        if not self.is_ansatz:
            raise ValueError("a block with traced angles cannot be exported: export the ansatz that makes it")
        parameter = qiskit("circuit").Parameter(f"angle {len(self.angles)}")
        self.angles[parameter] = angle
        return parameter

    def append(self, gate: Any, qubits: Sequence[int], controls: Controls) -> None:
        self.circuit.append(under_controls(gate, controls), [*dict(controls), *qubits])

    def write(self, block: Block, qubits: Qubits, controls: Controls) -> None:
        for leaf in weights_apart(placed_leaves(block, qubits, controls), is_phase):
            if not isinstance(leaf.block, When) or tracer.is_traced(leaf.block.condition):
                (self.linear if leaf.block.is_linear else self.classical)(named.canonical(leaf))
            elif leaf.block.condition:
                self.write(leaf.block.block, leaf.qubits, leaf.controls)

    def linear(self, leaf: Placed) -> None:
        block, qubits, controls = leaf
        kind = block.kind if isinstance(block, Parametrised) else None
        if name := _CLASSES.get(block if isinstance(block, ConstantGate) else kind):
            self.append(getattr(self.library, name)(*map(self.angle, block.angles)), qubits, controls)
        elif kind is named.phase:
            self.phase(self.angle(block.angles[0]), controls)
        elif kind is named.fSim:
            self.append(self.library.XXPlusYYGate(self.angle(2 * block.angles[0])), qubits, controls)
            self.write(named.shift(-block.angles[1]), qubits[1:], (*controls, (qubits[0], 1)))
        elif kind and kind.word:
            self.evolve(paulis.pauli(block.nqubits, kind.word), block.angles[0] / 2, leaf)
        elif kind and kind.generator and has_traced_values(block):
            terms = paulis.terms_of_matrix(kind.generator.elements, tuple(range(block.nqubits)))
            words = [(term.coefficient.real, *paulis.word_of(term.x, term.z)) for term in terms]
            generator = paulis.pauli_sum(block.nqubits, words)
            if paulis.all_commute(terms):
                self.write(time_evolve(generator, block.angles[0] / 2), qubits, controls)
            elif self.needs_gates:
                self.write(decomposed(chain_of(size := self.circuit.num_qubits, [leaf])), tuple(range(size)), ())
            else:
                self.evolve(generator, block.angles[0] / 2, leaf)
        elif isinstance(block, TimeEvolution):
            self.evolve(block.hamiltonian, block.angles[0], leaf)
        elif isinstance(block, Scale) and is_phase(block.weight):
            self.phase(float(np.angle(block.weight)), controls)
        elif isinstance(block, Reflection) and not tracer.is_traced(block.projector.vector):
            prepare = preparation(block.projector.vector)
            self.write(prepare.adjoint(), qubits, ())
            self.phase(self.angle(-block.angles[0]), (*controls, *((qubit, 0) for qubit in qubits)))
            self.write(prepare, qubits, ())
        elif has_traced_values(block) or not (isinstance(block, Gate) or block.nqubits <= _WIDEST_SUM):
            _refuse(block, "Qiskit has no such gate, and it has no fixed matrix on a few qubits")
        elif not is_unitary_matrix(matrix := _matrix(block)):
            _refuse(block, "it is not unitary")
        else:
            self.append(self.library.UnitaryGate(matrix, getattr(block, "name", None)), qubits, controls)

    def phase(self, angle: Any, controls: Controls) -> None:
        if not controls:
            self.circuit.global_phase += angle  # In an `if`, Qiskit gives this to the body.
            return
        (qubit, value), others = controls[-1], controls[:-1]
        self.append(self.library.PhaseGate(angle if value else -angle), [qubit], others)
        if not value:
            self.phase(angle, others)

    def evolve(self, hamiltonian: Block, time: Array, leaf: Placed) -> None:
        operator = _operator(hamiltonian)
        if np.iscomplexobj(time) or not is_close(operator.coeffs, operator.coeffs.real):
            _refuse(leaf.block, "it is not unitary")
        operator.coeffs = operator.coeffs.real
        for _, value in leaf.controls:  # As projectors, since Qiskit may control a product formula instead.
            operator = operator.expand(type(operator)(["I", "Z"], [0.5, 0.5 - value]))
        self.append(self.library.PauliEvolutionGate(operator, self.angle(time)), leaf.wires, ())

    def classical(self, leaf: Placed) -> None:
        block, qubits, controls = leaf
        if isinstance(block, WhenMeasured):
            if (register := self.registers.get(block.name)) is None:
                _refuse(block, f"no measurement named {block.name!r} comes before it")
            block.check_against(register.size)
            with self.circuit.if_test((register, block.value)):
                self.write(block.block, qubits, controls)
        elif controls:
            _refuse(block, "it is under a quantum control")
        elif isinstance(block, Measurement):
            if len(self.registers.get(block.name, ())) != len(qubits):
                taken = {register.name for register in (*self.circuit.qregs, *self.circuit.cregs)}.union(self.reserved)
                self.registers[block.name] = qiskit().ClassicalRegister(len(qubits), unused_name(block.name, taken))
                self.circuit.add_register(self.registers[block.name])
            self.circuit.measure(qubits, self.registers[block.name])
        elif isinstance(block, Channel) and block == reset():
            self.circuit.reset(qubits)
        else:
            _refuse(block, "a Qiskit circuit holds no noise but resets")
