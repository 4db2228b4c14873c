"""Calls of gates: their angles, their modifiers, and broadcasting over registers."""

from collections.abc import Iterator, Sequence
from typing import Any

from blocks.interop.qasm3 import library, powers
from blocks.interop.qasm3.numbers import integer, real
from blocks.interop.qasm3.registers import Register, broadcast, checked_size
from blocks.interop.qasm3.scope import Scope
from blocks.interop.qasm3.steps import Step


def steps_of_call(
    name: str,
    gate: library.Definition,
    arguments: Sequence[Any],
    modifiers: Sequence[Any],
    operands: Sequence[Register],
    scope: Scope,
) -> Iterator[Step]:
    """`arguments` and `modifiers` are nodes of the syntax tree."""
    angles = [real(scope.value(argument), "an angle") for argument in arguments]
    if len(angles) != gate.nangles:
        raise ValueError(f"'{name}' takes {_counted(gate.nangles, 'angle')}, but is given {len(angles)}")
    # Controls commute with powers, so they are added last, and no matrix has to hold them.
    values, exponents = list[int](), list[Any]()
    for modifier in modifiers:
        kind, argument = modifier.modifier.name, 1 if modifier.argument is None else scope.value(modifier.argument)
        if kind in ("ctrl", "negctrl"):
            values += [int(kind == "ctrl")] * checked_size(integer(argument, "a count of controls"))
        else:
            exponents.append(None if kind == "inv" else real(argument, "a power"))
    count = len(values) + gate.nqubits
    if gate is library.GPHASE:
        operands = operands[:count]  # A phase is the same whichever other qubits it names.
    if len(operands) != count:
        raise ValueError(f"'{name}' takes {_counted(count, 'qubit')} here, but is given {len(operands)}")
    for qubits in broadcast(operands):
        steps = gate.steps(angles, targets := qubits[len(values) :])
        for exponent in reversed(exponents):
            steps = powers.inverse(steps) if exponent is None else powers.power(steps, targets, exponent)
        yield from library.with_controls(steps, qubits, values)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
