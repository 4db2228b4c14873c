"""Energy-and-gradient problems as plain data, which every simulator can read.

A gate is `[name, qubits]` for h, x, cx and cz, or `["r" + word, qubits, index, scale]` for
exp(−i scale x[index] P / 2). A term of the observable is `[weight, word, qubits]`.
"""

import itertools

import numpy as np

import blocks
from blocks.circuits import paulis

MOLECULES = {
    "h2": "H 0 0 0; H 0 0 0.735",
    "h4": "H 0 0 0; H 0 0 1; H 0 0 2.1; H 0 0 3.1",
    "lih": "Li 0 0 0; H 0 0 1.595",
    "h2o": "O 0 0 0; H 0.757 0.586 0; H -0.757 0.586 0",
    "beh2": "Be 0 0 0; H 0 0 1.33; H 0 0 -1.33",
    "nh3": "N 0 0 0.116; H 0 0.94 -0.272; H 0.814 -0.47 -0.272; H -0.814 -0.47 -0.272",
    "n2": "N 0 0 0; N 0 0 1.098",
}


def ring(n):
    return [[q, (q + 1) % n] for q in range(n)]


def heisenberg(bonds):
    return [[1.0, word, bond] for bond in bonds for word in ("XX", "YY", "ZZ")]


def random_terms(n, count, rng):
    places = [rng.permutation(n)[: rng.integers(1, 5)].tolist() for _ in range(count)]
    return [[rng.normal(), "".join(rng.choice(list("XYZ"), len(qubits))), qubits] for qubits in places]


def hea(n, rng, index, depth=10):
    """Hardware-efficient: Rz Rx Rz on each qubit, between rings of CNOTs."""
    gates = []
    for layer in range(depth + 1):
        gates += [["cx", bond] for bond in ring(n) if layer]
        gates += [[name, [q], next(index), 1.0] for q in range(n) for name in ("rz", "rx", "rz")]
    return gates, heisenberg(ring(n))


def brick(n, rng, index, depth=8):
    """Ry Rz on each qubit, between brick layers of CZs, for a transverse-field Ising chain."""
    gates = []
    for layer in range(2 * depth):
        gates += [[name, [q], next(index), 1.0] for q in range(n) for name in ("ry", "rz")]
        gates += [["cz", bond] for bond in ring(n)[layer % 2 : n - 1 : 2]]
    return gates, [*([-1.0, "ZZ", bond] for bond in ring(n)[:-1]), *([-0.8, "X", [q]] for q in range(n))]


def hva(n, rng, index, depth=6):
    """Hamiltonian-variational: exchange on the bonds of a ring, from singlets."""
    gates = [row for a, b in ring(n)[::2] for row in (["x", [a]], ["x", [b]], ["h", [a]], ["cx", [a, b]])]
    for bond in (ring(n)[1::2] + ring(n)[::2]) * depth:
        hop, repel = next(index), next(index)
        gates += [["rxx", bond, hop, 1.0], ["ryy", bond, hop, 1.0], ["rzz", bond, repel, 1.0]]
    return gates, heisenberg(ring(n))


def qaoa(n, rng, index, depth=6, degree=3):
    """Weighted MaxCut on a random graph of this mean degree."""
    edges = rng.permutation(list(itertools.combinations(range(n), 2)))[: degree * n // 2].tolist()
    terms = [[rng.uniform(0.25, 0.75), "ZZ", edge] for edge in edges]
    return max_cut(n, terms, index, depth), terms


def max_cut(n, terms, index, depth):
    gates = [["h", [q]] for q in range(n)]
    for _ in range(depth):
        gamma, beta = next(index), next(index)
        gates += [["rzz", edge, gamma, 2 * weight] for weight, _, edge in terms]
        gates += [["rx", [q], beta, 2.0] for q in range(n)]
    return gates


def dense(n, rng, index):
    """QAOA on the complete graph."""
    return qaoa(n, rng, index, 4, n - 1)


def random(n, rng, index, count=None):
    kinds = ["rx", "ry", "ry", "rz", "h", "rxx", "rzz", "cz", "cx"]
    return random_gates(n, rng, index, kinds, count or 40 * n), random_terms(n, 30, rng)


def random_gates(n, rng, index, kinds, count):
    gates = [["h", [q]] for q in range(n)]
    for name in rng.choice(kinds, count).tolist():
        qubits = rng.permutation(n)[: 2 if name in ("rxx", "rzz", "cz", "cx") else 1].tolist()
        gates.append([name, qubits, next(index), 1.0] if name[0] == "r" else [name, qubits])
    return gates


def uccsd(molecule):
    """With the fermionic form too, for `mqchem`."""
    n, rows = (
        molecule.nqubits,
        lambda op: [(t.coefficient.real, *paulis.word_of(t.x, t.z)) for t in paulis.pauli_terms(op)],
    )
    gates = [["x", [q]] for q in molecule.occupied]
    for index, move in enumerate(molecule.excitations):
        gates += [
            ["r" + word.lower(), qubits, index, 4 * w]
            for w, word, qubits in rows(blocks.excitation_generator(n, *move))
        ]
    constant, one_body, two_body = molecule.integrals
    spins = np.eye(2)
    one_body, two_body = np.kron(one_body, spins), np.kron(two_body, np.multiply.outer(spins, spins))
    pairs = [(p, q) for p in range(n) for q in range(p)]
    fermionic = [(constant, ""), *((one_body[p, q], f"{p}^ {q}") for p, q in np.ndindex(n, n))]
    fermionic += [
        (two_body[p, s, q, r] - two_body[p, r, q, s], f"{p}^ {q}^ {r} {s}") for p, q in pairs for r, s in pairs
    ]
    return {
        "qubits": n,
        "gates": gates,
        "observable": rows(molecule.hamiltonian),
        "parameters": np.random.default_rng(0).normal(0, 0.1, len(molecule.excitations)).tolist(),
        "electrons": molecule.electrons,
        "excitations": [" ".join([*(f"{q}^" for q in b), *map(str, a[::-1])]) for a, b in molecule.excitations],
        "fermion_observable": [term for term in fermionic if abs(term[0]) > 1e-10],
    }


FAMILIES = {family.__name__: family for family in (hea, brick, hva, qaoa, dense, random)}
NAMES = [
    *("hea_4", "hea_8", "hea_12", "hea_16", "hea_20", "brick_6", "brick_11", "brick_17", "hva_8", "hva_12", "hva_18"),
    *("qaoa_10", "qaoa_14", "qaoa_18", "dense_12", "dense_16", "random_7", "random_10", "random_14", "random_17"),
    *(f"uccsd_{name}" for name in MOLECULES),
]


def plateau(rng, index):
    """A scan for barren plateaus: 12 layers of rotations about random axes and a ladder of CZs, on 6 qubits."""
    gates = []
    for _ in range(12):
        gates += [["r" + axis, [q], next(index), 1.0] for q, axis in enumerate(rng.choice(list("xyz"), 6).tolist())]
        gates += [["cz", bond] for bond in ring(6)[:-1]]
    return 6, gates, [[1.0, "ZZ", [0, 1]]]


def graphs(rng, index):
    """Three rounds of QAOA on 10 to 12 vertices, of which each pair is an edge with probability 0.4."""
    n = int(rng.integers(10, 13))
    edges = [pair for pair in itertools.combinations(range(n), 2) if rng.random() < 0.4]
    return n, max_cut(n, [[0.5, "ZZ", edge] for edge in edges], index, 3), [[0.5, "ZZ", edge] for edge in edges]


def search(rng, index):
    """A search for an ansatz: 150 to 300 random gates on 14 qubits, under a Heisenberg ring."""
    kinds = ["rx", "ry", "ry", "rz", "rzz", "cz", "cx"]
    return 14, random_gates(14, rng, index, kinds, rng.integers(150, 300)), heisenberg(ring(14))


# The count of circuits in each, and of gradient steps for each circuit.
ENSEMBLES = {"plateau": (plateau, 500, 1), "graphs": (graphs, 60, 40), "search": (search, 40, 10)}


def ensemble(name, seed):
    """The workloads of an ensemble, and the count of steps for each."""
    (family, count, steps), rng, works = ENSEMBLES[name], np.random.default_rng(seed), []
    for _ in range(count):
        work = dict(zip(("qubits", "gates", "observable"), family(rng, index := itertools.count())))
        works.append(work | {"parameters": rng.uniform(-np.pi, np.pi, next(index)).tolist()})
    return works, steps


def make(name, **options):
    """A family and a count of qubits, as in `hea_12`, or `uccsd_` and a molecule."""
    family, _, size = name.partition("_")
    if family == "uccsd":
        return uccsd(blocks.Molecule(MOLECULES[size]))
    rng, index = np.random.default_rng(int(size)), itertools.count()
    gates, observable = FAMILIES[family](int(size), rng, index, **options)
    parameters = rng.uniform(0, 2 * np.pi, next(index)).tolist()
    return {"qubits": int(size), "gates": gates, "observable": observable, "parameters": parameters}
