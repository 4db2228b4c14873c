"""Scheduling for a state that is split over devices by some of its qubits, at first and at last the highest.

Gates run on the other, local qubits for as long as any can. Then one all-to-all exchange brings the far qubits in, and
sends out those that are needed last.
"""

from collections.abc import Iterator, Sequence

import tracer
from blocks.circuits.block import Qubits, mask_of
from blocks.circuits.values import Array
from blocks.methods.dense import schedule
from blocks.methods.dense.schedule import Run, Step, Strategy
from blocks.methods.target import active_target


def far_count(nqubits: int, devices: int) -> int:
    """The qubits that a state is split by. A small one is not split, since a step must fit beside an exchange."""
    count = (devices - 1).bit_length()
    if not count or nqubits < 2 * count + max(count, active_target().widest_gate):
        return 0
    if devices.bit_count() != 1:
        raise ValueError(f"a state is split over 2, 4, 8 or more devices, but the mesh has {devices}")
    return count


def far_count_of(vector: Array) -> int:
    return far_count(len(vector).bit_length() - 1, tracer.device_count())


def steps_of(runs: Sequence[Run], nqubits: int, far_qubits: int, strategy: Strategy) -> Iterator[Step]:
    """As `schedule.schedule`. A step with `outgoing` qubits is followed by an exchange."""
    far = home = tuple(range(nqubits - far_qubits, nqubits))
    pending = list(runs)
    while True:
        local = [qubit for qubit in range(nqubits) if qubit not in far]
        ready, pending = _split_off_local(pending, nqubits, far) if far else (pending, [])
        *steps, last = schedule.schedule(ready, local, strategy)
        yield from steps
        if pending:
            far = _needed_last(pending, local)[:far_qubits]
        elif far == home:
            yield last
            return
        else:  # the qubits that belong far must all be local first
            far = tuple(qubit for qubit in local if qubit not in home)[:far_qubits] if set(far) & set(home) else home
        yield Step(last.cnots, tuple(qubit for qubit in local if qubit not in far)[: strategy.width], [], (), far)


def _split_off_local(runs: list[Run], nqubits: int, far: Qubits) -> tuple[list[Run], list[Run]]:
    """A control that is outside the matrix may be far."""
    mask = mask_of(far)
    return schedule.take(runs, (1 << nqubits) - 1, lambda run: not run.nodes[0].mask & mask)


def _needed_last(runs: Sequence[Run], local: Sequence[int]) -> Qubits:
    needed: dict[int, None] = {}
    for run in runs:
        needed.update(dict.fromkeys(qubit for qubit in run.nodes[0].qubits if qubit in local))
        if len(needed) == len(local):
            break
    return (*(qubit for qubit in reversed(local) if qubit not in needed), *reversed(needed))
