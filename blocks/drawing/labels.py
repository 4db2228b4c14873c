"""What is written in a box, and how much room it takes."""

import math
import unicodedata

from blocks.circuits.block import Add, Block, Chain, Scale
from blocks.circuits.exponentials import TimeEvolution
from blocks.circuits.gates import Gate
from blocks.circuits.measurements import Measurement
from blocks.circuits.parametrised import Parametrised
from blocks.circuits.paulis import Pauli
from blocks.circuits.printing import show
from blocks.circuits.values import Array

_LONGEST_FORMULA = 40


def label_of(block: Block) -> str:
    if isinstance(block, Parametrised | TimeEvolution):
        return f"{block.name}({', '.join(map(_angle, block.angles))})"
    if isinstance(block, Measurement):
        return f"measure({block.name})"
    if isinstance(block, Add):
        terms = [_term(child) for child in block.children()]
        formula = " + ".join(terms).replace("+ -", "- ") or "0"
        is_readable = all(terms) and len(formula) <= _LONGEST_FORMULA
        return f"({formula})" if is_readable else f"sum of {len(terms):,} term{'s' * (len(terms) > 1)}"
    return block.label()


def _term(block: Block, room: int = _LONGEST_FORMULA) -> str:
    """Empty for a term that has no short form."""
    if isinstance(block, Scale):
        factor, rest = weight(block.weight), _term(block.block, room - 1) if room else ""
        return rest and (f"-{rest}" if factor == "-1" and rest[0] != "-" else f"{factor}·{rest}")
    if isinstance(block, Chain) and not block.blocks:
        return "I"
    return label_of(block) if isinstance(block, Gate | Pauli) else ""


def weight(number: Array) -> str:
    return f"({show(number)})" if type(number) is complex else show(number)


def _angle(angle: Array) -> str:
    if type(angle) is not float:
        return show(angle)
    for below in (1, 2, 3, 4, 6, 8, 16, 32, 64) if 0.01 < abs(angle) < 13 else ():
        above = round(angle * below / math.pi)
        if math.isclose(angle * below, above * math.pi, rel_tol=1e-12):
            return {1: "", -1: "-"}.get(above, str(above)) + "π" + f"/{below}" * (below > 1)
    return f"{angle + 0:.4g}"


def cells(text: str) -> int:
    """Its width in a terminal, where accents take no room and East Asian characters twice the usual."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing)


def clipped(text: str, room: float) -> str:
    """Without its middle if it is too wide, since angles and conditions come last."""
    if cells(text) <= room:
        return text
    keep = int(max(room - 1, 2))
    while cells(short := text[: (keep + 1) // 2] + "…" + text[len(text) - keep // 2 :]) > max(room, 3):
        keep -= 1
    return short
