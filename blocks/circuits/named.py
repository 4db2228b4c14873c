"""The gates that have names. In those with controls, the controls are the low qubits."""

import dataclasses
import functools
from typing import Any

import numpy as np

from blocks.circuits import matrices
from blocks.circuits.block import Placed
from blocks.circuits.definitions import gate
from blocks.circuits.gates import ConstantGate, Gate
from blocks.circuits.parametrised import Kind, evolution_kind
from blocks.circuits.values import Array

I2 = ConstantGate("I2", matrices.PAULI_MATRICES["I"])
X = ConstantGate("X", matrices.PAULI_MATRICES["X"])
Y = ConstantGate("Y", matrices.PAULI_MATRICES["Y"])
Z = ConstantGate("Z", matrices.PAULI_MATRICES["Z"])
H = ConstantGate("H", np.array([[1, 1], [1, -1]]) / np.sqrt(2))
S = ConstantGate("S", np.diag([1, 1j]))
T = ConstantGate("T", np.diag([1, np.exp(0.25j * np.pi)]))
SX = ConstantGate("SX", np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2)
SWAP = ConstantGate("SWAP", np.eye(4)[[0, 2, 1, 3]])
ISWAP = ConstantGate("ISWAP", np.diag([1, 1j, 1j, 1]) @ SWAP.elements)
CNOT = ConstantGate("CNOT", np.eye(4)[[0, 3, 2, 1]])
CZ = ConstantGate("CZ", np.diag([1, 1, 1, -1]))
Toffoli = ConstantGate("Toffoli", np.eye(8)[[0, 1, 2, 7, 4, 5, 6, 3]])
Sdag, Tdag, SXdag, ISWAPdag = S.adjoint(), T.adjoint(), SX.adjoint(), ISWAP.adjoint()
P0 = ConstantGate("P0", np.diag([1, 0]))
P1 = ConstantGate("P1", np.diag([0, 1]))
Pu = ConstantGate("Pu", [[0, 1], [0, 0]])
Pd = ConstantGate("Pd", [[0, 0], [1, 0]])

Rx = Kind("Rx", 1, matrices.rx, word="X")
Ry = Kind("Ry", 1, matrices.ry, word="Y")
Rz = Kind("Rz", 1, matrices.rz, word="Z")
shift = Kind("shift", 1, matrices.shift, generator=ConstantGate("-2 P1", np.diag([0, -2])))
phase = Kind("phase", 1, matrices.phase, generator=ConstantGate("-2 I2", np.diag([-2, -2])))


@functools.lru_cache(1 << 16)
def word_rotation(word: str) -> Kind:
    """The gates exp(−iθP/2), for a word of X, Y and Z."""
    return {"X": Rx, "Y": Ry, "Z": Rz}.get(word) or Kind(f"R{word.lower()}", len(word), matrices.rot, word=word)


Rxx, Ryy, Rzz = map(word_rotation, ("XX", "YY", "ZZ"))


def u3(θ: Array, φ: Array, λ: Array) -> Any:
    cosine, sine = np.cos(θ / 2), np.sin(θ / 2)
    return [[cosine, -np.exp(1j * λ) * sine], [np.exp(1j * φ) * sine, np.exp(1j * (φ + λ)) * cosine]]


def fsim(θ: Array, φ: Array) -> Any:
    stay, hop = np.cos(θ), -1j * np.sin(θ)
    return [[1, 0, 0, 0], [0, stay, hop, 0], [0, hop, stay, 0], [0, 0, 0, np.exp(-1j * φ)]]


U3 = dataclasses.replace(gate(u3), name="U3", inverse=lambda θ, φ, λ: (-θ, -λ, -φ))
fSim = dataclasses.replace(gate(fsim), name="fSim", inverse=lambda θ, φ: (-θ, -φ))


def _givens(name: str, size: int, first: int, second: int) -> Kind:
    """Ry between two basis states."""
    generator = np.zeros((size, size), complex)
    generator[first, second], generator[second, first] = -1j, 1j
    return evolution_kind(ConstantGate(name, generator), name)


single_excitation = _givens("single_excitation", 4, 0b01, 0b10)
double_excitation = _givens("double_excitation", 16, 0b0011, 0b1100)

CONSTANTS = {item: item for item in list(globals().values()) if isinstance(item, ConstantGate)}
KINDS = [item for item in list(globals().values()) if isinstance(item, Kind)]
NAMES = {gate.name for gate in CONSTANTS} | {kind.name for kind in KINDS}
_CONTROLLED = {CNOT: (X, 1), CZ: (Z, 1), Toffoli: (X, 2)}
_CONTROLLED_NAMES = {(target.name, count): whole.name for whole, (target, count) in _CONTROLLED.items()}


def canonical(leaf: Placed) -> Placed:
    """The leaf with a named gate for its equal, and with `CNOT`, `CZ` and `Toffoli` as controls on `X` or `Z`."""
    block, qubits, controls = leaf
    if type(block) is not ConstantGate:
        return leaf
    block, count = _CONTROLLED.get(block) or (CONSTANTS.get(block, block), 0)
    return Placed(block, qubits[count:], controls + tuple((qubit, 1) for qubit in qubits[:count]))


def controlled_name(name: str, count: int) -> str:
    """Such as `H`, `C(H)`, `C3(H)` and `CNOT`."""
    return _CONTROLLED_NAMES.get((name, count)) or (f"C{count if count > 1 else ''}({name})" if count else name)


def name_of(leaf: Placed) -> str:
    block, _, controls = canonical(leaf)
    name = block.name if isinstance(block, Gate) else block.label().partition("(")[0]
    return controlled_name(name, len(controls))
