"""Whole simulations beside Qiskit Aer and Qulacs, which must be installed, and the circuit passes on long circuits.

python benchmarks/simulators.py [--qubits 20]
"""

import argparse
import itertools

import numpy as np
import qiskit
import qiskit_aer
import qulacs
import scipy.stats
from qulacs.circuit import QuantumCircuitOptimizer
from timing import medians, seconds

import blocks
import tracer

# A circuit is a list of (name, qubits, argument). Each simulator gets its own native gate for each.
OURS = {
    "h": lambda _: blocks.H,
    "ry": blocks.Ry,
    "cx": lambda _: blocks.CNOT,
    "cp": lambda angle: blocks.control(2, 0, 1, blocks.shift(angle)),
    "swap": lambda _: blocks.SWAP,
    "unitary": blocks.matblock,
    "depolarise1": blocks.depolarising,
    "depolarise2": lambda p: blocks.depolarising(p, 2),
}


def fourier(n, rng):
    """After a layer of rotations, so that no simulator starts from a basis state."""
    gates = [("ry", [q], rng.uniform(0, 6)) for q in range(n)]
    for target in reversed(range(n)):
        gates += [("h", [target], None), *(("cp", [q, target], np.pi / 2 ** (target - q)) for q in range(target))]
    return gates + [("swap", [q, n - 1 - q], None) for q in range(n // 2)]


def quantum_volume(n, rng):
    pairs = [pair for _ in range(n) for pair in rng.permutation(n)[: n // 2 * 2].reshape(-1, 2).tolist()]
    return [("unitary", pair, scipy.stats.unitary_group.rvs(4, random_state=rng)) for pair in pairs]


def layers(n, rng, depth=10, is_noisy=False):
    gates = []
    for _ in range(depth):
        for q in range(n):
            gates += [("ry", [q], rng.uniform(0, 6)), ("depolarise1", [q], 0.001)][: 1 + is_noisy]
        for q in range(n - 1):
            gates += [("cx", [q, q + 1], None), ("depolarise2", [q, q + 1], 0.01)][: 1 + is_noisy]
    return gates


def ours(n, gates, read):
    def simulate():
        circuit = blocks.chain(blocks.put(n, qubits, OURS[name](argument)) for name, qubits, argument in gates)
        return read(blocks.apply(blocks.zero_state(n), circuit))

    return tracer.jit(simulate)


def aer(n, gates, method, shots=None):
    circuit = qiskit.QuantumCircuit(n)
    for name, qubits, argument in gates:
        if name == "unitary":
            circuit.unitary(argument, qubits)
        elif name.startswith("depolarise"):
            circuit.append(qiskit_aer.noise.depolarizing_error(argument, len(qubits)), qubits)
        else:
            getattr(circuit, name)(*([] if argument is None else [argument]), *qubits)
    circuit.measure_all() if shots else getattr(circuit, f"save_{method}")()
    simulator = qiskit_aer.AerSimulator(method=method)
    if shots:
        return lambda: simulator.run(circuit, shots=shots).result()
    return lambda: np.asarray(simulator.run(circuit, shots=1).result().data()[method])


def qulacs_gate(name, qubits, argument):
    gate = qulacs.gate
    if name == "cp":
        made = gate.DenseMatrix(qubits[1], np.diag([1, np.exp(1j * argument)]))
        made.add_control_qubit(qubits[0], 1)
        return made
    if name.startswith("depolarise"):  # its argument is the probability of an error
        noise = gate.DepolarizingNoise if len(qubits) == 1 else gate.TwoQubitDepolarizingNoise
        return noise(*qubits, argument * (1 - 0.25 ** len(qubits)))
    if name in ("unitary", "ry"):
        return gate.DenseMatrix(qubits, argument) if name == "unitary" else gate.RotY(*qubits, argument)
    return {"h": gate.H, "cx": gate.CNOT, "swap": gate.SWAP}[name](*qubits)


def with_qulacs(n, gates, state_type, read, block_size=0):
    circuit = qulacs.QuantumCircuit(n)
    for row in gates:
        circuit.add_gate(qulacs_gate(*row))
    if block_size:
        QuantumCircuitOptimizer().optimize(circuit, block_size)

    def simulate():
        state = state_type(n)
        circuit.update_quantum_state(state)
        return read(state)

    return simulate


def cases(n, rng, shots=10**6):
    """For each: our function, Aer's, those of Qulacs with and without its gate fusion, and whether results compare."""
    for name, gates in (("QFT", fourier(n, rng)), ("quantum volume", quantum_volume(n, rng))):
        variants = [with_qulacs(n, gates, qulacs.QuantumState, lambda s: s.get_vector(), size) for size in (0, 2, 4)]
        yield f"{name}, {n} qubits", ours(n, gates, blocks.statevec), aer(n, gates, "statevector"), variants, True
    gates = layers(n, rng, 2)
    variants = [with_qulacs(n, gates, qulacs.QuantumState, lambda state: state.sampling(shots))]
    sampler = ours(n, gates, lambda state: blocks.sample(state, shots, 0))
    yield f"a million samples, {n} qubits", sampler, aer(n, gates, "statevector", shots), variants, False
    n //= 2
    gates = layers(n, rng, 10, True)
    variants = [with_qulacs(n, gates, qulacs.DensityMatrix, lambda state: state.get_matrix())]
    yield f"noisy layers, {n} qubits", ours(n, gates, blocks.mat), aer(n, gates, "density_matrix"), variants, True


def long_circuit(count, rng, n=20):
    kinds = [lambda: blocks.H, lambda: blocks.CNOT, lambda: blocks.CZ, lambda: blocks.T]
    kinds += [lambda kind=kind: kind(rng.normal()) for kind in (blocks.Rx, blocks.Rz, blocks.shift)]
    gates = (kinds[number]() for number in rng.integers(len(kinds), size=count))
    return blocks.chain(blocks.put(n, rng.permutation(n)[: gate.nqubits], gate) for gate in gates)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--qubits", type=int, default=20)
    rng, rows = np.random.default_rng(0), tracer.Table()
    for name, function, of_aer, of_qulacs, is_comparable in cases(parser.parse_args().qubits, rng):
        first = seconds(function)
        if is_comparable:
            np.testing.assert_allclose(function(), of_aer(), atol=1e-12)
        own, by_aer, by_qulacs = (
            min(medians(f, rounds=3)[0] for f in side) for side in ([function], [of_aer], of_qulacs)
        )
        times = {"first result (s)": first, "ours (s)": own, "Aer": by_aer, "Qulacs": by_qulacs}
        rows.append({"case": name, **times, "faster peer ÷ ours": min(by_aer, by_qulacs) / own})
    print(rows, end="\n\n")
    circuits = {count: long_circuit(count, rng) for count in (1000, 10_000, 100_000)}
    rows = {name: {"pass, µs a gate": name} for name in ("cancel-inverses", "merge-rotations", "decompose")}
    for name, (count, circuit) in itertools.product(rows, circuits.items()):
        rows[name][f"{count:,} gates"] = seconds(lambda: blocks.transform(circuit, name)) / count * 1e6  # noqa: B023
    print(tracer.Table(rows.values()))


if __name__ == "__main__":
    main()
