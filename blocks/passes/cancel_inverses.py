"""The pass that drops pairs of gates that undo each other."""

import dataclasses
from collections.abc import Hashable
from typing import ClassVar

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.gates import Gate
from blocks.circuits.values import fingerprint
from blocks.passes.circuit import Circuit, CircuitPass
from blocks.passes.commuting import History, site


@tracer.register_pass
@dataclasses.dataclass(frozen=True)
class CancelInverses(CircuitPass):
    """Drops a unitary gate and its adjoint where only gates that commute with them lie between."""

    name: ClassVar[str] = "cancel-inverses"

    def run(self, circuit: Circuit) -> Circuit:
        history = History()
        for leaf in circuit.operations:
            if not (isinstance(leaf.block, Gate) and leaf.block.is_unitary):
                history.add(leaf, None)
            elif partner := history.reachable(leaf, _key(leaf._replace(block=leaf.block.adjoint()))):
                partner.is_live = False
            else:
                history.add(leaf, _key(leaf))
        return dataclasses.replace(circuit, operations=[entry.leaf for entry in history.live()])


def _key(leaf: Placed) -> Hashable:
    return site(leaf), fingerprint(leaf.block.angles)
