"""Reading OpenQASM of either version."""

import io
import os
import re
from pathlib import Path
from typing import Any

from blocks.circuits.block import Block
from blocks.extras import require
from blocks.interop import qasm2_import
from blocks.interop.qiskit_import import from_qiskit
from blocks.interop.qiskit_names import qiskit
from blocks.interop.text_files import read_text, without_comments


def from_qasm(source: str | os.PathLike[str]) -> Any:
    """What `from_qiskit` gives for a program in OpenQASM 2 or 3: its text, or a `Path`, beside which includes lie."""
    if isinstance(source, str):
        if re.fullmatch(r"[^;\n]*\.qasm\d?", source, re.I):
            raise ValueError(f"a string is the text of a program: to read a file, give Path({source!r})")
        text, folder, origin = io.StringIO(source.removeprefix("\ufeff"), None).read(), Path(), "the program"
    else:
        text, folder, origin = read_text(source), Path(source).expanduser().parent, os.fspath(source)
    code = without_comments(text)
    if not code.strip():
        raise ValueError(f"{origin} is empty")
    header = re.search(r"\bOPENQASM\s+(\d+)", code)
    is_third = header[1] != "2" if header else re.search(r"\b(qubit|stdgates)\b|\$\d", code)
    if is_third:
        require("openqasm3", "qiskit")
        from blocks.interop.qasm3 import program

        circuit = program.read(text, folder, origin)
    else:
        circuit = qasm2_import.read(text, folder, origin)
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
