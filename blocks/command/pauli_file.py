"""Reading a Hamiltonian that has one weighted Pauli word on each line."""

import cmath
import re
from pathlib import Path

from blocks.circuits.block import Block
from blocks.circuits.paulis import pauli_sum
from blocks.interop.text_files import read_text

_NUMBERED, _DENSE = re.compile(r"([IXYZ]_?\d+)+|I", re.ASCII), re.compile("[IXYZ]+")


def read_pauli_sum(path: Path, qubit_zero: str | None = "left") -> Block:
    """A line is `0.5 X0 Z2`, OpenFermion's `0.5 [X0 Z2] +`, or `0.5 XIZ`, with the weight first or last.

    `qubit_zero` is the end of a word like XIZ that is qubit 0. With None, such words are refused.
    """
    terms, widths = [], set[int]()
    for number, raw in enumerate(read_text(path).split("\n"), 1):
        line = re.sub(r"^([+-])\s+", r"\1", raw.replace("−", "-").partition("#")[0].strip().removesuffix("+"))
        if fields := re.findall(r"""[^\s,;*"\[\]]+""", line.upper()):
            try:
                terms.append(_term(fields, qubit_zero, widths))
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {raw.strip()[:60]!r} {error}") from None
    if not (nqubits := max((qubit + 1 for _, _, qubits in terms for qubit in qubits), default=0)):
        raise ValueError(f"{path} has no Pauli words")
    return pauli_sum(nqubits, terms)


def _term(fields: list[str], qubit_zero: str | None, widths: set[int]) -> tuple[float, str, list[int]]:
    is_weight_last = fields[0][0] in "IXYZ"
    given, *words = [fields[-1], *fields[:-1]] if is_weight_last else fields
    is_numbered = all(map(_NUMBERED.fullmatch, words))
    try:
        # Python brackets complex numbers, but a spreadsheet's (0.5) is negative.
        weight = complex(given) if "J" in given else complex(float(given))
    except ValueError:
        weight = cmath.nan
    if not cmath.isfinite(weight) or not (is_numbered or all(map(_DENSE.fullmatch, words))):
        raise ValueError("is not a weight and a Pauli word, as in '0.5 X0 Z2' or '0.5 XIZ'")
    if abs(weight.imag) > 1e-12 * max(abs(weight), 1):
        raise ValueError("has a complex weight, so the sum is not Hermitian")
    if is_numbered:
        factors = re.findall(r"([IXYZ])_?(\d+)", "".join(words))
        word, qubits = "".join(letter for letter, _ in factors), [int(qubit) for _, qubit in factors]
        if len(set(qubits)) < len(qubits):
            raise ValueError("names a qubit twice")
        return weight.real, word, qubits
    word = "".join(words)
    if qubit_zero is None and len(word) > 1:
        raise ValueError("does not number its qubits: add --qubit-zero left, or right for Qiskit's labels")
    widths.add(len(word))
    if len(widths) > 1:
        raise ValueError(f"has {len(word)} letters, but the words before it have {min(widths - {len(word)})}")
    return weight.real, word[::-1] if qubit_zero == "right" else word, list(range(len(word)))
