"""How the count of ops grows with the depth of a circuit: inlined, outlined, left to the inliner, and fused."""

import numpy as np

import tracer
from blocks import apply, expect, heisenberg, variational_circuit, zero_state

QUBITS = 3
hamiltonian = heisenberg(QUBITS)


def cost(x):
    depth = len(x) // (3 * QUBITS)
    return expect(hamiltonian, apply(zero_state(QUBITS), variational_circuit(QUBITS, depth, x)))


table = tracer.Table()
for depth in 1, 2, 4:
    x = np.linspace(0, 1, QUBITS * (3 * depth + 1))
    table.append({"depth": depth} | {row["form"]: row["ops"] for row in tracer.compare(cost, x)})
print(table)

x = np.linspace(0, 1, 4 * QUBITS)
for inline in "always", "never":
    print(f"energy at depth 1 with inline={inline}: {tracer.jit(cost, fuse=False, inline=inline)(x):.10f}")
