"""Running circuit passes, in a trace or on a block."""

import dataclasses
import time
from collections.abc import Iterable, Sequence
from typing import Any

import tracer
from blocks.circuits.block import Block, Placed, checked
from blocks.circuits.composites import chain_of
from blocks.circuits.leaves import placed_leaves
from blocks.passes.circuit import Circuit, CircuitPass, flattened
from blocks.passes.fuse_gates import FuseGates


def transform(block: Block, pipeline: Any, report: tracer.Report | None = None) -> Block:
    """The block after a pipeline of circuit passes, as a flat chain. Each pass adds a record to `report`."""
    passes = tracer.parse_pipeline(pipeline)
    for step in passes:
        if not isinstance(step, CircuitPass):
            where = "lowers a circuit in a trace" if isinstance(step, FuseGates) else "is not a circuit pass"
            raise ValueError(f"{step.name} {where}, so it cannot transform a block")
    return chain_of(checked(block).nqubits, _run(passes, placed_leaves(block), block.nqubits, report))


def after_active_passes(leaves: Sequence[Placed], nqubits: int) -> Sequence[Placed]:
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
    """On the circuit, and on those inside its sums, multiples and conditions."""

    def inside(child: Block) -> Block:
        operations = _run_everywhere(
            step, Circuit(child.nqubits, list(flattened(placed_leaves(child))), circuit.rules)
        ).operations
        return chain_of(child.nqubits, operations)

    operations = list(circuit.operations)
    for place, leaf in enumerate(operations):
        if children := leaf.block.children():
            operations[place] = leaf._replace(block=leaf.block.with_children(list(map(inside, children))))
    return step.run(dataclasses.replace(circuit, operations=operations))
