"""Qiskit's modules, and the gates that both libraries name."""

from collections.abc import Collection
from typing import Any

from blocks.circuits import named
from blocks.circuits.block import Controls
from blocks.circuits.gates import ConstantGate
from blocks.circuits.parametrised import Kind
from blocks.extras import require

# By Qiskit's class, since a user's gate may have any name.
GATES: dict[str, ConstantGate | Kind] = {
    "IGate": named.I2,
    "XGate": named.X,
    "YGate": named.Y,
    "ZGate": named.Z,
    "HGate": named.H,
    "SGate": named.S,
    "SdgGate": named.Sdag,
    "TGate": named.T,
    "TdgGate": named.Tdag,
    "SXGate": named.SX,
    "SXdgGate": named.SXdag,
    "SwapGate": named.SWAP,
    "iSwapGate": named.ISWAP,
    "PhaseGate": named.shift,
    "UGate": named.U3,
    **{f"R{word}Gate": named.word_rotation(word) for word in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")},
}


def qiskit(module: str = "") -> Any:
    return require(f"qiskit.{module}".rstrip("."), "qiskit")


def class_of(item: Any) -> str:
    """The name of its class, if that is one of Qiskit's own."""
    kind = getattr(item, "base_class", type(item))
    return kind.__name__ if kind.__module__.startswith("qiskit.") else ""


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def under_controls(gate: Any, controls: Controls) -> Any:
    """Annotated where Qiskit has no such gate, so that nothing is synthesised."""
    state = sum(value << place for place, (_, value) in enumerate(controls))
    return gate.control(len(controls), ctrl_state=state, annotated=True) if controls else gate
