"""Outside a trace, small jobs run in NumPy and large ones are compiled, which pays for itself in one run."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import tracer
from blocks.circuits.block import Block, Placed
from blocks.circuits.exponentials import TimeEvolution
from blocks.circuits.gates import Gate
from blocks.circuits.parametrised import rotation_word
from blocks.circuits.trees import walk
from blocks.circuits.values import Array
from blocks.methods.target import active_target

R = TypeVar("R")


def gates_in(leaves: Sequence[Placed]) -> int:
    """The count of gates that would take NumPy about as long as the leaves do."""
    return sum(_gates_in(leaf.block) for leaf in leaves)


def _gates_in(block: Block) -> int:
    if isinstance(block, Gate):
        # NumPy applies a wide rotation by applying its Pauli word.
        is_word = block.nqubits > 1 and len(rotation_word(block) or "") > active_target().widest_expanded
        return active_target().gates_in_a_word if is_word else 1
    if isinstance(block, TimeEvolution):
        return active_target().products_in_an_evolution * _gates_in(block.hamiltonian)
    return active_target().gates_in_a_word * sum(not part.children() for part in walk(block))


def is_worth_compiling(gates: Callable[[], int], nqubits: int) -> bool:
    """`gates` gives the count of gates. It is a function so that a trace, which has no choice, need not count."""
    return not tracer.is_tracing() and gates() << nqubits > active_target().largest_plain


def run(gates: Callable[[], int], nqubits: int, function: Callable[..., R], *arrays: Array) -> R:
    """`function(*arrays)`, compiled if that is worth it."""
    return (tracer.jit(function) if is_worth_compiling(gates, nqubits) else function)(*arrays)
