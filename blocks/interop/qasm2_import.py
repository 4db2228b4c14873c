"""Reading OpenQASM 2, through Qiskit's reader."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from blocks.interop.qiskit_names import qiskit
from blocks.interop.text_files import read_text


def read(text: str, folder: Path, origin: str) -> Any:
    """The Qiskit circuit of a program, whose includes lie in `folder`."""
    qasm2, text = qiskit("qasm2"), _with_includes(text, folder)
    # Qiskit's reader panics on these, or fills the memory with qubits.
    if huge := re.search(r"(?:\[\s*|OPENQASM\s+(?:\d+\.)?)(\d{7,})", text):
        line = text.count("\n", 0, huge.start(1)) + 1
        raise ValueError(f"{origin}, line {line}: {huge[1][:30]} is too large for a size, an index or a version")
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
