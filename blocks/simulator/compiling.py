"""Outside a trace, small jobs run in NumPy and large ones are compiled, which pays for itself in one run."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import tracer
from blocks.circuits.block import Placed
from blocks.circuits.exponentials import TimeEvolution
from blocks.circuits.gates import Gate
from blocks.circuits.trees import walk
from blocks.circuits.values import Array
from blocks.methods.target import active_target

R = TypeVar("R")


def gates_in(leaves: Sequence[Placed]) -> int:
    target = active_target()

    def of(leaf: Placed) -> int:
        if isinstance(leaf.block, TimeEvolution):
            return target.products_in_an_evolution * of(leaf._replace(block=leaf.block.hamiltonian))
        return (
            1
            if isinstance(leaf.block, Gate)
            else sum(target.gates_in_a_word for b in walk(leaf.block) if not b.children())
        )

    return sum(map(of, leaves))


def is_worth_compiling(gates: Callable[[], int], nqubits: int) -> bool:
    """`gates` counts them, which a trace need not wait for."""
    return not tracer.is_tracing() and gates() << nqubits > active_target().largest_plain


def run(gates: Callable[[], int], nqubits: int, function: Callable[..., R], *arrays: Array) -> R:
    return (tracer.jit(function) if is_worth_compiling(gates, nqubits) else function)(*arrays)
