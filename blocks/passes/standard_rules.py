"""The built-in rules for named gates. The tests check each against its gate's matrix."""

from collections.abc import Callable
from math import pi
from typing import Any

from blocks.circuits.block import Block, Chain
from blocks.circuits.composites import Within, chain, control, kron, put
from blocks.circuits.named import (
    CNOT,
    CZ,
    I2,
    ISWAP,
    SWAP,
    SX,
    U3,
    H,
    ISWAPdag,
    Rx,
    Rxx,
    Ry,
    Ryy,
    Rz,
    Rzz,
    S,
    Sdag,
    SXdag,
    T,
    Tdag,
    Toffoli,
    X,
    Y,
    Z,
    double_excitation,
    fSim,
    phase,
    shift,
    single_excitation,
)  # fmt: skip
from blocks.circuits.values import Array
from blocks.passes.rules import RULES, unchecked_rule


def _add(name: str, gate: Any, function: Callable[..., Block], controls: int = 0) -> None:
    RULES[name] = unchecked_rule(gate, function, name, controls)


def _toffoli() -> Block:
    def on(qubit: int, gate: Block) -> Block:
        return put(3, qubit, gate)

    def cnot(*qubits: int) -> Block:
        return put(3, qubits, CNOT)

    ladder = [
        part for source, gate in ((1, Tdag), (0, T), (1, Tdag), (0, T)) for part in (cnot(source, 2), on(2, gate))
    ]
    return Within(on(2, H), chain(*ladder, on(1, T), cnot(0, 1), on(0, T), on(1, Tdag), cnot(0, 1)))


def _double_excitation(angle: Array) -> Block:
    """The CNOTs leave its two basis states different on qubit 0 alone."""
    gather = chain(put(4, pair, CNOT) for pair in ((2, 3), (0, 1), (0, 2)))
    return Within(gather, control(4, (1, 3, 2), 0, Ry(-angle), (0, 0, 1)))


def _half_turns(rotation: Any, angle: Array) -> Block:
    return chain(put(2, 1, rotation(angle / 2)), Within(CNOT, put(2, 1, rotation(-angle / 2))))


_add("drop_identity", I2, lambda: Chain([], 1))
_add("x_to_rx", X, lambda: chain(Rx(pi), phase(pi / 2)))
_add("x_to_sx", X, lambda: chain(SX, SX))
_add("x_to_ry_rz", X, lambda: chain(Rz(pi), Ry(pi), phase(pi / 2)))
_add("x_to_z", X, lambda: Within(H, Z))
_add("y_to_ry", Y, lambda: chain(Ry(pi), phase(pi / 2)))
_add("y_to_x", Y, lambda: Within(Sdag, X))
_add("z_to_shift", Z, lambda: shift(pi))
_add("z_to_s", Z, lambda: chain(S, S))
_add("z_to_x", Z, lambda: Within(H, X))
_add("h_to_rz_ry", H, lambda: chain(Rz(pi), Ry(pi / 2), phase(pi / 2)))
_add("h_to_rz_sx", H, lambda: chain(Rz(pi / 2), SX, Rz(pi / 2), phase(pi / 4)))
_add("h_to_u3", H, lambda: U3(pi / 2, 0, pi))
_add("h_to_x", H, lambda: Within(Ry(pi / 4), X))
_add("h_to_z", H, lambda: Within(Ry(-pi / 4), Z))
_add("s_to_shift", S, lambda: shift(pi / 2))
_add("s_to_t", S, lambda: chain(T, T))
_add("sdag_to_shift", Sdag, lambda: shift(-pi / 2))
_add("sdag_to_tdag", Sdag, lambda: chain(Tdag, Tdag))
_add("sdag_to_s", Sdag, lambda: chain(Z, S))
_add("t_to_shift", T, lambda: shift(pi / 4))
_add("tdag_to_shift", Tdag, lambda: shift(-pi / 4))
_add("tdag_to_t", Tdag, lambda: chain(Sdag, T))
_add("sx_to_rx", SX, lambda: chain(Rx(pi / 2), phase(pi / 4)))
_add("sx_to_s", SX, lambda: Within(H, S))
_add("sxdag_to_rx", SXdag, lambda: chain(Rx(-pi / 2), phase(-pi / 4)))
_add("sxdag_to_sx", SXdag, lambda: chain(Z, SX, Z, phase(-pi / 2)))
_add("sxdag_to_sdag", SXdag, lambda: Within(H, Sdag))

_add("rx_to_ry", Rx, lambda t: Within(Rz(pi / 2), Ry(t)))
_add("rx_to_rz", Rx, lambda t: Within(H, Rz(t)))
_add("rx_to_u3", Rx, lambda t: U3(t, -pi / 2, pi / 2))
_add("ry_to_rx", Ry, lambda t: Within(Rz(-pi / 2), Rx(t)))
_add("ry_to_rz", Ry, lambda t: Within(SX, Rz(t)))
_add("ry_to_u3", Ry, lambda t: U3(t, 0, 0))
_add("rz_to_rx", Rz, lambda t: Within(H, Rx(t)))
_add("rz_to_rx_ry", Rz, lambda t: Within(Ry(pi / 2), Rx(t)))
_add("rz_to_shift", Rz, lambda t: chain(shift(t), phase(-t / 2)))
_add("shift_to_rz", shift, lambda t: chain(Rz(t), phase(t / 2)))
_add("shift_to_u3", shift, lambda t: U3(0, 0, t))
_add("u3_to_rz_ry", U3, lambda t, p, m: chain(Rz(m), Ry(t), Rz(p), phase((p + m) / 2)))
_add("u3_to_rz_sx", U3, lambda t, p, m: chain(Rz(m), SX, Rz(t + pi), SX, Rz(p + pi), phase((p + m + pi) / 2)))

_add("controlled_phase", phase, lambda t: put(2, 0, shift(t)), controls=1)
_add("controlled_ry", Ry, lambda t: _half_turns(Ry, t), controls=1)
_add("controlled_rz", Rz, lambda t: _half_turns(Rz, t), controls=1)
_add("controlled_rz_to_rzz", Rz, lambda t: chain(put(2, 1, Rz(t / 2)), Rzz(-t / 2)), controls=1)
_add("cnot_to_cz", CNOT, lambda: Within(put(2, 1, Ry(-pi / 2)), CZ))
_add("cz_to_cnot", CZ, lambda: Within(put(2, 1, Ry(pi / 2)), CNOT))
_add("toffoli_to_t", Toffoli, _toffoli)
_add("swap_to_cnot", SWAP, lambda: Within(put(2, (1, 0), CNOT), CNOT))
_add("iswap_to_cnot", ISWAP, lambda: chain(kron(chain(S, H), S), CNOT, put(2, (1, 0), CNOT), put(2, 1, H)))
_add("iswap_to_rotations", ISWAP, lambda: chain(Rxx(-pi / 2), Ryy(-pi / 2)))
_add("iswapdag_to_iswap", ISWAPdag, lambda: Within(put(2, 0, Z), ISWAP))
_add("fsim_to_rotations", fSim, lambda t, p: chain(Rxx(t), Ryy(t), control(2, 0, 1, shift(-p))))
_add(
    "single_excitation_to_ry",
    single_excitation,
    lambda t: Within(chain(put(2, 0, H), CNOT), kron(Ry(t / 2), Ry(t / 2))),
)
_add("double_excitation_to_ry", double_excitation, _double_excitation)
