"""The built-in rules for whole families: rotations about words, many controls, generators and matrices."""

from collections.abc import Callable
from math import pi
from typing import Any

import numpy as np

from blocks.circuits import paulis
from blocks.circuits.block import Block, Chain, Placed
from blocks.circuits.composites import Within, chain, control, put
from blocks.circuits.gates import ConstantGate, matblock
from blocks.circuits.named import CNOT, CONSTANTS, ISWAP, KINDS, SX, H, Rx, Ry, Rz, phase, word_rotation
from blocks.circuits.parametrised import Parametrised, evolution_kind, rotation_word
from blocks.circuits.values import Array
from blocks.passes.rules import RULES, Rule, placed

Body = Callable[[Any, int], Block | None]
# A matrix on more qubits takes tens of thousands of gates.
_WIDEST_MATRIX = 6


def _rule_with(example: Placed) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        RULES[body.__name__] = Rule(body.__name__, body, example)
        return body

    return register


def _turns_to_z(word: str) -> list[Block]:
    return [put(len(word), qubit, H if letter == "X" else SX) for qubit, letter in enumerate(word) if letter != "Z"]


@_rule_with(placed(word_rotation("XYZ")(0.1)))
def word_to_rz(gate: Any, count: int) -> Block | None:
    word = rotation_word(gate)
    if not word or len(word) < 2:
        return None
    n = len(word)
    ladder = [put(n, (qubit, qubit + 1), CNOT) for qubit in range(n - 1)]
    return Within(chain(_turns_to_z(word) + ladder), put(n, n - 1, Rz(*gate.angles)))


@_rule_with(placed(word_rotation("XY")(0.1)))
def pair_to_rzz(gate: Any, count: int) -> Block | None:
    word = rotation_word(gate)
    if not word or len(word) != 2 or word == "ZZ":
        return None
    return Within(chain(_turns_to_z(word)), word_rotation("ZZ")(*gate.angles))


@_rule_with(placed(Rz(0.1), 4))
def halve_controls(gate: Any, count: int) -> Block | None:
    """Four quarter turns, which add up only if both halves of the controls flip the target between them.

    Rx(π) flips as X does, and each is undone, so its phase does not matter. That takes O(n²) gates and no ancilla.
    """
    if count < 2 or not isinstance(gate, Parametrised) or gate.kind not in (Ry, Rz):
        return None

    def flip(controls: range) -> Block:
        return (
            put(count + 1, (*controls, count), CNOT)
            if len(controls) == 1
            else control(count + 1, controls, count, Rx(pi))
        )

    first, second = flip(range(count // 2)), flip(range(count // 2, count))
    forth, back = (put(count + 1, count, gate.kind(gate.angles[0] * sign / 4)) for sign in (1, -1))
    return chain(forth, first, back, second, forth, first.adjoint(), back, second.adjoint())


def _diagonal(values: Array, angle: Array, qubits: tuple[int, ...], nqubits: int, extra: str = "") -> Block:
    """exp(−iθ diag(values) ⊗ P / 2) as rotations about words, where P is the letter `extra` on the highest qubit."""
    rotations = []
    for term in paulis.terms_of_matrix(np.diag(values), qubits):
        word, acting = paulis.word_of(term.x, term.z)
        if abs(weight := term.coefficient.real) > 1e-15:
            gate = word_rotation(word + extra)(weight * angle) if word + extra else phase(-weight / 2 * angle)
            rotations.append(put(nqubits, (*acting, nqubits - 1) if extra else acting or 0, gate))
    return Chain(rotations, nqubits)


@_rule_with(placed(evolution_kind(H, "rot")(0.1)))
def diagonalise_generator(gate: Any, count: int) -> Block | None:
    generator = gate.kind.generator if isinstance(gate, Parametrised) and gate.kind not in KINDS else None
    if generator is None or gate.nqubits > _WIDEST_MATRIX:
        return None
    values, vectors = np.linalg.eigh(generator.elements)
    return Within(
        matblock(vectors.conj().T), _diagonal(values, gate.angles[0], tuple(range(gate.nqubits)), gate.nqubits)
    )


def _is_unnamed_unitary(gate: Any) -> bool:
    return isinstance(gate, ConstantGate) and gate not in CONSTANTS and gate.is_unitary


@_rule_with(placed(matblock([[0.6, 0.8], [0.8, -0.6]])))
def euler_angles(gate: Any, count: int) -> Block | None:
    if not _is_unnamed_unitary(gate) or gate.nqubits != 1:
        return None
    overall = np.angle(np.linalg.det(gate.elements)) / 2
    top, bottom = gate.elements[:, 0] * np.exp(-1j * overall)
    angles = -np.angle(top) - np.angle(bottom), 2 * np.arctan2(abs(bottom), abs(top)), np.angle(bottom) - np.angle(top)
    return Chain([kind(angle) for kind, angle in zip((Rz, Ry, Rz, phase), (*angles, overall)) if angle], 1)


@_rule_with(placed(matblock(ISWAP.elements @ CNOT.elements)))
def shannon(gate: Any, count: int) -> Block | None:
    """The quantum Shannon decomposition: four matrices on one qubit less, between multiplexed rotations."""
    if not _is_unnamed_unitary(gate) or not 1 < gate.nqubits <= _WIDEST_MATRIX:
        return None
    import scipy.linalg  # which is slow to import

    n, half = gate.nqubits, len(gate.elements) // 2
    low = tuple(range(n - 1))

    def either(if_zero: Array, if_one: Array) -> Block:
        squares, basis = scipy.linalg.schur(if_zero @ if_one.conj().T, "complex")
        angles = np.angle(np.diag(squares))
        first = np.exp(0.5j * angles)[:, None] * (basis.conj().T @ if_one)
        return chain(put(n, low, matblock(first)), _diagonal(-angles, 1.0, low, n, "Z"), put(n, low, matblock(basis)))

    last, angles, first = scipy.linalg.cossin(gate.elements, half, half, separate=True)
    return chain(either(*first), _diagonal(2 * angles, 1.0, low, n, "Y"), either(*last))
