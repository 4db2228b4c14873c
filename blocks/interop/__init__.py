"""Circuits and Hamiltonians from and to other libraries, each of which is imported only when it is used."""

from blocks.interop.hamiltonians import from_openfermion, from_pennylane
from blocks.interop.qasm_export import to_qasm
from blocks.interop.qasm_import import from_qasm
from blocks.interop.qiskit_export import to_qiskit
from blocks.interop.qiskit_import import QiskitAnsatz, from_qiskit

__all__ = ["QiskitAnsatz", "from_openfermion", "from_pennylane", "from_qasm", "from_qiskit", "to_qasm", "to_qiskit"]
