"""Telling a basis for all electrons from one that leaves an atom's core to a pseudopotential.

PySCF would put all the electrons in either, and the second gives an energy that means nothing. The functions decide,
and not the name: they must bind one electron to the bare nucleus nearly as well as the exact orbital does.
"""

import re
from typing import Any

import numpy as np

from blocks.extras import require

# Shares of the exact binding energy. STO-3G, the poorest basis for all electrons, has 0.980 of the 1s orbital's, 0.987
# with its Gaussians set free, and 0.84 of the 2p orbital's where that is in the core.
_LEAST_1S, _LEAST_FREE_1S, _LEAST_2P = 0.975, 0.985, 0.7
# A heavy atom's basis that was contracted for relativity binds the 1s orbital badly without it, but has these shares.
_RELATIVISTIC_FREE_1S, _RELATIVISTIC_2P = 0.9995, 0.95
_FIRST_WITH_CORE, _FIRST_WITH_2P_CORE = 3, 11


def lacks_core(symbol: str, basis: Any) -> bool:
    """`basis` is the atom's, in any form that PySCF reads."""
    gto = require("pyscf", "chemistry").gto
    if gto.charge(symbol) < _FIRST_WITH_CORE:
        return False
    if isinstance(basis, str):  # uncontracted, a large valence basis can imitate a core, so its source is judged
        basis = re.sub("^unc", "", basis, flags=re.I)
    shells = gto.format_basis({symbol: basis})[symbol]
    s, free_s, p = _binding(symbol, shells, 0), _binding(symbol, gto.uncontract(shells), 0), _binding(symbol, shells, 1)
    holds_1s = s >= _LEAST_1S and free_s >= _LEAST_FREE_1S
    holds_2p = p >= _LEAST_2P or gto.charge(symbol) < _FIRST_WITH_2P_CORE
    is_relativistic = free_s >= _RELATIVISTIC_FREE_1S and p >= _RELATIVISTIC_2P
    return not ((holds_1s and holds_2p) or is_relativistic)


def _binding(symbol: str, shells: list[Any], momentum: int) -> float:
    """The share of the exact binding energy that the shells give to the lowest orbital of this angular momentum."""
    gto = require("pyscf", "chemistry").gto
    if not (shells := [shell for shell in shells if shell[0] == momentum]):
        return 0
    atom = gto.M(atom=[(symbol, (0, 0, 0))], basis={symbol: shells}, spin=None, verbose=0)
    overlaps, vectors = np.linalg.eigh(atom.intor("int1e_ovlp"))
    is_independent = overlaps > 1e-9
    vectors = vectors[:, is_independent] / np.sqrt(overlaps[is_independent])
    lowest = np.linalg.eigvalsh(vectors.T @ (atom.intor("int1e_kin") + atom.intor("int1e_nuc")) @ vectors)[0]
    return float(lowest / (-0.5 * (gto.charge(symbol) / (momentum + 1)) ** 2))
