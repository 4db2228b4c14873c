"""The built-in gates and those of `stdgates.inc`, with the phases that the specification gives them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from blocks.circuits.block import Qubits
from blocks.interop.qasm3.steps import Step
from blocks.interop.qiskit_names import qiskit

_gates = qiskit("circuit.library")


class Definition(NamedTuple):
    nangles: int
    nqubits: int
    steps: Callable[[Sequence[Any], Qubits], list[Step]]


def _plain(name: str, nangles: int = 0, nqubits: int = 1) -> Definition:
    return Definition(nangles, nqubits, lambda angles, qubits: [Step(getattr(_gates, name)(*angles), qubits)])


def euler(nangles: int, phase: Callable[..., Any] | None = None) -> Definition:
    """Qiskit's U, whose first element is real, times any phase. With two angles, θ is π/2."""

    def steps(given: Sequence[Any], qubits: Qubits) -> list[Step]:
        angles = [math.pi / 2, *given][-3:]
        phases = [Step(_gates.GlobalPhaseGate(phase(*angles)), phase_of="built-in")] if phase else []
        return [Step(_gates.UGate(*angles), qubits), *phases]

    return Definition(nangles, 1, steps)


def _controlled(target: Definition) -> Definition:
    def steps(angles: Sequence[Any], qubits: Qubits) -> list[Step]:
        return with_controls(target.steps(angles, qubits[1:]), qubits[:1], [1])

    return Definition(target.nangles, target.nqubits + 1, steps)


def with_controls(steps: Sequence[Step], qubits: Sequence[int], values: Sequence[int]) -> list[Step]:
    return [step._replace(controls=(*zip(qubits, values), *step.controls)) for step in steps]


def _u_with_phase(angles: Sequence[Any], qubits: Qubits) -> list[Step]:
    return [Step(_gates.UGate(*angles[:3]), qubits), Step(_gates.GlobalPhaseGate(angles[3]))]


GPHASE = _plain("GlobalPhaseGate", 1, 0)
U = euler(3, lambda θ, φ, λ: θ / 2)

STANDARD = {
    **{name: _plain(f"{name.capitalize()}Gate") for name in ("x", "y", "z", "h", "s", "sdg", "t", "tdg")},
    **{name: _plain(f"{name.upper()}Gate", 1) for name in ("rx", "ry", "rz")},
    **{name: _plain("PhaseGate", 1) for name in ("p", "phase", "u1")},
    **{f"u{count}": euler(count, lambda θ, φ, λ: -(φ + λ) / 2) for count in (2, 3)},
    "id": _plain("IGate"),
    "sx": _plain("SXGate"),
    "swap": _plain("SwapGate", 0, 2),
    "cu": _controlled(Definition(4, 1, _u_with_phase)),
}
_CONTROLLED = ("x", "y", "z", "h", "p", "phase", "rx", "ry", "rz", "swap")
STANDARD |= {f"c{name}": _controlled(STANDARD[name]) for name in _CONTROLLED}
STANDARD |= {"CX": STANDARD["cx"], "ccx": _controlled(STANDARD["cx"])}
