"""Circuits that alternate gates on single qubits with many diagonal gates, as QAOA and Trotter steps do.

Any gate on one qubit is Ry between two diagonal ones. So such a circuit is a list of layers, each of them one Ry on
every qubit and then a quadratic form of phases. A layer needs no schedule and no gather, and its matrices are real.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import named
from blocks.circuits.block import Placed
from blocks.circuits.gates import ConstantGate
from blocks.circuits.parametrised import Kind, Parametrised
from blocks.circuits.values import Array
from blocks.methods import capacities, state_indices
from blocks.methods.dense import layer_sweep, phases
from blocks.methods.dense.layer_sweep import LayerTables
from blocks.methods.target import Target, active_target


class _Part(NamedTuple):
    """Some terms of a quadratic form, as `phases.rates_of` gives them, or else Ry by the angle times `turn`."""

    terms: Sequence[tuple[int, int, float]] = ()
    turn: float | None = None
    angle: int | None = None  # the number of the gate's angle. Without one, the angle is 1


# A number for the tables: its layer, its place in that layer, a rate, and the angle that the rate multiplies.
_Entry = tuple[int, int, float, Any]


def run(gates: Sequence[Placed], vector: Array, basis_state: int | None) -> Array | None:
    """The vector after the gates, or None if they do not form layers that would be faster than steps."""
    nqubits, target = len(vector).bit_length() - 1, active_target()
    if nqubits < target.fewest_for_phases or not (parts := _parts_of(gates)):
        return None
    entries, count = _entries(gates, parts, nqubits, basis_state)
    steps = count * (target.steps_in_a_layer + nqubits * target.steps_for_a_qubit)
    if steps >= _steps_for(gates, parts, target):
        return None
    seconds = 1e-9 * (steps * target.costs.of_step(nqubits, 3) + count * target.costs.layer)
    is_shared = tracer.may_share(seconds)
    tables = _tabulated(entries, count, nqubits, is_shared, target)
    arguments = target, state_indices.start_of(vector, basis_state), nqubits, vector.dtype, tables
    if is_shared:
        return tracer.shared(layer_sweep.after_layers, *arguments, like=vector, seconds=seconds)
    return layer_sweep.after_layers(*arguments)


def _steps_for(gates: Sequence[Placed], parts: Sequence[Sequence[_Part]], target: Target) -> float:
    """About how many steps on three qubits the gates would take."""
    joint = sum(len(leaf.qubits) + len(leaf.controls) == 2 for leaf in gates)
    turns = sum(part.turn is not None for own in parts for part in own)
    steps = joint / target.joint_gates_in_a_step + turns / target.turns_in_a_step
    return steps / 2 if all(leaf.block.is_real for leaf in gates) else steps  # type: ignore[attr-defined]


def _parts_of(gates: Sequence[Placed]) -> list[Sequence[_Part]] | None:
    found = []
    for gate, qubits, controls in gates:
        if len(qubits) + len(controls) > 2 or not isinstance(gate, Parametrised | ConstantGate):
            return None
        if (
            own := _own_parts(gate.kind if isinstance(gate, Parametrised) else gate, controls and controls[0][1:])
        ) is None:
            return None
        found.append(own)
    return found


@functools.lru_cache(1024)
def _own_parts(gate: Kind | ConstantGate, values: tuple[int, ...]) -> Sequence[_Part] | None:
    """`values` has that of the control, if there is one."""
    sample = gate(*[0.0] * len(gate.angle_names)) if isinstance(gate, Kind) else gate
    if not gate.is_unitary:
        return None
    if set(sample.bases) == {"Z"}:
        return [_Part(phases.rates_of(gate, values), angle=0 if isinstance(gate, Kind) else None)]
    if values or gate.nqubits > 1:
        return None
    if isinstance(gate, ConstantGate):
        (a, b), (c, d) = gate.elements
        first, second, whole = np.angle([a, c, a * d - b * c])
        return (
            _fixed_phases(0, whole - first - second),
            _Part(turn=2 * math.atan2(abs(c), abs(a))),
            _fixed_phases(first, second),
        )
    turn, shift = _Part(turn=1, angle=0), phases.rates_of(named.shift, ())
    return {
        named.Ry: [turn],
        named.Rx: [_fixed_phases(0, math.pi / 2), turn, _fixed_phases(0, -math.pi / 2)],
        named.U3: [_Part(shift, angle=2), turn, _Part(shift, angle=1)],
    }.get(gate)


def _fixed_phases(of_zero: float, of_one: float) -> _Part:
    return _Part([(-1, -1, (of_zero + of_one) / 2), (0, -1, (of_zero - of_one) / 2)])


def _entries(
    gates: Sequence[Placed], parts: Sequence[Sequence[_Part]], nqubits: int, basis_state: int | None
) -> tuple[list[_Entry], int]:
    """Each part in the earliest layer that it can have, and the count of layers. A layer's turns precede its form."""
    size, entries = nqubits + 1, list[_Entry]()
    # Phases before any turn need a layer of their own, unless they act on a basis state, where they are one number.
    first = 0 if basis_state is None else -1
    turned, latest = [first] * nqubits, [first] * nqubits  # for each qubit, the layer of its last turn and last part
    signs = [1 - 2 * ((basis_state or 0) >> qubit & 1) for qubit in range(size)]
    for (gate, qubits, controls), own in zip(gates, parts):
        on = (*qubits, controls[0][0], nqubits) if controls else (*qubits, nqubits)
        a, b = on[0], on[-2]
        for terms, turn, number in own:
            angle = 1.0 if number is None else gate.angles[number]
            if turn is not None:
                turned[a] = latest[a] = latest[a] + 1
                entries.append((turned[a], size * size + a, turn, angle))
            elif (layer := max(turned[a], turned[b])) < 0:
                entries += [(0, size * size - 1, rate * signs[on[i]] * signs[on[j]], angle) for i, j, rate in terms]
            else:
                latest[a], latest[b] = max(latest[a], layer), max(latest[b], layer)
                entries += [(layer, on[i] * size + on[j], rate, angle) for i, j, rate in terms]
    return entries, max(*latest, 0) + 1


def _tabulated(entries: Sequence[_Entry], count: int, nqubits: int, is_shared: bool, target: Target) -> LayerTables:
    length = (nqubits + 1) ** 2 + nqubits
    fixed = np.zeros(length * (capacities.capacity(count, target.fewest_layers, 4) if is_shared else count))
    places, rates, angles = [], [], []
    for layer, place, rate, angle in entries:
        if tracer.is_traced(angle):
            places.append(layer * length + place)
            rates.append(rate)
            angles.append(angle)
        else:
            fixed[layer * length + place] += rate * angle
    room = capacities.capacity(len(angles), target.fewest_rows, 4) if is_shared else len(angles)
    at, by = capacities.padded(np.array(places, np.int32), room), capacities.padded(np.array(rates, float), room)
    if is_shared:
        return LayerTables(np.int64(count), fixed, at, by, tracer.gathered(angles, range(len(angles)), room))
    return LayerTables(None, fixed, at, by, np.stack(angles, dtype=float) if angles else None)
