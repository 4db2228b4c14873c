"""Time the energy-and-gradient step of some families of circuits.

python benchmarks/vqe.py [--qubits 8 12 16] [--device gpu] [--dtype complex64] [--width 4] [--gate-by-gate]
"""

import argparse
import itertools

import numpy as np
from timing import medians, seconds

import tracer
from blocks import CZ, H, Rx, Ry, Rz, X, apply, chain, control, expect, kron, pauli, put, repeat, rot, zero_state


def ring(n):
    return [(q % n, (q + 1) % n) for q in [*range(1, n, 2), *range(0, n, 2)]]


def heisenberg(n):
    return sum(pauli(n, word, bond) for bond in ring(n) for word in ("XX", "YY", "ZZ"))


def hardware_efficient(n, angles):
    def turns():
        return kron(chain(Rz(next(angles)), Rx(next(angles)), Rz(next(angles))) for _ in range(n))

    entangle = chain(control(n, q, (q + 1) % n, X) for q in range(n))
    return chain(turns(), *(chain(entangle, turns()) for _ in range(10))), heisenberg(n)


def hamiltonian_variational(n, angles):
    gates = [chain(put(n, q, X), put(n, q + 1, X), put(n, q, H), control(n, q, q + 1, X)) for q in range(0, n - 1, 2)]
    for bond in ring(n) * 6:
        hop, repel = next(angles), next(angles)
        gates += [rot(pauli(n, word, bond), angle) for word, angle in (("XX", hop), ("YY", hop), ("ZZ", repel))]
    return chain(gates), heisenberg(n)


def qaoa(n, angles):
    rng = np.random.default_rng(n)
    edges = rng.permutation(list(itertools.combinations(range(n), 2)))[: 3 * n // 2]
    terms = [(rng.uniform(0.5, 1.5), pauli(n, "ZZ", edge)) for edge in edges]
    gates = [repeat(n, H)]
    for _ in range(6):
        gamma, beta = next(angles), next(angles)
        gates += [*(rot(word, weight * gamma) for weight, word in terms), repeat(n, Rx(2 * beta))]
    return chain(gates), sum(weight * word for weight, word in terms)


def random_gates(n, angles):
    rng, gates = np.random.default_rng(n), [repeat(n, H)]
    for _ in range(40 * n):
        pair, kind = rng.permutation(n)[:2], rng.integers(9)
        if kind < 5:
            gates.append(put(n, pair[0], H if kind == 4 else (Rx, Ry, Ry, Rz)[kind](next(angles))))
        elif kind < 7:
            gates.append(rot(pauli(n, ("XX", "ZZ")[kind - 5], pair), next(angles)))
        else:
            gates.append(put(n, pair, CZ) if kind == 7 else control(n, *pair, X))
    return chain(gates), heisenberg(n)


FAMILIES = {family.__name__: family for family in (hardware_efficient, hamiltonian_variational, qaoa, random_gates)}


def measure(family, n, dtype, **options):
    """Seconds to the first result, and for each later step."""

    def cost(x):
        circuit, operator = family(n, iter(x))
        return expect(operator, apply(zero_state(n, dtype), circuit))

    counter = itertools.count()
    family(n, counter)
    x = np.random.default_rng(0).uniform(0, 2 * np.pi, next(counter))
    step = tracer.jit(tracer.value_and_grad(cost), **options)
    return seconds(lambda: step(x)), medians(lambda: step(x))[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--qubits", type=int, nargs="+", default=[4, 8, 12, 16, 20])
    parser.add_argument("--families", nargs="+", default=list(FAMILIES), choices=FAMILIES)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="complex128", choices=["complex64", "complex128"])
    parser.add_argument("--width", type=int, default=0, help="qubits in a fused step; 0 chooses by cost")
    parser.add_argument("--gate-by-gate", action="store_true")
    given = parser.parse_args()
    fusion = "" if given.gate_by_gate else f"fuse-gates{{width={given.width}}},"
    options = {"device": given.device, "pipeline": fusion + "inline,cancel-transposes,cse,symbol-dce"}
    measure(qaoa, 4, given.dtype, **options)  # keeps the start of XLA out of the first row
    print(f"{'circuit':24} qubits  first result (s)  step (ms)")
    for name, n in itertools.product(given.families, given.qubits):
        first, step = measure(FAMILIES[name], n, given.dtype, **options)
        print(f"{name:24} {n:6} {first:17.2f} {1e3 * step:10.3f}", flush=True)


if __name__ == "__main__":
    main()
