"""The qubits, bits and inputs that a program declares, and the circuit that has them."""

from collections.abc import Sequence
from typing import Any

from blocks.interop.qasm3.registers import Bit, Register, checked_size
from blocks.interop.qasm3.steps import Branch, Step, write
from blocks.interop.qiskit_names import qiskit


class Memory:
    def __init__(self) -> None:
        self.circuit, self.inputs = qiskit().QuantumCircuit(), list[Any]()
        self.is_physical = False

    def qubits(self, name: str, size: int | None) -> Register:
        self._check_style(is_physical=False)
        first, circuits = self.circuit.num_qubits, qiskit("circuit")
        checked_size(first + (size or 1))
        self._add([circuits.Qubit()] if size is None else circuits.QuantumRegister(size, self._unused(name)))
        return Register("qubit", range(first, self.circuit.num_qubits), size is None)

    def physical_qubit(self, name: str) -> Register:
        """`$3` is qubit 3, and needs no declaration."""
        self._check_style(is_physical=True)
        count = checked_size(int(name[1:]) + 1)
        self._add([qiskit("circuit").Qubit() for _ in range(self.circuit.num_qubits, count)])
        return Register("qubit", [count - 1], True)

    def bits(self, name: str, size: int | None, depth: int) -> Register:
        first, circuits = self.circuit.num_clbits, qiskit("circuit")
        checked_size(first + (size or 1))
        self._add([circuits.Clbit()] if size is None else circuits.ClassicalRegister(size, self._unused(name)))
        return Register("bit", [Bit(place, depth) for place in range(first, self.circuit.num_clbits)], size is None)

    def input(self, name: str) -> Any:
        self.inputs.append(qiskit("circuit").Parameter(name))
        return self.inputs[-1]

    def circuit_of(self, steps: Sequence[Step | Branch]) -> Any:
        circuit = self.circuit.copy()
        write(circuit, steps, circuit.qubits)
        for unused in set(self.inputs).difference(circuit.parameters):
            circuit.global_phase += 0 * unused  # A circuit has only the parameters that it mentions.
        return circuit

    def _add(self, members: Any) -> None:
        (self.circuit.add_bits if isinstance(members, list) else self.circuit.add_register)(members)

    def _check_style(self, is_physical: bool) -> None:
        if self.circuit.num_qubits and is_physical != self.is_physical:
            raise ValueError("a program cannot have both declared qubits and physical ones, such as $0")
        self.is_physical = is_physical

    def _unused(self, name: str) -> str:
        """A block may declare a name again, as a loop does in each turn."""
        taken = {register.name for register in (*self.circuit.qregs, *self.circuit.cregs)}
        return name if name not in taken else f"{name}_{self.circuit.num_clbits}"
