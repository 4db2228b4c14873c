"""Define a gate and a rule for it, take a circuit to a device's gates, and compile it with the same passes."""

import numpy as np

import tracer
from blocks import Decompose, Rxx, Ryy, X, apply, chain, gate, gatecount, probs, put, rule, transform, zero_state


@gate
def hop(angle):
    stay, move = np.cos(angle), -1j * np.sin(angle)
    return np.array([[1, 0, 0, 0], [0, stay, move, 0], [0, move, stay, 0], [0, 0, 0, 1]])


@rule(hop, register=False)  # checked against the gate's matrix here
def hop_by_rotations(angle):
    return chain(Rxx(angle), Ryy(angle))


def circuit(angle):
    return chain(put(2, 0, X), hop(angle), hop(2 * angle))


def chance_of_a_hop(angle):
    return probs(apply(zero_state(2), circuit(angle)))[0b10]


passes = [Decompose([X, Rxx, Ryy], rules=[hop_by_rotations]), "merge-rotations", "decompose{gates=[Rz,SX,CZ]}"]
for count, stage in enumerate(["written", "by the rule", "merged", "native"]):
    print(f"{stage}: {dict(gatecount(transform(circuit(0.1), passes[:count])))}")

pipeline = [*passes, "fuse-gates", tracer.Inline(policy="always"), "cse", "symbol-dce"]
module = tracer.code_hlo(chance_of_a_hop, 0.1, pipeline=pipeline, report=True)
print(module.report)
print(f"chance of a hop at 0.25: {module.run(0.25):.10f}")
