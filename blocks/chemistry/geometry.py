"""Reading atoms from text, a list or an XYZ file. PySCF's own reader evaluates its text as Python."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from blocks.extras import require
from blocks.interop.text_files import read_text

Atom: TypeAlias = tuple[str, tuple[float, ...]]
Geometry: TypeAlias = str | os.PathLike[str] | Iterable[Any]

_CLOSEST = 0.01  # Å
_OTHER_UNITS = ("bohr", "Bohr", "BOHR", "au", "a.u.", "nm", "pm")


def read_atoms(geometry: Geometry) -> list[Atom]:
    """The symbols and positions in "H 0 0 0; H 0 0 0.74", in [("H", (0, 0, 0)), …], or in an XYZ file."""
    if isinstance(geometry, os.PathLike) or (isinstance(geometry, str) and geometry.lower().endswith(".xyz")):
        source, text = str(geometry), read_text(geometry)
        rows = _atom_lines(text, f"{source}, line")
    elif isinstance(geometry, str):
        source, rows = "the geometry", _atom_lines(geometry, "line")
        rows = [(place, part) for place, line in rows for part in line.split(";") if part.strip()]
    else:
        source, rows = "the geometry", [(f"atom {n}", _as_text(atom)) for n, atom in enumerate(geometry, 1)]
    if not rows:
        raise ValueError(f"{source} has no atoms")
    atoms = [_atom(*row) for row in rows]
    _refuse_leading_column(rows, atoms)
    for (a, (_, here)), (b, (_, there)) in itertools.combinations(enumerate(atoms), 2):
        if math.dist(here, there) < _CLOSEST:
            raise ValueError(f"{rows[b][0]}: {rows[b][1].strip()!r} is in the same place as atom {a + 1}")
    return atoms


def _as_text(atom: Any) -> str:
    parts = [atom] if isinstance(atom, str) or not isinstance(atom, Iterable) else atom
    return " ".join(str(item) for part in parts for item in np.ravel(part))


def _atom_lines(text: str, place: str) -> list[tuple[str, str]]:
    """Without XYZ's count and comment, if it has them."""
    lines = [(n, line) for n, raw in enumerate(text.split("\n"), 1) if (line := raw.partition("#")[0].strip())]
    if lines and lines[0][1].isdecimal():
        (first, count), *lines = lines
        if lines:  # The comment may be blank, left out, or after a blank line.
            signs = lines[0][0] == first + 1, len(lines) > int(count), not _numbers(_fields(lines[0][1])[1:4])
            if sum(signs) >= 2:
                (number, comment), *lines = lines
                if _names_its_columns(f"{place} {number}", comment):  # then the further ones cannot be mistaken
                    lines = [(n, " ".join(_fields(line)[:4])) for n, line in lines]
        if len(lines) > int(count):
            number, line = lines[int(count)]
            raise ValueError(
                f"{place} {number}: {line[:60]!r} comes after the {count} atoms. A file holds one geometry"
            )
        if len(lines) < int(count):
            raise ValueError(f"{place} {first}: it announces {count} atoms, but {len(lines)} follow")
    return [(f"{place} {number}", line) for number, line in lines]


def _names_its_columns(place: str, comment: str) -> bool:
    """The comment of an extended XYZ file does. They must start with the element and the position."""
    named = re.search(r"""\bProperties\s*=\s*["']?(\w+:[SIRL]:\d+:\S*)""", comment, re.I)
    if named and not re.match(r"\w+:[SI]:1:pos\w*:R:3", named[1], re.I):
        raise ValueError(f"{place}: the columns are {named[1]}, but the position must come right after the element")
    return named is not None


def _refuse_leading_column(rows: Sequence[tuple[str, str]], atoms: Sequence[Atom]) -> None:
    """In a row of four numbers or more, the position need not be the first three. The first column may show that."""
    elements = require("pyscf.data.elements", "chemistry")
    wide = [n for n, (_, line) in enumerate(rows) if _numbers(_fields(line)[2:5])]
    texts = [_fields(rows[n][1])[1:5] for n in wide]
    values, charges = [atoms[n][1][0] for n in wide], [elements.charge(atoms[n][0]) for n in wide]
    are_integers = all(re.fullmatch(r"[+-]?\d+", first) for first, *_ in texts)
    meanings = {
        "an atomic number": values == charges,
        "a mass": all(math.isclose(x, elements.MASSES[z], rel_tol=0.01) for x, z in zip(values, charges)),
        "an id": values == [n + 1 for n in wide] or (are_integers and any(values)),
        "a flag": are_integers and all("." in text for _, *others in texts for text in others),
    }
    if wide and (meaning := next((name for name, holds in meanings.items() if holds), None)):
        place, line = rows[wide[-1]]
        raise ValueError(
            f"{place}: {line.strip()[:60]!r} is ambiguous, since {texts[-1][0]} may be x or {meaning} before x. "
            "Keep only the element and x y z"
        )


def _fields(line: str) -> list[str]:
    """A comma between digits is kept, since it may be a decimal one."""
    return re.split(r"\s*,\s+|\s+", line.replace('"', " ").strip())


def _numbers(fields: Sequence[str]) -> tuple[float, ...]:
    """Three finite numbers, or none. Fortran writes 1d-3."""
    try:
        x, y, z = (float(field.lower().replace("d", "e").replace("−", "-")) for field in fields)
    except ValueError:
        return ()
    return (x, y, z) if math.isfinite(x + y + z) else ()


def _atom(place: str, line: str) -> Atom:
    name, *fields = _fields(line)
    if not (position := _numbers(fields[:3])):  # further columns hold forces or charges
        raise ValueError(f"{place}: expected an element and x y z, as in 'H 0 0 0.74', not {line.strip()[:60]!r}")
    further = fields[3:]
    if any(_symbol(text) and _numbers(further[n + 1 : n + 4]) for n, text in enumerate(further) if text[:1].isalpha()):
        raise ValueError(f"{place}: {line.strip()[:60]!r} seems to hold two atoms: give each a line of its own")
    if further and further[0].strip("()[]") in _OTHER_UNITS:
        raise ValueError(f"{place}: positions are read in ångström, so convert them from {further[0]}")
    if not (symbol := _symbol(name)):
        raise ValueError(f"{place}: {name!r} is not an element")
    return symbol, position


def _symbol(name: str) -> str | None:
    """Of an atomic number, or of a symbol that may have a label, as H2 has."""
    symbols = require("pyscf.data.elements", "chemistry").ELEMENTS[1:]
    by_number = {str(number): symbol for number, symbol in enumerate(symbols, 1)}
    symbol: str = by_number.get(name, name.rstrip("0123456789").capitalize())
    return symbol if symbol in symbols else None
