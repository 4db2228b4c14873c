"""Conditions as OpenQASM 2 has them: one gate, under one test of a whole register against a number."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from blocks.interop.qiskit_names import qiskit, unused_name

# Each bit of a register that a condition does not test doubles its lines.
_MOST_UNTESTED = 10

_Wanted = Mapping[Any, int]  # the value that each tested bit must have


def with_flat_conditions(circuit: Any, reserved: Collection[str]) -> Any:
    """Registers that one gate depends on become one, and the gate is repeated for each value at which it acts."""
    statements = [list(_lines(item, {})) for item in circuit.data]
    result = qiskit().QuantumCircuit(*circuit.qregs, *_merged(circuit, statements, reserved))
    measured: set[Any] = set()
    for lines in statements:
        for number, (item, wanted) in enumerate(lines, 1):
            if not wanted:
                result.append(item)
            else:
                register = result.find_bit(next(iter(wanted))).registers[0][0]
                values = _values(register, wanted, measured)
                changes_test = not wanted.keys().isdisjoint(item.clbits) and number < len(lines)
                if changes_test or (len(values) > 1 and not set(register).isdisjoint(item.clbits)):
                    raise ValueError("OpenQASM 2 cannot measure into a register under a test of it: use version 3")
                for value in values:
                    with result.if_test((register, value)):
                        result.append(item)
            measured.update(item.clbits)
    return result


def _lines(item: Any, wanted: _Wanted) -> Iterator[tuple[Any, _Wanted]]:
    """Each operation in an instruction, with all the conditions round it. Blocks are written with no `else`."""
    if item.name != "if_else":
        yield item, wanted
        return
    (register, value), (body,) = item.operation.condition, item.operation.blocks
    own = {bit: value >> place & 1 for place, bit in enumerate(register)}
    if all(wanted.get(bit, outcome) == outcome for bit, outcome in own.items()):
        outer = dict(zip([*body.qubits, *body.clbits], [*item.qubits, *item.clbits]))
        for inner in body.data:
            placed = inner.replace(qubits=[outer[q] for q in inner.qubits], clbits=[outer[c] for c in inner.clbits])
            yield from _lines(placed, {**wanted, **own})


def _merged(circuit: Any, statements: Sequence[Sequence[tuple[Any, _Wanted]]], reserved: Collection[str]) -> list[Any]:
    groups = [[register] for register in circuit.cregs]
    for tested in dict.fromkeys(frozenset(wanted) for lines in statements for _, wanted in lines if wanted):
        joined = [group for group in groups if any(register[0] in tested for register in group)]
        groups = [group for group in groups if group not in joined[1:]]
        joined[0].extend(itertools.chain(*joined[1:]))
    taken, registers = {*reserved, *(register.name for register in (*circuit.qregs, *circuit.cregs))}, []
    for group in groups:
        if len(group) > 1:
            group.sort(key=_stem_and_index)
            name = unused_name("_".join(dict.fromkeys(_stem_and_index(register)[0] for register in group)), taken)
            taken.add(name)
            group = [qiskit().ClassicalRegister(name=name, bits=list(itertools.chain(*group)))]
        registers += group
    return registers


def _stem_and_index(register: Any) -> tuple[str, int]:
    """The measurements `c[0]` and `c[1]` of a program that was read make its register `c` again."""
    found = re.fullmatch(r"(.+)\[(\d+)\]", register.name)
    return (found[1], int(found[2])) if found else (register.name, 0)


def _values(register: Any, wanted: _Wanted, measured: Collection[Any]) -> list[int]:
    """A bit that has not been measured yet holds 0."""
    options = [[wanted[bit]] if bit in wanted else [0, 1] if bit in measured else [0] for bit in register]
    if (untested := sum(len(each) > 1 for each in options)) > _MOST_UNTESTED:
        raise ValueError(
            f"OpenQASM 2 tests only whole registers, so one condition would take {2**untested} lines: use version 3"
        )
    return [sum(bit << place for place, bit in enumerate(bits)) for bits in itertools.product(*options)]
