"""Find the ground energy of a Heisenberg chain by VQE, then show what its cost function compiles to.

python examples/heisenberg_vqe.py [--qubits 12] [--layers 5] [--output heisenberg_vqe.mlir]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

import tracer
from blocks import CNOT, H, X, apply, chain, expect, heisenberg, kron, pauli, put, rot, vqe, zero_state


def main() -> None:
    parser = argparse.ArgumentParser(description="VQE for the ground energy of an open Heisenberg chain")
    parser.add_argument("--qubits", type=int, default=12, choices=range(4, 21, 2))
    parser.add_argument("--layers", type=int, default=5, choices=range(1, 21))
    parser.add_argument("--output", type=Path, help="where to write the StableHLO (default: a temporary folder)")
    options = parser.parse_args()
    n = options.qubits

    bonds = [(q, q + 1) for q in [*range(1, n - 1, 2), *range(0, n - 1, 2)]]
    hamiltonian = heisenberg(n, bonds)
    singlet = chain(kron(X, X), put(2, 0, H), CNOT)

    def ansatz(x):
        """Start from singlets, and in each layer evolve each bond for a time of its own."""
        exchanges = [
            rot(pauli(n, word, bond), angle)
            for layer in x.reshape(-1, len(bonds))
            for bond, angle in zip(bonds, layer)
            for word in ("XX", "YY", "ZZ")
        ]
        return chain(kron([singlet] * (n // 2)), *exchanges)

    def cost(x):
        return expect(hamiltonian, apply(zero_state(n), ansatz(x)))

    def report(so_far):
        if so_far.steps % 25 == 1:
            print(f"step {so_far.steps:4}  energy {so_far.energy:.8f}", flush=True)

    start = np.random.default_rng(0).uniform(0, 0.2, options.layers * len(bonds))
    print(f"Minimising the energy of {n} spins over {len(start)} parameters")
    result = vqe(hamiltonian, ansatz, start, "BFGS", maxiter=300, callback=report)
    exact = exact_ground_energy(n, bonds)
    print(f"\nVQE energy   {result.energy:.8f}  after {result.steps} steps")
    print(f"Exact energy {exact:.8f}  (relative error {abs(result.energy / exact - 1):.1e})\n")

    print(tracer.compare(cost, result.parameters))
    output = options.output or Path(tempfile.mkdtemp(), "heisenberg_vqe.mlir")
    output.write_text(str(tracer.code_hlo(cost, result.parameters, fuse=False, inline="never")), encoding="utf-8")
    print(f"\nWrote the outlined StableHLO to {output.resolve()}")


def exact_ground_energy(n, bonds):
    """By Lanczos, independently of the simulator: XX + YY + ZZ on a bond is twice the swap, less the identity."""

    def multiply(vector):
        spins = vector.reshape([2] * n)
        return sum(2 * spins.swapaxes(*bond) - spins for bond in bonds).ravel()

    return eigsh(LinearOperator((2**n, 2**n), multiply, dtype=float), 1, which="SA")[0][0]


if __name__ == "__main__":
    main()
