"""Reading OpenQASM 3, against the specification's matrices and rules."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from numpy import pi

import blocks as b
import tracer
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.measurements import Measurement, WhenMeasured
from blocks.interop import from_qasm, to_qiskit

HEAD = 'OPENQASM 3;\ninclude "stdgates.inc";\n'
X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
H, SWAP = (X + Z) / np.sqrt(2), np.eye(4)[[0, 2, 1, 3]]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def read(body, nqubits=1):
    return from_qasm(f"{HEAD}qubit[{nqubits}] q;\n{body}")


def turn(axis, angle):
    return scipy.linalg.expm(-0.5j * angle * axis)


def shift(angle):
    return np.diag([1, np.exp(1j * angle)])


def u(θ, φ, λ):
    plus, minus = 1 + np.exp(1j * θ), 1 - np.exp(1j * θ)
    return shift(φ) @ np.array([[plus, -1j * minus], [1j * minus, plus]]) @ shift(λ) / 2


def controlled(matrix, value=1):
    """The control is the low qubit."""
    return np.kron(matrix, np.diag([1 - value, value])) + np.kron(np.eye(len(matrix)), np.diag([value, 1 - value]))


def flipped(block):
    """The qubits that end as 1, in a circuit that leads from |0…0⟩ to one basis state."""
    vector = b.statevec(b.apply(b.zero_state(block.nqubits), block, seed=0))
    close(vector.max(), 1)
    return [qubit for qubit in range(block.nqubits) if vector.argmax() >> qubit & 1]


PLAIN = {"x": X, "y": Y, "z": Z, "h": H, "swap": SWAP, "p(7)": shift(7), "phase(7)": shift(7)}
PLAIN |= {"rx(7)": turn(X, 7), "ry(7)": turn(Y, 7), "rz(7)": turn(Z, 7)}
GATES = {
    **PLAIN,
    **{f"c{call}": controlled(matrix) for call, matrix in PLAIN.items()},
    **{call: shift(angle) for call, angle in [("s", pi / 2), ("sdg", -pi / 2), ("t", pi / 4), ("tdg", -pi / 4)]},
    "id": np.eye(2),
    "sx": H @ shift(pi / 2) @ H,
    "CX": controlled(X),
    "ccx": controlled(controlled(X)),
    "U(7, 2, 3)": u(7, 2, 3),
    "u1(7)": u(0, 0, 7),
    "u2(2, 3)": turn(Z, 2) @ turn(Y, pi / 2) @ turn(Z, 3),
    "u3(7, 2, 3)": np.exp(-6j) * u(7, 2, 3),
    "cu(7, 2, 3, 4)": controlled(np.exp(0.5j) * u(7, 2, 3)),
    "gphase(7)": np.exp([[7j]]),
}


@pytest.mark.parametrize("call", GATES)
def test_each_gate_has_its_phase_under_each_modifier(call):
    matrix = GATES[call]
    for modifiers, expected in [
        ("", matrix),
        ("ctrl @", controlled(matrix)),
        ("negctrl @ inv @ ctrl @", controlled(controlled(matrix.conj().T), 0)),
        ("pow(-3) @ ctrl(2) @", controlled(controlled(np.linalg.matrix_power(matrix, -3)))),
    ]:
        count = len(expected).bit_length() - 1
        operands = ", ".join(f"q[{qubit}]" for qubit in range(count))
        close(b.mat(read(f"{modifiers} {call} {operands};", count or 1)), expected if count else expected * np.eye(2))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("pow(0.5) @ x", GATES["sx"]),
        ("pow(0.5) @ inv @ z", shift(pi / 2)),
        ("inv @ pow(0.5) @ z", shift(-pi / 2)),
        ("pow(0.5) @ p(3 * pi / 2)", shift(-pi / 4)),
        ("pow(0.5) @ p(-pi)", shift(pi / 2)),
        ("pow(0.5) @ rx(7)", turn(X, (7 - 4 * pi) / 2)),
        ("pow(0.5) @ ry(2 * pi)", 1j * np.eye(2)),
        ("pow(0.3) @ U(1, 2, 3)", scipy.linalg.fractional_matrix_power(u(1, 2, 3), 0.3)),
        ("pow(1 / 2) @ x", np.eye(2)),
        ("pow(1001) @ t", shift(pi / 4)),
        ("gate g a { h a; s a; h a; } pow(2) @ pow(0.25) @ g", H @ shift(pi / 4) @ H),
        ("gate g a { } pow(0.5) @ g", np.eye(2)),
    ],
)
def test_powers_are_principal(call, expected):
    close(b.mat(read(f"{call} q[0];")), expected)


def test_a_gate_takes_its_angles_in_the_order_of_its_definition():
    close(b.mat(read("gate g(theta, phi) r { ry(theta) r; rz(phi) r; } g(pi, 0) q[0];")), turn(Y, pi))
    text = """const float k = 2;
        gate inner(z, unused, a) r { rx(z + 1) r; gphase(z / a); barrier r; for int i in [1:2] { rz(k * a * i) r; } }
        gate outer(z, a) t, c { ctrl @ inner(a, 0, z) c, t; }
        outer(2, 1) q[1], q[0];"""
    close(b.mat(read(text, 2)), controlled(np.exp(0.5j) * turn(Z, 12) @ turn(X, 2)))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x q[0:-1];", [0, 1, 2, 3, 4]),
        ("x q[-2:-1];", [3, 4]),
        ("x q[2:-1:0];", [0, 1, 2]),
        ("x q[-1:-2:0];", [0, 2, 4]),
        ("x q[1:2:4];", [1, 3]),
        ("x q[0:2:5];", [0, 2, 4]),
        ("x q[:1]; x q[3:];", [0, 1, 3, 4]),
        ("x q[:-1:3];", [3, 4]),
        ("x q[{-1, 1}];", [1, 4]),
        ("x q[1:4][2:3][0];", [3]),
        ("let r = q[4:-1:3] ++ q[{0, 2}]; x r[0]; x r[-1];", [2, 4]),
        ("let r = q[1]; x r;", [1]),
        ("x q[0]; cx q[0:1], q[4:-1:3];", [0, 4]),
        ("x q[0]; cx q[0], q[2:3];", [0, 2, 3]),
        ("x q[0]; negctrl @ x q[0:1], q[2:3];", [0, 3]),
        ("x q[0]; for int i in [0:2] { cx q[i], q[i + 1]; }", [0, 1, 2, 3]),
        ("for int i in [1:-1:-1] x q[i];", [0, 1, 4]),
        ("for uint i in [3:2] x q[i];", []),
        ("for int i in {1, 3} { for int j in [i:4] { x q[j]; } }", [1, 2]),
        ("for int i in [0:4] { if (i == 1) continue; if (i > 2) break; x q[i]; }", [0, 2]),
        ("int i = 1; while (i < 5) { x q[i]; i *= 2; }", [1, 2, 4]),
        ("const int n = 2; qubit[n] r; x r[n - 1];", [6]),
        ("int i = 1; { int i = 2; x q[i]; } x q[i];", [1, 2]),
        ("int i = 2; switch (i) { case 0 { x q[0]; } case 1, 2 { x q[1]; } default { x q[2]; } }", [1]),
        ('bit[3] c = "110"; for int i in [0:2] { if (c[i]) x q[i]; }', [1, 2]),
        ("stretch s; duration d = 5ns; box [d] { delay[s] q; x q[1]; barrier; } end; x q[2];", [1]),
    ],
)
def test_indices_aliases_and_loops(body, expected):
    assert flipped(read(body, 5)) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("rz(7 / 2 + 7.0 / 2)", 6.5),
        ("rz(-7 / 2 + 10 * (-7 % 2))", -13),
        ("rz(-2 ** 2 + 2 ** -1 + 2 ** 3 ** 2)", 508.5),
        ("rz(τ + euler - π)", pi + np.e),
        (
            "rz(sin(1) + cos(2) * tan(3) - exp(1) / log(3) + sqrt(2))",
            np.sin(1) + np.cos(2) * np.tan(3) - np.e / np.log(3) + 2**0.5,
        ),
        ("rz(arcsin(0.1) + 2 * arccos(0.2) + 3 * arctan(2))", np.arcsin(0.1) + 2 * np.arccos(0.2) + 3 * np.arctan(2)),
        ("rz(floor(-1.5) / ceiling(3.2) + mod(7, 4) + mod(2.5, 2))", 3),
        ("rz(real((1 + 2im) * (3 + 1im)) + imag(sqrt(-4 + 0im)))", 3),
        ("rz(int(-2.7) + float(1) / 2 + bool(5) + true)", 0.5),
        ("rz((0b110 & 0x3) + (1 << 3) + (0o7 >> 1) + (5 ^ 1) + (4 | 1))", 22),
        ("const float a = 1; rz(a / 2)", 0.5),
        ("const float[32] a = 0.1; rz(a)", float(np.float32(0.1))),
        ("uint[4] n = 14; n += 3; rz(n)", 1),
        (
            "uint[4] n = 0b1001; rz(~n + (n << 1) + rotl(n, 1) + rotr(n, 1) + popcount(n) + n[0:1])",
            6 + 2 + 3 + 12 + 2 + 1,
        ),
        ('rz(int[4]("1110"))', -2),
        ("angle a = -pi / 2; rz(a)", 3 * pi / 2),
        ("angle[4] a = 1; rz(a)", 3 * pi / 8),
        ("angle[4] a = 9 * pi / 8; rz(a + a)", pi / 4),
        ("angle[4] a = 9 * pi / 8; rz(a / 2)", pi / 2),
        ("angle[4] a = 9 * pi / 8; rz(-(3 * a))", 5 * pi / 8),
        ('rz(angle[4]("0100"))', pi / 2),
        ("for float a in {0.5, 1} rz(a / 2)", 0.75),
    ],
)
def test_classical_values(body, expected):
    close(b.mat(read(f"{body} q[0];")), turn(Z, expected))


def test_inputs():
    ansatz = read(
        """input float w; input angle a; input float unused;
        gate g(t, s) r { rx(sin(t) * s / 2) r; }
        float twice = 2 * w;
        g(twice, a - a + w) q[1];
        ctrl @ U(w, a, 1) q[0], q[1];
        pow(0.5) @ ry(w) q[1];
        pow(a) @ z q[1];
        inv @ pow(2) @ g(1, a * 1e-20 * 1e20) q[1];""",
        2,
    )
    a, w = 0.3, 7.0
    last = turn(X, -np.sin(1) * a) @ shift(a * pi) @ turn(Y, (w - 4 * pi) / 2)
    expected = np.kron(last, np.eye(2)) @ controlled(u(w, a, 1)) @ np.kron(turn(X, np.sin(2 * w) * w / 2), np.eye(2))
    assert ansatz.names == ("a", "unused", "w") and to_qiskit(ansatz).num_parameters == 3
    close(b.mat(ansatz([a, 5, w])), expected)
    close(tracer.jit(lambda x: b.mat(ansatz(x)))(np.array([a, 5, w])), expected)


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("if (c == 2) x q[3];", lambda c: c == 2),
        ("if (c != 2) x q[3];", lambda c: c != 2),
        ("if (c == 9) { } else x q[3];", lambda c: True),
        ("if (c) x q[3];", lambda c: c > 0),
        ("if (c[0] == true && !c[1] || c[2]) x q[3];", lambda c: c == 1 or c >= 4),
        ("if (c[0] ^ c[1]) x q[3]; else if (~c[2]) x q[3];", lambda c: c not in (4, 7)),
        ('if (c[1:2] == "01") x q[3];', lambda c: c in (2, 3)),
        ("if (int[3](c) < -2) x q[3];", lambda c: c in (4, 5)),
        ("switch (uint[3](c)) { case 1, 6 { } default { x q[3]; } }", lambda c: c not in (1, 6)),
        ("ry(pi * c[1]) q[3];", lambda c: c & 2),
        ("c[0] = 0; if (c == 2) x q[3];", lambda c: c in (2, 3)),
        ("reset q[1]; c[0] = measure q[1]; if (!c[0]) x q[3];", lambda c: True),
    ],
)
def test_conditions_on_outcomes(body, rule):
    def run(block, qubits):
        """On a basis state, where each gate of these programs flips its qubit or does nothing."""
        for part, on, _ in placed_leaves(block, qubits):
            if isinstance(part, Measurement):
                outcomes[part.name] = state[on[0]]
            elif isinstance(part, WhenMeasured):
                if outcomes[part.name] == part.value:
                    run(part.block, on)
            else:
                state[on[0]] = 0 if part == b.reset() else state[on[0]] ^ round(abs(part.matrix(complex)[1, 0]))

    block = read(f"bit[3] c = measure q[0:2]; {body}", 4)
    for c in range(8):
        state, outcomes = [c >> qubit & 1 for qubit in range(4)], {}
        run(block, None)
        assert state[3] == bool(rule(c))


def test_a_test_of_a_wide_register_stays_short():
    assert b.gatecount(read("bit[40] c = measure q; if (c == 5) x q[0];", 40))["measurement"] == 40


def test_measurements_and_physical_qubits():
    assert read("x q; measure q;") == b.chain(b.put(1, 0, b.X))
    assert b.gatecount(read("measure q; x q;")) == {"measurement": 1, "X": 1}
    block = from_qasm(f"{HEAD}bit[2] C; x $2; measure $2 -> C[1]; cx $2, $0;")
    assert flipped(block) == [0, 2] and b.apply(b.zero_state(3), block, seed=0).outcomes == {"C[1]": 1}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x q[0:7];", "index 7 is out of range"),
        ("x q[0:3];", "index 3 is out of range"),
        ("x q[-4:-1];", "index -4 is out of range"),
        ("x q[2:-1:-4];", "index -4 is out of range"),
        ("x q[{0, 3}];", "index 3 is out of range"),
        ("x q[2:0];", "selects nothing"),
        ("x q[0:0:2];", "step"),
        ("x q[0, 1];", "braces"),
        ("x q[1.0];", "integer"),
        ("x q[0][0];", "can be indexed"),
        ("cx q[0:0], q[1:2];", "one size"),
        ("cx q, q[0];", "same qubit"),
        ("ctrl @ x q[0];", "takes 2 qubits"),
        ("ctrl(0) @ x q[0];", "0"),
        ("rx(1, 2) q;", "takes 1 angle"),
        ("rx(1 / 0) q;", "division by zero"),
        ("rx(1e308 * 10) q;", "finite"),
        ("rx(sqrt(-1)) q;", "sqrt"),
        ("rx(1im) q;", "real"),
        ("rx(2 ** 2 ** 99) q;", "64 bits"),
        ("rx(sinh(1)) q;", "'sinh'"),
        ("rx(q[0]) q;", "qubit has no value"),
        ("x c;", "expected a qubit"),
        ("x $0;", "physical"),
        ("let r = q ++ q[0:1];", "part of itself"),
        ("c[0] = measure q;", "a bit for each qubit"),
        ("c = 9;", "does not fit"),
        ("qubit q;", "already declared"),
        ("int n; x q[n];", "no value"),
        ("const int n = 2.5;", "without a cast"),
        ("const int n = 1; n = 2;", "cannot be changed"),
        ("gate h a { }", "already defined"),
        ("gate g a { g a; } g q;", "calls itself"),
        ("gate g a { x q; } g q;", "sees only"),
        ("input int n;", "`float`"),
        ("input float t; if (t > 0) x q;", "cannot depend on an input"),
        ("input float t; pow(0.5) @ U(t, 0, 0) q;", "depend on an input"),
        ("while (c[0]) x q;", "`while` loop cannot depend on a measurement"),
        ("int n = 0; if (c[0]) n = 1;", "assignment cannot depend on a measurement"),
        ("int n = int(c);", "cannot depend on a measurement"),
        ("if (c[0]) c = measure q;", "cannot depend on another"),
        ("for int i in [0:1] { if (c[0]) break; }", "`break`"),
        ("def f(qubit a) { x a; }", "`def`"),
        ("array[int, 2] a = {1, 2};", "array"),
        ("#pragma noise q[0]", "pragma"),
        ("defcal x $0 { }", "`defcal`"),
    ],
)
def test_a_mistake_names_its_line_and_cause(line, message):
    with pytest.raises(ValueError, match=f"the program, line 5: .*{message}"):
        read(f"bit[3] c = measure q;\n{line}\nx q;", 3)


def test_a_mistake_in_a_gate_names_the_call_too():
    with pytest.raises(ValueError, match="line 4: division by zero, in 'g' as called on line 6"):
        read("gate g(t) a { rx(1 / t) a; }\ng(1) q;\ng(0) q;")


def test_a_program_that_does_not_end_is_refused(monkeypatch):
    monkeypatch.setattr("blocks.interop.qasm3.program.MOST_STEPS", 100)
    for body in ("while (true) { }", "for int i in [0:10**15] x q;"):
        with pytest.raises(ValueError, match=r"line 4: .*more than 100 gates"):
            read(body)


def test_files_that_an_earlier_writer_made_keep_their_meaning():
    def u3(θ, φ, λ):
        return shift(φ) @ turn(Y, θ) @ shift(λ)

    with_inputs = """input float[64] x0;\ninput float[64] x1;\nqubit[1] q;
        p(2*(0.3333333333333333*x0 + 0.5*(1 + 0.5*x1 + 0.3 - 3.141592653589793))) q[0];
        rz((-2)*(0.3333333333333333*x0 + 0.5*(1 + 0.5*x1 + 0.3 - 3.141592653589793))) q[0];
        rz(0.3) q[0];\nsx q[0];\nrz(3.141592653589793 + x0) q[0];\nsx q[0];\nrz(10.42477796076938 + 0.5*x1) q[0];"""
    with_phase = """qubit[1] q;\nrz(0.3) q[0];\nsx q[0];\nrz(3.241592653589793) q[0];\nsx q[0];
        rz(9.624777960769379) q[0];\nid q[0];\nrx(-1.5707963267948966) q[0];\ngphase(4.476990816987241);"""
    with_u = """input float[64] a;\ngate h_0 _gate_q_0 {\n  U(1.0, 2.0, 3.0) _gate_q_0;\n}
        qubit[1] q;\nrx(a) q[0];\nh_0 q[0];"""
    close(b.mat(from_qasm(HEAD + with_inputs)([0.6, 5])), np.exp(0.2j) * u3(0.6, 3.5, 0.3))
    close(b.mat(from_qasm(HEAD + with_phase)), np.exp(0.3j) * GATES["sx"].conj().T @ u3(0.1, 0.2, 0.3))
    close(b.mat(from_qasm(HEAD + with_u)([0.6])), u3(1, 2, 3) @ turn(X, 0.6))


@pytest.mark.parametrize("includes", [["stdgates.inc"], []])
def test_what_qiskit_writes_means_what_qiskit_does(includes):
    from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3

    circuit = QuantumCircuit(QuantumRegister(2, "q"), QuantumRegister(0, "spare"), ClassicalRegister(0, "c"))
    circuit.r(0.4, 0, 0)
    circuit.cx(0, 1)
    with circuit.for_loop([1, 5]) as counter:
        circuit.ry(counter / 2, 1)
    expected = np.kron(turn(Y, 3), np.eye(2)) @ controlled(X) @ np.kron(np.eye(2), turn(X, 0.4))
    close(b.mat(from_qasm(qasm3.dumps(circuit, includes=includes))), expected)


def test_a_definition_of_your_own_has_the_phases_of_the_specification():
    close(b.mat(read("gate g c, t { ctrl @ U(pi, 0, pi) c, t; } g q[0], q[1];", 2)), controlled(1j * X))
    close(b.mat(read("gate g a { U(1, 2, 3) a; } gate f _gate_q_0 { g _gate_q_0; } f q;")), u(1, 2, 3))


def test_every_range_of_a_small_register():
    """A range is refused just when it is empty or has a member outside the register."""
    for start, step, end in itertools.product((-4, -3, -1, 0, 2, 3), (-2, -1, 1, 2), (-4, -3, -1, 0, 2, 3)):
        first, last = (each + 3 if each < 0 else each for each in (start, end))
        members = [first + step * m for m in range(9) if (first + step * m - last) * step <= 0]
        if members and set(members) <= {0, 1, 2}:
            assert read(f"x q[{start}:{step}:{end}];", 3) == b.chain([b.put(3, qubit, b.X) for qubit in members])
        else:
            with pytest.raises(ValueError, match=r"out of range|selects nothing"):
                read(f"x q[{start}:{step}:{end}];", 3)


def test_the_parameters_are_the_angles_that_the_program_spells():
    """A checkpoint of a file's angles depends on their count and their order."""
    block = read("gate g(a) r { U(a, 2, 3) r; gphase(a / 2); } u3(4, 5, 6) q[0]; g(1) q[0]; gphase(0.25);")
    close(b.parameters(block), [0.25, 4, 5, 6, 0.5, 1, 2, 3])


def test_a_reset_at_the_start_leaves_the_state_pure():
    close(b.statevec(b.apply(b.zero_state(1), read("reset q; U(1, 2, 3) q;"))), u(1, 2, 3)[:, 0])
