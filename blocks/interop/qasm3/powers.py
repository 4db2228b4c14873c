"""The modifiers `inv` and `pow`. A fractional power is the principal one: phases are taken from (−π, π]."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.linalg

from blocks.circuits.block import Qubits
from blocks.interop.expressions import is_symbolic
from blocks.interop.qasm3.numbers import binary
from blocks.interop.qasm3.steps import Step, matrix_of
from blocks.interop.qiskit_names import class_of, qiskit

# The phases of each rotation's eigenvalues are its angle times this. The first three also have its negative.
_RATES = {"RXGate": 0.5, "RYGate": 0.5, "RZGate": 0.5, "PhaseGate": 1.0, "GlobalPhaseGate": 1.0}
# A whole power with more steps than this becomes a matrix, if it can.
_LONGEST_REPEATED = 1000
_WIDEST_MATRIX = 10
# Rounding may put an eigenvalue of −1 this far below the cut.
_ROUNDING = 1e-13
# A program that unrolls to more steps than this is taken not to end.
MOST_STEPS = 1_000_000


def inverse(steps: Sequence[Step]) -> list[Step]:
    return [step._replace(op=step.op.inverse()) for step in reversed(steps)]


def power(steps: Sequence[Step], qubits: Qubits, exponent: Any) -> list[Step]:
    """`steps` are those of one gate on `qubits`."""
    is_whole = not is_symbolic(exponent) and exponent == int(exponent)
    if len(steps) == 1 and (rate := _RATES.get(class_of(op := steps[0].op))):
        phase = op.params[0] * rate if is_whole else _principal(op.params[0] * rate)
        # A rotation by 2π is −I, whose two phases are both π.
        if is_whole or rate == 1 or is_symbolic(phase) or phase < math.pi - _ROUNDING:
            return [steps[0]._replace(op=op.base_class(binary("*", phase / rate, exponent)))]
    is_unbound = any(is_symbolic(angle) for step in steps for angle in step.op.params)
    has_matrix = not is_unbound and len(qubits) <= _WIDEST_MATRIX
    if not steps or (is_whole and len(steps) * abs(exponent) <= (_LONGEST_REPEATED if has_matrix else MOST_STEPS)):
        return (inverse(steps) if exponent < 0 else list(steps)) * abs(int(exponent)) if steps else []
    if not has_matrix:
        cause = "its angles depend on an input" if is_unbound else f"it has more than {_WIDEST_MATRIX} qubits"
        raise ValueError(f"the power {exponent} needs the gate's matrix, but {cause}")
    values, vectors = scipy.linalg.schur(matrix_of(steps, qubits), "complex")
    phases, gates = np.array([_principal(phase) for phase in np.angle(np.diag(values))]), qiskit("circuit.library")
    if is_symbolic(exponent):
        return [Step(gates.HamiltonianGate(-(vectors * phases) @ vectors.conj().T, exponent), qubits)]
    return [Step(gates.UnitaryGate((vectors * np.exp(1j * exponent * phases)) @ vectors.conj().T), qubits)]


def _principal(phase: Any) -> Any:
    if is_symbolic(phase):
        return 2 * (phase / 2).tan().arctan()  # Qiskit's expressions have no remainder.
    phase = math.remainder(phase, math.tau)
    return math.pi if phase < _ROUNDING - math.pi else phase
