"""Reading a Hamiltonian that has one weighted Pauli word on each line."""

import cmath
import re
from pathlib import Path

from blocks.circuits.block import Block
from blocks.circuits.paulis import pauli_sum
from blocks.interop.text_files import read_text

_NUMBERED, _DENSE = re.compile(r"([IXYZ]_?\d+)+|I", re.ASCII), re.compile("[IXYZ]+")
# These look like comments, and would drop their term unnoticed.
_SPREADSHEET_ERROR = re.compile(r"^[^#]*(#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!))")


def read_pauli_sum(path: Path, qubit_zero: str | None = "left") -> Block:
    """A line is `0.5 X0 Z2`, OpenFermion's `0.5 [X0 Z2] +`, or `0.5 XIZ`, with the weight first or last.

    `qubit_zero` is the end of a word like XIZ that is qubit 0. With None, such words are refused.
    """
    terms, widths, bare = [], set[int](), dict[int, tuple[int, str]]()
    for number, raw in enumerate(read_text(path).split("\n"), 1):
        if failed := _SPREADSHEET_ERROR.search(raw):
            raise ValueError(f"{path}, line {number}: {failed[1]} is a spreadsheet's error, where a value should be")
        line = re.sub(r"^([+-])\s+", r"\1", raw.replace("−", "-").partition("#")[0].strip().removesuffix("+"))
        if fields := re.findall(r"""[^\s,;*"\[\]]+""", line.upper()):
            try:
                terms.append(_term(fields, qubit_zero, widths))
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {raw.strip()[:60]!r} {error}") from None
            if len(fields) == 1 and fields[0].isdecimal() and "[" not in line:
                bare[len(terms) - 1] = number, fields[0]
    if not (nqubits := max((qubit + 1 for _, _, qubits in terms for qubit in qubits), default=0)):
        raise ValueError(f"{path} has no Pauli words")
    words = [word for place, (_, word, _) in enumerate(terms) if place not in bare]
    for number, text in bare.values():
        if doubt := _other_meaning(int(text), words, nqubits, len(bare)):
            raise ValueError(
                f"{path}, line {number}: {text!r} is ambiguous, since it may be a constant term or {doubt}. "
                f"For a constant write '{text} I', and otherwise remove the line or start it with #"
            )
    return pauli_sum(nqubits, terms)


def _other_meaning(value: int, words: list[str], nqubits: int, bare_lines: int) -> str | None:
    """What a whole number that is alone on its line may be, if not a weight. `words` are those of the other lines."""
    varying = sum(bool(word.strip("I")) for word in words)
    if value in (len(words), len(words) + 1, varying):
        return "the count of terms"
    if value in (nqubits, 1 << min(nqubits, 64)):
        return "the count of qubits" if value == nqubits else "the size of the matrix"
    return "a count: the file has another constant" if value and (varying < len(words) or bare_lines > 1) else None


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
