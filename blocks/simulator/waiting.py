"""Which leaves may wait, outside a trace, until their state is read.

A leaf may not if running it later could give another result, or an error that `apply` should have raised.
"""

from collections.abc import Sequence

import tracer
from blocks.circuits.block import Block, Placed, held_by
from blocks.circuits.channels import Channel
from blocks.circuits.exponentials import TimeEvolution
from blocks.circuits.gates import ConstantGate
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.parametrised import Kind, Parametrised
from blocks.circuits.trees import walk
from blocks.methods.target import active_target


def load_of(leaves: Sequence[Placed]) -> int | None:
    """What it takes to keep the leaves, as a count of small gates that is at least 1. None if they cannot wait."""
    total = 0
    for block, _, controls in leaves:
        load: int | None
        if type(block) is ConstantGate:
            load = 1 + block.elements.nbytes // 1024
        elif type(block) is Parametrised:
            load = 1 if _is_built_in(block.kind) and not block.is_traced else None
        elif isinstance(block, Channel):
            load = None if controls else load_of(placed_leaves(block.superoperator))
        else:
            # Such a block is not fused, so a program with those of many calls in it would be slow to compile.
            load = active_target().most_waiting_gates if _is_fixed_map(block) else None
        if load is None:
            return None
        total += load
    return total or 1


def _is_built_in(kind: Kind) -> bool:
    """The function of a user's gate may raise, or read a variable that changes."""
    return kind.definition is None or _is_ours(kind.definition)


def _is_ours(code: object) -> bool:
    return str(getattr(code, "__module__", "")).startswith("blocks.")


def _is_fixed_map(block: Block) -> bool:
    """Whether it is linear, and made only of plain numbers and built-in blocks."""
    for part in walk(block):
        if not (part.is_linear and _is_ours(type(part))):
            return False
        if isinstance(part, TimeEvolution) and not _is_fixed_map(part.hamiltonian):
            return False
    return all(_is_built_in(item) if isinstance(item, Kind) else not tracer.is_traced(item) for item in held_by(block))
