"""Find the ground energy of a Heisenberg chain by VQE, then show what its cost function compiles to.

python examples/heisenberg_vqe.py [--qubits 12] [--layers 5] [--output heisenberg_vqe.mlir]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, eigsh

import tracer
from blocks import CNOT, H, X, apply, chain, expect, kron, pauli, put, rot, zero_state


def main() -> None:
    parser = argparse.ArgumentParser(description="VQE for the ground energy of an open Heisenberg chain")
    parser.add_argument("--qubits", type=int, default=12, choices=range(4, 21, 2))
    parser.add_argument("--layers", type=int, default=5, choices=range(1, 21))
    parser.add_argument("--output", type=Path, default=Path("heisenberg_vqe.mlir"), help="where to write the StableHLO")
    options = parser.parse_args()
    n = options.qubits

    bonds = [(q, q + 1) for q in [*range(1, n - 1, 2), *range(0, n - 1, 2)]]
    hamiltonian = sum(pauli(n, word, bond) for bond in bonds for word in ("XX", "YY", "ZZ"))
    singlet = chain(kron(X, X), put(2, 0, H), CNOT)

    def cost(x):
        """Start from singlets, and in each layer evolve each bond for a time of its own."""
        exchanges = [
            rot(pauli(n, word, bond), angle)
            for layer in x.reshape(-1, len(bonds))
            for bond, angle in zip(bonds, layer)
            for word in ("XX", "YY", "ZZ")
        ]
        return expect(hamiltonian, apply(zero_state(n), chain(kron([singlet] * (n // 2)), *exchanges)))

    steps = itertools.count(1)

    def report(intermediate_result):
        if (step := next(steps)) % 25 == 1:
            print(f"step {step:4}  energy {intermediate_result.fun:.8f}", flush=True)

    start = np.random.default_rng(0).uniform(0, 0.2, options.layers * len(bonds))
    print(f"Minimising the energy of {n} spins over {len(start)} parameters")
    result = minimize(
        tracer.jit(tracer.value_and_grad(cost)),
        start,
        jac=True,
        method="BFGS",
        callback=report,
        options={"maxiter": 300},
    )
    exact = exact_ground_energy(n, bonds)
    print(f"\nVQE energy   {result.fun:.8f}  after {result.nit} steps")
    print(f"Exact energy {exact:.8f}  (relative error {abs(result.fun / exact - 1):.1e})\n")

    print(tracer.compare(cost, result.x))
    options.output.write_text(str(tracer.code_hlo(cost, result.x, fuse=False, inline="never")), encoding="utf-8")
    print(f"\nWrote the outlined StableHLO to {options.output.resolve()}")


def exact_ground_energy(n, bonds):
    """By Lanczos, independently of the simulator: XX + YY + ZZ on a bond is twice the swap, less the identity."""

    def multiply(vector):
        spins = vector.reshape([2] * n)
        return sum(2 * spins.swapaxes(*bond) - spins for bond in bonds).ravel()

    return eigsh(LinearOperator((2**n, 2**n), multiply, dtype=float), 1, which="SA")[0][0]


if __name__ == "__main__":
    main()
