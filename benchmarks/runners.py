"""Each simulator's energy-and-gradient step. This file runs in the peers' environments too, so it imports lazily.

python benchmarks/runners.py SIMULATOR WORKLOAD.json   prints one line of JSON
"""

import functools
import json
import sys
from pathlib import Path

import numpy as np
from timing import medians, seconds

SECONDS_TO_SETTLE = 4
WARM_UP = {
    "qubits": 2,
    "gates": [["x", [0]], ["rxy", [0, 1], 0, 1.0], ["rx", [0], 1, 1.0], ["cx", [0, 1]]],
    "observable": [[1.0, "Z", [0]], [0.5, "X", [1]]],
    "parameters": [0.1, 0.2],
}


def circuit_of(n, gates, x):
    """Gate by gate, as a user would write it."""
    import blocks

    fixed = {"h": blocks.H, "x": blocks.X, "cx": blocks.CNOT, "cz": blocks.CZ}
    return blocks.chain(
        blocks.rot(blocks.pauli(n, name[1:].upper(), qubits), angle[1] * x[angle[0]])
        if angle
        else blocks.put(n, qubits, fixed[name])
        for name, qubits, *angle in gates
    )


def cost_of(work, dtype=complex):
    import blocks

    n = work["qubits"]
    operator = blocks.pauli_sum(n, work["observable"])
    return lambda x: blocks.expect(operator, blocks.apply(blocks.zero_state(n, dtype), circuit_of(n, work["gates"], x)))


def ours(work, dtype=complex, **options):
    import tracer

    return tracer.jit(tracer.value_and_grad(cost_of(work, dtype)), **options)


def specialised(work, dtype=complex, **options):
    """Ours as it is after a long run."""
    import tracer

    return tracer.compile(tracer.value_and_grad(cost_of(work, dtype)), np.array(work["parameters"]), **options)


def with_an_angle_per_gate(make):
    """So that a peer pays nothing for shared or scaled parameters."""

    @functools.wraps(make)
    def made(work):
        index, scale = np.array([row[2:] for row in work["gates"] if row[2:]]).T
        index, step = index.astype(int), make(work)

        def of_parameters(x):
            energy, slopes = step(x[index] * scale)
            return energy, np.bincount(index, np.asarray(slopes) * scale)

        return of_parameters

    return made


@with_an_angle_per_gate
def mindquantum(work):
    import mindquantum as mq

    gates = []
    for number, (name, qubits, *angle) in enumerate(work["gates"]):
        if not angle:
            gates.append({"h": mq.H, "x": mq.X, "z": mq.Z}[name[-1]].on(qubits[-1], qubits[:-1]))
        elif native := getattr(mq, name.upper() if len(qubits) == 1 else name.title(), None):
            gates.append(native(f"a{number}").on(qubits))
        else:
            gates.append(mq.RotPauliString(name[1:].upper(), f"a{number}").on(qubits))
    terms = (mq.QubitOperator(" ".join(map("{}{}".format, word, on)), w) for w, word, on in work["observable"])
    operator = functools.reduce(lambda total, term: total.__iadd__(term), terms)
    hamiltonian = mq.Hamiltonian(operator.matrix(work["qubits"]) if "electrons" in work else operator)
    step = mq.Simulator("mqvector", work["qubits"]).get_expectation_with_grad(hamiltonian, mq.Circuit(gates))
    return lambda angles: [part[0, 0].real for part in step(angles)]


def mqchem(work):
    import mindquantum as mq
    from mindquantum.simulator import mqchem

    moves = (mq.FermionOperator(term, f"a{number}") for number, term in enumerate(work["excitations"]))
    terms = (mq.FermionOperator(term, weight) for weight, term in work["fermion_observable"])
    hamiltonian = mqchem.CIHamiltonian(functools.reduce(lambda total, term: total.__iadd__(term), terms))
    simulator = mqchem.MQChemSimulator(work["qubits"], work["electrons"])
    return simulator.get_expectation_with_grad(hamiltonian, mq.Circuit(list(map(mqchem.UCCExcitationGate, moves))))


def on_lightning(work):
    """The energy as a QNode with adjoint gradients."""
    import pennylane as qml

    native = {"h": qml.H, "x": qml.X, "cx": qml.CNOT, "cz": qml.CZ, "rx": qml.RX, "ry": qml.RY, "rz": qml.RZ}
    native |= {"rxx": qml.IsingXX, "ryy": qml.IsingYY, "rzz": qml.IsingZZ}
    wires = range(work["qubits"])
    words = [qml.pauli.PauliWord(dict(zip(on, word))).operation(wires) for _, word, on in work["observable"]]
    hamiltonian = qml.Hamiltonian([row[0] for row in work["observable"]], words)

    @qml.qnode(qml.device("lightning.qubit", wires=len(wires)), diff_method="adjoint")
    def energy(angles):
        angles = iter(angles)
        for name, qubits, *angle in work["gates"]:
            gate = native.get(name) or functools.partial(qml.PauliRot, pauli_word=name[1:].upper())
            gate(*([next(angles)] if angle else []), wires=qubits)
        return qml.expval(hamiltonian)

    return energy


@with_an_angle_per_gate
def catalyst(work):
    import catalyst

    energy = on_lightning(work)
    return catalyst.qjit(lambda angles: catalyst.value_and_grad(energy)(angles))


@with_an_angle_per_gate
def lightning(work):
    import pennylane as qml

    gradient = qml.grad(on_lightning(work))
    return lambda angles: (gradient(qml.numpy.array(angles)), gradient.forward)[::-1]


@with_an_angle_per_gate
def qulacs(work):
    import qulacs

    circuit, operator = qulacs.ParametricQuantumCircuit(work["qubits"]), qulacs.Observable(work["qubits"])
    for name, qubits, *angle in work["gates"]:
        if not angle:
            circuit.add_gate(getattr(qulacs.gate, {"cx": "CNOT"}.get(name, name.upper()))(*qubits))
        elif len(qubits) == 1:
            circuit.add_parametric_gate(getattr(qulacs.gate, f"Parametric{name.upper()}")(*qubits, 0))
        else:
            circuit.add_parametric_multi_Pauli_rotation_gate(qubits, ["ixyz".index(p) for p in name[1:]], 0)
    for weight, word, qubits in work["observable"]:
        operator.add_operator(weight, " ".join(map("{} {}".format, word, qubits)))

    def step(angles):
        for number, angle in enumerate(-angles):  # its rotations have the other sign
            circuit.set_parameter(number, angle)
        circuit.update_quantum_state(state := qulacs.QuantumState(work["qubits"]))
        return operator.get_expectation_value(state), np.negative(circuit.backprop(operator))

    return step


SIMULATORS = {simulator.__name__: simulator for simulator in (ours, mindquantum, mqchem, catalyst, lightning, qulacs)}


def warm_up(make):
    """Keep imports and start-up out of a first result."""
    if make is not mqchem:
        make(WARM_UP)(np.array(WARM_UP["parameters"]))


def measure(make, work):
    """The first result includes building and compiling. Ours then runs until it has been specialised."""
    x, made = np.array(work["parameters"]), []

    def step():
        made[:] = made or [make(work)]
        return [np.asarray(part) for part in made[0](x)]

    first = seconds(step)
    if make is ours:
        medians(step, budget=SECONDS_TO_SETTLE)
    later = medians(step, rounds=3)[0]
    energy, gradient = step()
    return {"first": first, "step": later, "values": [float(energy.real), *gradient.real.tolist()]}


if __name__ == "__main__":
    simulator = SIMULATORS[sys.argv[1]]
    warm_up(simulator)
    for path in sys.argv[2:]:
        print(json.dumps(measure(simulator, json.loads(Path(path).read_text("utf-8")))), flush=True)
