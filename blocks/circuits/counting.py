"""How large a circuit is."""

import collections
from collections.abc import Iterator

from blocks.circuits import named
from blocks.circuits.block import Block, Placed, checked
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import Measurement, WhenMeasured


def _operations(block: Block) -> Iterator[tuple[Placed, tuple[int | str, ...]]]:
    """The gates, channels and measurements, inside sums and conditions too, each with the outcomes that it touches."""
    pending: list[tuple[Placed, tuple[int | str, ...]]] = [(leaf, ()) for leaf in reversed(placed_leaves(block))]
    while pending:
        leaf, outcomes = pending.pop()
        outcomes += (leaf.block.name,) if isinstance(leaf.block, Measurement | WhenMeasured) else ()
        if not (children := leaf.block.children()):
            yield leaf, outcomes
        pending += reversed([(inner, outcomes) for child in children for inner in placed_leaves(child, *leaf[1:])])


def gatecount(block: Block) -> collections.Counter[str]:
    """How often each gate is applied, by name. X on one control is `CNOT`, H on one `C(H)`, and H on two `C2(H)`."""
    return collections.Counter(named.name_of(leaf) for leaf, _ in _operations(checked(block)))


def depth(block: Block) -> int:
    """The length of the longest path through the gates. A global phase takes no time."""
    reached: collections.defaultdict[int | str, int] = collections.defaultdict(int)
    for leaf, outcomes in _operations(checked(block)):
        if getattr(leaf.block, "kind", None) is not named.phase:
            wires = (*leaf.wires, *outcomes)
            reached.update(dict.fromkeys(wires, 1 + max(reached[wire] for wire in wires)))
    return max(reached.values(), default=0)
