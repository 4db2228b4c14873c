"""Reading OpenQASM 2 and 3, through Qiskit's readers."""

import contextlib
import io
import os
import re
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from blocks.circuits.block import Block
from blocks.extras import require
from blocks.interop.qiskit_import import from_qiskit
from blocks.interop.qiskit_names import qiskit
from blocks.interop.text_files import read_text

_READING = threading.Lock()  # standard error is the whole process's


def from_qasm(source: str | os.PathLike[str]) -> Any:
    """What `from_qiskit` gives for a program in OpenQASM 2 or 3: its text, or a `Path`, beside which includes lie."""
    if isinstance(source, str):
        if re.fullmatch(r"[^;\n]*\.qasm\d?", source, re.I):
            raise ValueError(f"a string is the text of a program: to read a file, give Path({source!r})")
        text, folder, origin = io.StringIO(source.removeprefix("\ufeff"), None).read(), Path(), "the program"
    else:
        text, folder, origin = read_text(source), Path(source).expanduser().parent, os.fspath(source)
    code = re.sub(r"//[^\n]*|/\*.*?\*/", lambda comment: " " + "\n" * comment[0].count("\n"), text, flags=re.S)
    if not code.strip():
        raise ValueError(f"{origin} is empty")
    header = re.search(r"\bOPENQASM\s+(\d+)", code)
    is_third = header[1] != "2" if header else re.search(r"\b(qubit|stdgates)\b", code)
    # Qiskit's reader panics on these, or fills the memory with qubits.
    if huge := re.search(r"(?:\[\s*|OPENQASM\s+(?:\d+\.)?)(\d{7,})", code):
        line = code.count("\n", 0, huge.start(1)) + 1
        raise ValueError(f"{origin}, line {line}: {huge[1][:30]} is too large for a size, an index or a version")
    circuit = _read_3(text, origin) if is_third else _read_2(text, folder, origin)
    try:
        block = from_qiskit(_with_vectors(circuit))
    except (ValueError, ArithmeticError, TypeError, RecursionError, qiskit("exceptions").QiskitError) as error:
        raise ValueError(f"{origin}: {error}") from error  # a definition is only evaluated when its gate is used
    if not isinstance(block, Block):
        block.names = tuple(re.sub(r"(.*)\[(\d+)\]", r"_\1_\2_", name) for name in block.names)
    return block


def _with_vectors(circuit: Any) -> Any:
    """Qiskit writes θ[10] as _θ_10_, which as text would sort before _θ_1_."""
    vectors: dict[str, dict[int, Any]] = {}
    for symbol in circuit.parameters:
        if found := re.fullmatch(r"_(\w+)_(0|[1-9]\d{,5})_", symbol.name):
            vectors.setdefault(found[1], {})[int(found[2])] = symbol
    for name, symbols in vectors.items():
        if max(symbols) >= 10:
            vector = qiskit("circuit").ParameterVector(name, max(symbols) + 1)
            circuit = circuit.assign_parameters({symbol: vector[index] for index, symbol in symbols.items()})
    return circuit


def _read_2(text: str, folder: Path, origin: str) -> Any:
    qasm2, text = qiskit("qasm2"), _with_includes(text, folder)
    legacy = {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS}
    _check_angles_are_given(text, {name: gate.num_params for name, gate in legacy.items()}, origin)

    def load(text: str, without: str = "") -> Any:
        return qasm2.loads(
            text,
            include_path=[folder, *qasm2.LEGACY_INCLUDE_PATH],
            custom_instructions=[gate for name, gate in legacy.items() if name != without],
            custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
        )

    while True:
        try:
            circuit = load(text)
            redefined = (name for name in re.findall(r"\bgate\s+(\w+)", text) if name in legacy)
            if not (own := next((name for name in redefined if _differs(legacy[name], text, load)), None)):
                return circuit
            del legacy[own]
        except RecursionError:
            raise ValueError(f"{origin} has an expression that is nested too deeply") from None
        except qasm2.QASM2ParseError as error:
            # Programs older than Qiskit's `cu` or `p` use such names for their own gates and registers.
            clash = re.search(r"'(\w+)' is (mismatched|already defined)", error.message)
            if not clash or legacy.pop(clash[1], None) is None:
                message = re.sub(r"^(.*?):(\d+),\d+:", r"\1, line \2:", error.message)
                placed = message if message != error.message else f"<input>: {message}"
                raise ValueError(placed.replace("<input>", origin)) from None


def _with_includes(text: str, folder: Path, around: tuple[Path, ...] = ()) -> str:
    """Without comments, and with each included file on the line that names it. Qiskit cannot read angles in one."""

    def contents(include: re.Match[str]) -> str:
        if include[1] == "qelib1.inc" or not (file := folder / include[1]).is_file():
            return include[0]
        if file in around:
            raise ValueError(f"{file} includes itself")
        return _with_includes(read_text(file), folder, (*around, file)).replace("\n", " ")

    code = re.sub(r'("[^"\n]*")|//.*', r"\1", text)
    return re.sub(r'\binclude\s*"(.*?)"\s*;', contents, code)


def _differs(gate: Any, text: str, load: Callable[..., Any]) -> bool:
    """Whether the program's definition is not Qiskit's gate, even up to the phase that version 2 leaves open."""
    angles = ",".join(map(str, range(1, gate.num_params + 1)))
    qubits = ",".join(f"tried_[{qubit}]" for qubit in range(gate.num_qubits))
    trial = f"{text}\nqreg tried_[{gate.num_qubits}]; {gate.name}({angles}) {qubits};"
    try:
        theirs, own = (
            qiskit("quantum_info").Operator(load(trial, name).data[-1].operation) for name in ("", gate.name)
        )
    except (qiskit("exceptions").QiskitError, ArithmeticError, ValueError):  # it has no matrix at these angles
        return True
    return not own.equiv(theirs)


def _check_angles_are_given(code: str, takes_angles: dict[str, Any], origin: str) -> None:
    """Qiskit's reader counts a gate's angles only if it has parentheses."""
    takes_angles |= {"U": 3, **dict(re.findall(r"\b(?:gate|opaque)\s+(\w+)\s*(\(\s*\w)?", code))}
    for call in re.finditer(r"[;{}]\s*(?:if\s*\(.*?\)\s*)?(\w+)\s+\w", code):
        if takes_angles.get(call[1]):
            line = code.count("\n", 0, call.start(1)) + 1
            raise ValueError(f"{origin}, line {line}: '{call[1]}' needs its angles, in parentheses")


def _read_3(text: str, origin: str) -> Any:
    importer = require("qiskit_qasm3_import", "qiskit")
    try:
        with _READING, contextlib.redirect_stderr(io.StringIO()):  # The parser also prints what it raises.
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
