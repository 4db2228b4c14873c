"""Running circuit passes, in a trace or on a block."""

import dataclasses
import functools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tracer
from blocks.circuits.block import Block, Placed, Scale, checked
from blocks.circuits.composites import Put, chain_of
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.paulis import Pauli, pauli
from blocks.circuits.trees import folded
from blocks.methods.fuse_gates import FuseGates
from blocks.passes.circuit import Circuit, CircuitPass, flattened


def transform(block: Block, pipeline: Any, report: tracer.Report | None = None) -> Block:
    """The block after a pipeline of circuit passes, as a flat chain. Each pass adds a record to `report`."""
    passes = tracer.parse_pipeline(pipeline)
    for step in passes:
        if not isinstance(step, CircuitPass):
            where = "lowers a circuit in a trace" if isinstance(step, FuseGates) else "is not a circuit pass"
            raise ValueError(f"{step.name} {where}, so it cannot transform a block")
    return chain_of(checked(block).nqubits, _run(passes, placed_leaves(block), block.nqubits, report))


def after_active_passes(leaves: Sequence[Placed], nqubits: int) -> Sequence[Placed]:
    """The leaves after the circuit passes in the current trace's pipeline. Outside a trace there are none."""
    passes = [step for step in tracer.tracing_passes() or () if isinstance(step, CircuitPass)]
    return _run(passes, leaves, nqubits, tracer.active_report()) if passes else leaves


def _run(
    passes: Iterable[Any], leaves: Sequence[Placed], nqubits: int, report: tracer.Report | None
) -> Sequence[Placed]:
    def record(name: str, circuit: Circuit, start: float) -> None:
        if report is not None:
            seconds = time.perf_counter() - start
            report.append(
                tracer.PassRecord(name, seconds, circuit.op_counts(), 1 + len(circuit.rules), str(circuit), [])
            )

    circuit = Circuit(nqubits, list(flattened(leaves)))
    record("circuit", circuit, time.perf_counter())
    for step in passes:
        start = time.perf_counter()
        circuit = _run_everywhere(step, circuit)
        record(step.name, circuit, start)
    record("cleanup", dataclasses.replace(circuit, rules={}), time.perf_counter())
    return circuit.operations


def _run_everywhere(step: CircuitPass, circuit: Circuit) -> Circuit:
    """Run the pass on the circuit, and on those inside its sums, multiples and conditions, to any depth."""
    operations_of: dict[int, list[Placed]] = {}

    def inner_blocks(block: Block) -> list[Block]:
        if _is_weighted_word(block):
            return []
        operations_of[id(block)] = list(flattened(placed_leaves(block)))
        return _children(operations_of[id(block)])

    def after(block: Block, results: list[Block]) -> Block:
        if not _is_weighted_word(block):
            return rewritten(block, _with_children(operations_of[id(block)], iter(results)))
        if isinstance(block, Scale):
            return block.with_children([after(block.block, [])])
        assert isinstance(block, Pauli)
        result = after_word(block.word) if block.word else block
        return block if isinstance(result, Pauli) else Put(block.nqubits, block.qubits, result)

    @functools.cache
    def after_word(word: str) -> Block:
        """A long sum has far fewer words than terms, and most passes leave a word as it is."""
        bare = pauli(len(word), word)
        result = rewritten(bare, letters := placed_leaves(bare))
        return bare if placed_leaves(result) == letters else result

    def rewritten(block: Block, operations: list[Placed]) -> Block:
        return chain_of(block.nqubits, step.run(Circuit(block.nqubits, operations, circuit.rules)).operations)

    results = (folded(child, after, inner_blocks) for child in _children(circuit.operations))
    return step.run(dataclasses.replace(circuit, operations=_with_children(circuit.operations, results)))


def _is_weighted_word(block: Block) -> bool:
    return isinstance(block.block if isinstance(block, Scale) else block, Pauli)


def _children(leaves: Sequence[Placed]) -> list[Block]:
    return [child for leaf in leaves for child in leaf.block.children()]


def _with_children(leaves: Sequence[Placed], children: Iterator[Block]) -> list[Placed]:
    def replaced(leaf: Placed) -> Placed:
        own = [next(children) for _ in leaf.block.children()]
        return leaf._replace(block=leaf.block.with_children(own)) if own else leaf

    return list(map(replaced, leaves))
