"""A block as the flat list of what it applies, which passes, lowering and exports work on."""

from collections.abc import Callable, Iterable, Iterator

from blocks.circuits.block import Block, Chain, Controls, Placed, Qubits, Scale
from blocks.circuits.values import Array, one_number


def placed_leaves(block: Block, qubits: Qubits | None = None, controls: Controls = ()) -> list[Placed]:
    """What `block` applies, in order, down to the blocks that have no parts."""
    leaves, pending = [], [Placed(block, tuple(range(block.nqubits)) if qubits is None else qubits, controls)]
    while pending:
        item = pending.pop()
        for angle in item.block.angles:
            one_number(angle)
        parts = item.block.parts(item.qubits, item.controls)
        if parts is None:
            leaves.append(item)
        else:
            pending += reversed(parts)
    return leaves


def weights_apart(leaves: Iterable[Placed], is_chosen: Callable[[Array], bool] = lambda _: True) -> Iterator[Placed]:
    """Each multiple with a chosen weight as its block's leaves, and then that multiple of the identity on one qubit."""
    pending = [iter(leaves)]
    weights: list[Placed] = []
    while pending:
        for leaf in pending[-1]:
            if isinstance(block := leaf.block, Scale) and is_chosen(block.weight):
                pending.append(iter(placed_leaves(block.block, leaf.qubits, leaf.controls)))
                weights.append(Placed(Scale(block.weight, Chain([], 1)), leaf.qubits[:1], leaf.controls))
                break
            yield leaf
        else:
            pending.pop()
            if weights:
                yield weights.pop()
