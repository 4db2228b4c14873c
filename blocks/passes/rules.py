"""Decomposition rules: named functions from a gate to an equal circuit."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from blocks.circuits import named
from blocks.circuits.block import Block, Placed, checked
from blocks.circuits.composites import Put
from blocks.circuits.definitions import sample_angles, within_domain
from blocks.circuits.gates import ConstantGate, is_close
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.parametrised import Kind, Parametrised
from blocks.methods.vectors import linear_maps
from blocks.passes.circuit import flattened, function_text

RULES: dict[str, Rule] = {}


@dataclasses.dataclass(frozen=True, eq=False)
class Rule:
    """`body(gate, count)` is the circuit for `gate` under `count` controls, or None if the rule is not for that.

    The circuit has the gate's qubits, and below them as many of the controls as it needs. Any others control it whole.
    """

    name: str
    body: Callable[[Any, int], Block | None]
    # The gate that a dump shows the rule on.
    example: Placed

    def applied(self, leaf: Placed) -> list[Placed] | None:
        """The leaves that replace `leaf`, or None if the rule is not for it."""
        gate, qubits, controls = leaf
        body = self.body(gate, len(controls))
        if body is None:
            return None
        unused = len(controls) + len(qubits) - body.nqubits
        places = tuple(qubit for qubit, _ in controls[unused:]) + qubits
        return list(flattened(placed_leaves(body, places, controls[:unused])))

    def text(self) -> str:
        gate, qubits, controls = self.example
        name = named.controlled_name(gate.label(), len(controls))
        return function_text(
            f"rule @{self.name} for {name}({len(qubits) + len(controls)} qubits)", self.applied(self.example) or []
        )

    def __str__(self) -> str:
        return self.name

    def check(self, leaves: Sequence[Placed]) -> None:
        """Raise unless the rule keeps the matrix of each of these gates, global phase included."""
        for leaf in leaves:
            nqubits = len(leaf.wires)
            sides = [leaf], self.applied(leaf) or []
            wanted, found = (linear_maps.plain_matrix(side, nqubits) for side in sides)
            if not is_close(found, wanted):
                angle = np.angle(np.vdot(found, wanted))
                is_phase = is_close(found * np.exp(1j * angle), wanted)
                cause = f"only the global phase differs: add phase({angle:.12g})" if is_phase else "the matrices differ"
                raise ValueError(f"the rule {self.name} is wrong for {leaf.block.label()}: {cause}")


def _samples(gate: Kind | ConstantGate) -> list[Block]:
    if isinstance(gate, ConstantGate):
        return [gate]
    rows = [row for row in sample_angles(len(gate.angle_names)) if max(map(abs, row)) <= 10]
    with np.errstate(all="ignore"):
        matrices = [within_domain(lambda *angles: gate(*angles).matrix(complex), row) for row in rows]
    if not (found := [gate(*row) for row, m in zip(rows, matrices) if m is not None and np.isfinite(m).all()]):
        raise ValueError(f"a rule for {gate} cannot be checked, since the gate is not defined at angles from −10 to 10")
    return list(found)


def placed(gate: Block, count: int = 0) -> Placed:
    """The gate under `count` controls, which are on the lowest qubits."""
    return Placed(gate, tuple(range(count, count + gate.nqubits)), tuple((qubit, 1) for qubit in range(count)))


def rule(
    gate: Any, name: str | None = None, controls: int = 0, register: bool = True
) -> Callable[[Callable[..., Block]], Rule]:
    """Make a function from a gate's angles to an equal block a rule for `decompose`. It is checked at once.

    `gate` is a constant gate, or one such as `Rx` without its angles. The block's low qubits are the `controls`.
    A rule that is not registered is known only to the passes that are given it.
    """

    def decorate(function: Callable[..., Block]) -> Rule:
        made = unchecked_rule(gate, function, name, controls)
        made.check([placed(sample, controls) for sample in _samples(gate)])
        if register:
            RULES[made.name] = made
        return made

    return decorate


def unchecked_rule(gate: Any, function: Callable[..., Block], name: str | None = None, controls: int = 0) -> Rule:
    if not isinstance(gate, Kind | ConstantGate):
        given = "a gate with its angles" if isinstance(gate, Parametrised) else repr(gate)
        hint = ": for a controlled gate, write rule(H, controls=1)" if isinstance(gate, Put) else ""
        raise TypeError(f"a rule is for a constant gate, or for one such as Rx without its angles, not {given}{hint}")
    instance = gate(*np.arange(1, 1 + len(gate.angle_names)) / 10) if isinstance(gate, Kind) else gate
    example = named.canonical(placed(instance, controls))
    target, size, name = (
        getattr(example.block, "kind", example.block),
        gate.nqubits + controls,
        name or function.__name__,
    )

    def body(given: Block, count: int) -> Block | None:
        if count < len(example.controls) or not isinstance(given, ConstantGate | Parametrised):
            return None
        if (variant := _variants(given).get(target)) is None:
            return None
        block = checked(function(*given.angles))
        if block.nqubits != size:
            raise ValueError(f"the rule {name} must give a block on {size} qubits, not {block.nqubits}")
        return variant(block)

    return Rule(name, body, example)


def _variants(gate: ConstantGate | Parametrised) -> dict[Any, Callable[[Block], Block]]:
    """The gates whose rules serve for this one, with what to make of their bodies."""
    own: Any = getattr(gate, "kind", gate)
    if own in named.CONSTANTS or getattr(own, "inverse", None):
        return {own: _same}
    adjoint, conjugate = (own.adjoint, own.conjugate) if isinstance(own, Kind) else (own.adjoint(), own.conjugate())
    return {conjugate: operator.methodcaller("conjugate"), adjoint: operator.methodcaller("adjoint"), own: _same}


def _same(block: Block) -> Block:
    return block
