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
            lines = lines[sum(signs) >= 2 :]
        if len(lines) > int(count):
            number, line = lines[int(count)]
            raise ValueError(
                f"{place} {number}: {line[:60]!r} comes after the {count} atoms. A file holds one geometry"
            )
        if len(lines) < int(count):
            raise ValueError(f"{place} {first}: it announces {count} atoms, but {len(lines)} follow")
    return [(f"{place} {number}", line) for number, line in lines]


def _fields(line: str) -> list[str]:
    """A comma between digits is kept, since it may be a decimal one."""
    return re.split(r"\s*,\s+|\s+", line.strip())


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
    symbols = require("pyscf.data.elements", "chemistry").ELEMENTS[1:]
    by_number = {str(number): symbol for number, symbol in enumerate(symbols, 1)}
    symbol = by_number.get(name, name.rstrip("0123456789").capitalize())
    if symbol not in symbols:
        raise ValueError(f"{place}: {name!r} is not an element")
    return symbol, position
