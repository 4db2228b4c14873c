"""OpenQASM 2 and 3, through Qiskit's readers and writers."""

import contextlib
import io
import os
import re
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from blocks.circuits.block import Array, Block
from blocks.circuits.paulis import all_commute, pauli_terms
from blocks.extras import require
from blocks.interop.qiskit_export import circuit_of
from blocks.interop.qiskit_import import from_qiskit
from blocks.interop.qiskit_names import class_of, qiskit
from blocks.interop.text_files import read_text

# Gates of each standard library. Qiskit's writers would define any other, and lose the phase of its definition.
_SHARED = ["id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "rx", "ry", "rz", "cx", "cy", "cz", "ch", "crz", "ccx"]
_BASES = {2: [*_SHARED, "u1", "u3", "cu1"], 3: [*_SHARED, "p", "sx", "swap", "cp", "crx", "cry", "cswap"]}
_SYNTHESIS_ERROR = 1e-10


def from_qasm(source: str | os.PathLike[str]) -> Any:
    """What `from_qiskit` gives for a program in OpenQASM 2 or 3: its text, or a `Path`, beside which includes lie."""
    if isinstance(source, str):
        if re.fullmatch(r"[^;\n]*\.qasm\d?", source, re.I):
            raise ValueError(f"a string is the text of a program: to read a file, give Path({source!r})")
        text, folder, origin = io.StringIO(source.removeprefix("\ufeff"), None).read(), Path(), "the program"
    else:
        text, folder, origin = read_text(source), Path(source).expanduser().parent, os.fspath(source)
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", text, flags=re.S)
    if not code.strip():
        raise ValueError(f"{origin} is empty")
    header = re.search(r"\bOPENQASM\s+(\d+)", code)
    is_third = header[1] != "2" if header else re.search(r"\b(qubit|stdgates)\b", code)
    return from_qiskit(_read_3(text, origin) if is_third else _read_2(text, folder, origin))


def _read_2(text: str, folder: Path, origin: str) -> Any:
    qasm2 = qiskit("qasm2")
    legacy = {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS}
    _check_angles_are_given(text, {name: gate.num_params for name, gate in legacy.items()}, origin)
    while True:
        try:
            return qasm2.loads(
                text,
                include_path=[folder, *qasm2.LEGACY_INCLUDE_PATH],
                custom_instructions=list(legacy.values()),
                custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
            )
        except qasm2.QASM2ParseError as error:
            # Programs older than Qiskit's `cu` or `p` use such names for their own gates and registers.
            clash = re.search(r"'(\w+)' is (mismatched|already defined)", error.message)
            if not clash or legacy.pop(clash[1], None) is None:
                message = re.sub(r"^(.*?):(\d+),\d+:", r"\1, line \2:", error.message)
                raise ValueError(message.replace("<input>", origin)) from None


def _check_angles_are_given(text: str, takes_angles: dict[str, Any], origin: str) -> None:
    """Qiskit's reader counts a gate's angles only if it has parentheses."""
    code = re.sub(r"//.*", "", text)
    takes_angles |= {"U": 3, **dict(re.findall(r"\b(?:gate|opaque)\s+(\w+)\s*(\(\s*\w)?", code))}
    for call in re.finditer(r"[;{}]\s*(?:if\s*\(.*?\)\s*)?(\w+)\s+\w", code):
        if takes_angles.get(call[1]):
            line = code.count("\n", 0, call.start(1)) + 1
            raise ValueError(f"{origin}, line {line}: '{call[1]}' needs its angles, in parentheses")


def _read_3(text: str, origin: str) -> Any:
    importer = require("qiskit_qasm3_import", "qiskit")
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # The parser also prints what it raises.
            return importer.parse(text)
    except Exception as error:  # It raises many kinds, IndexError among them.
        raise ValueError(f"{origin}, {_located(error)}") from error


def _located(error: Exception) -> str:
    if found := re.match(r"L?(\d+)[,:]C?\d+: (.*)", str(error), re.S):
        return f"line {found[1]}: {found[2]}"
    for cause in getattr(error.__cause__, "args", ()):
        if token := getattr(cause, "offendingToken", None):
            return f"line {token.line}: unexpected {token.text!r}"
    # Errors from Qiskit's circuit carry no place, but the importer was at a node of the syntax tree.
    spans = [getattr(frame.f_locals.get("node"), "span", None) for frame, _ in traceback.walk_tb(error.__traceback__)]
    return f"line {next((span.start_line for span in reversed(spans) if span), 1)}: {error}"


def to_qasm(
    item: Block | Callable[[Array], Block], version: int = 3, parameters: int | Iterable[Any] | None = None
) -> str:
    """A program that needs only the standard gates. In version 3, an ansatz's `parameters` are its inputs.

    Version 2 has no global phase. It is written as a `u1` and an `rz`, which cancel for a reader that ignores it.
    """
    if version not in _BASES:
        raise ValueError(f"the version of OpenQASM is 2 or 3, not {version!r}")
    circuit = circuit_of(item, parameters)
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
