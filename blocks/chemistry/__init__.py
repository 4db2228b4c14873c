"""Molecules as qubit problems, through PySCF."""

from blocks.chemistry.curve import CurvePoint, dissociation_curve
from blocks.chemistry.jordan_wigner import number_operator, s_squared_operator, sz_operator
from blocks.chemistry.molecule import Molecule

__all__ = ["CurvePoint", "Molecule", "dissociation_curve", "number_operator", "s_squared_operator", "sz_operator"]
