"""Writing OpenQASM 2 and 3, through Qiskit's writers."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from blocks.circuits.block import Block
from blocks.circuits.values import Array
from blocks.interop.qasm2_conditions import with_flat_conditions
from blocks.interop.qiskit_export import circuit_of
from blocks.interop.qiskit_names import qiskit
from blocks.interop.standard_gates import expanded
from blocks.interop.synthesis import translated

_WORDS = ["pi", "sin", "cos", "tan", "asin", "acos", "atan", "exp", "ln", "sqrt"]
# Qiskit's functions that version 3 lacks or spells otherwise. All inputs are real.
_SPELLINGS = {"asin": "arcsin({})", "acos": "arccos({})", "atan": "arctan({})", "abs": "sqrt(({})**2)", "conj": "({})"}


def to_qasm(
    item: Block | Callable[[Array], Block], version: int = 3, parameters: int | Iterable[Any] | None = None
) -> str:
    """A program that needs only the standard gates. In version 3, an ansatz's `parameters` are its inputs.

    Version 2 has no global phase. It is written as a `u1` and an `rz`, which cancel for a reader that ignores it.
    """
    if version not in (2, 3):
        raise ValueError(f"the version of OpenQASM is 2 or 3, not {version!r}")
    # Of Qiskit's writers, only that of version 3 renames a register that is called as a gate or a function is.
    reserved = [*(gate.name for gate in qiskit("qasm2").LEGACY_CUSTOM_INSTRUCTIONS), *_WORDS] if version == 2 else []
    circuit = circuit_of(item, parameters, reserved, needs_gates=True)
    if version == 2 and circuit.num_parameters:
        raise ValueError("OpenQASM 2 has no unbound parameters: use version 3, or export `ansatz(x)` for numbers x")
    circuit = translated(expanded(circuit), version)
    try:
        if version == 3:
            return _text_3(circuit)
        return f"{qiskit('qasm2').dumps(with_flat_conditions(_with_phases_as_gates(circuit, 2), reserved))}\n"
    except qiskit("exceptions").QiskitError as error:
        raise ValueError(error.message) from error


def _text_3(circuit: Any) -> str:
    ending = ""
    if isinstance(circuit.global_phase, float) and circuit.global_phase:
        ending, circuit.global_phase = f"gphase({circuit.global_phase!r});\n", 0
    circuit = _with_phases_as_gates(circuit, 3)
    text = qiskit("qasm3").dumps(circuit, disable_constants=True)
    # A reader sorts the inputs by name, and the writer changes names that are reserved or are no identifiers.
    names, count = re.findall(r"^input \S+ (.+);", text, re.M), circuit.num_parameters
    if names != sorted(names) or not all(symbol.name.isidentifier() for symbol in circuit.parameters):
        numbered = [qiskit("circuit").Parameter(f"x{i:0{len(str(count - 1))}}") for i in range(count)]
        text = qiskit("qasm3").dumps(circuit.assign_parameters(numbered), disable_constants=True)
    return f"{_with_standard_functions(text).rstrip()}\n{ending}"


def _with_standard_functions(text: str) -> str:
    if re.search(r"\bsign\(", text):
        raise ValueError("an angle has the function `sign`, which OpenQASM lacks")
    for call in reversed(list(re.finditer(rf"\b({'|'.join(_SPELLINGS)})\(", text))):
        end, depth = call.end(), 1
        while depth:
            end, depth = end + 1, depth + {"(": 1, ")": -1}.get(text[end], 0)
        text = text[: call.start()] + _SPELLINGS[call[1]].format(text[call.end() : end - 1]) + text[end:]
    return text


def _with_phases_as_gates(circuit: Any, version: int) -> Any:
    """Both writers drop global phases."""
    result, library = circuit.copy_empty_like(), qiskit("circuit.library")
    result.global_phase = 0
    if circuit.global_phase != 0:
        result.append((library.U1Gate if version == 2 else library.PhaseGate)(2 * circuit.global_phase), [0])
        result.rz(-2 * circuit.global_phase, 0)
    for item in circuit.data:
        if item.name == "if_else":
            bodies = [_with_phases_as_gates(body, version) for body in item.operation.blocks]
            item = item.replace(operation=item.operation.replace_blocks(bodies))
        result.append(item)
    return result
