"""Gates as the scheduler sees them."""

import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from blocks.circuits import named, paulis
from blocks.circuits.block import Controls, Placed, Qubits, mask_of
from blocks.circuits.gates import Gate
from blocks.circuits.parametrised import Parametrised, rotation_word
from blocks.methods.target import Target, active_target


@dataclass(slots=True, eq=False)
class Node:
    """A gate on `qubits`. The last of those are controls with `values`, which its matrix includes."""

    gate: Gate
    qubits: Qubits
    # For each qubit, the Pauli matrix that the gate commutes with there, or "" for none.
    bases: tuple[str, ...]
    values: tuple[int, ...] = ()
    # Controls that are not in the matrix. Such a node has a step to itself.
    conditions: Controls = ()
    mask: int = field(init=False)

    def __post_init__(self) -> None:
        self.mask = mask_of(self.qubits)

    @property
    def leaf(self) -> Placed:
        own = self.gate.nqubits
        return Placed(self.gate, self.qubits[:own], (*zip(self.qubits[own:], self.values), *self.conditions))

    @property
    def is_cnot(self) -> bool:
        return self.gate is named.CNOT and not self.values and not self.conditions


def is_fusable(leaf: Placed, target: Target) -> bool:
    gate = leaf.block
    return isinstance(gate, Gate) and (gate.nqubits <= target.widest_gate or rotation_word(gate) is not None)


def nodes_of(leaves: Sequence[Placed]) -> list[Node]:
    nodes: list[Node] = []
    wide: list[Placed] = []
    target = active_target()
    for leaf in leaves:
        if len(rotation_word(leaf.block) or "") > target.widest_expanded:
            wide.append(leaf)
        else:
            nodes += _narrowed(wide, target) if wide else ()
            nodes += _nodes_of_leaf(leaf, target)
            wide = []
    return nodes + list(_narrowed(wide, target))


def _cnot(control: int, target: int) -> Node:
    return Node(named.CNOT, (control, target), ("Z", "X"))


def _nodes_of_leaf(leaf: Placed, target: Target) -> list[Node]:
    gate, qubits, controls = leaf
    assert isinstance(gate, Gate)
    if gate is named.X and len(controls) == 1 and controls[0][1]:
        return [_cnot(controls[0][0], qubits[0])]
    if gate is named.SWAP and not controls:
        return [_cnot(*qubits), _cnot(*qubits[::-1]), _cnot(*qubits)]
    if not controls or len(qubits) + len(controls) > target.widest_expanded:
        return [Node(gate, qubits, gate.bases, (), controls)]
    on, values = zip(*controls)
    return [Node(gate, qubits + on, gate.bases + ("Z",) * len(on), values)]


def through_cnots(nodes: Sequence[Node]) -> list[Node]:
    """With CZ, Rzz and Rxx as CNOTs and gates on one qubit. That is the qubit where more such gates are beside them."""
    beside: collections.Counter[tuple[Node, int]] = collections.Counter()
    latest: dict[int, Node] = {}
    for node in nodes:
        for qubit in node.qubits:
            if before := latest.get(qubit):
                beside[node, qubit] += len(before.qubits) == 1
                beside[before, qubit] += len(node.qubits) == 1
            latest[qubit] = node
    found: list[Node] = []
    for node in nodes:
        if has_cnot_form(node):
            found += _cnot_form(node, *sorted(node.qubits, key=lambda qubit: beside[node, qubit]))
        else:
            found.append(node)
    return found


def has_cnot_form(node: Node) -> bool:
    if node.values or node.conditions:
        return node.gate is named.Z and node.values == (1,)
    return node.gate is named.CZ or rotation_word(node.gate) in ("ZZ", "XX")


def _cnot_form(node: Node, other: int, qubit: int) -> list[Node]:
    if not (word := rotation_word(node.gate)):
        return [Node(named.H, (qubit,), ("",)), _cnot(other, qubit), Node(named.H, (qubit,), ("",))]
    pair = (other, qubit) if word == "ZZ" else (qubit, other)
    return [
        _cnot(*pair),
        Node(Parametrised(named.word_rotation(word[0]), node.gate.angles), (qubit,), (word[0],)),
        _cnot(*pair),
    ]


def _narrowed(rotations: Sequence[Placed], target: Target) -> Iterator[Node]:
    """Wide Pauli rotations as narrow ones between CNOTs, which cost the engine nothing.

    Neighbours share their CNOTs while they fit on a few qubits, as the eight of a double excitation do.
    """
    cnots: list[tuple[int, int]] = []
    kept = 0
    for rotation in rotations:
        gate, qubits, controls = rotation
        assert isinstance(gate, Parametrised) and gate.kind.word
        word = (*paulis.masks(gate.kind.word, qubits), 1)
        more, folded = _fold(functools.reduce(_conjugated, cnots, word), kept)
        if cnots and (controls or (kept | folded[0] | folded[1]).bit_count() > target.widest_folded):
            yield from (_cnot(*pair) for pair in reversed(cnots))
            cnots, kept = [], 0
            more, folded = _fold(word, kept)
        yield from (_cnot(*pair) for pair in more)
        cnots += more
        kept |= folded[0] | folded[1]
        letters, qubits = paulis.word_of(*folded[:2])
        narrow = named.word_rotation(letters)(gate.angles[0] if folded[2] > 0 else -gate.angles[0])
        yield from _nodes_of_leaf(Placed(narrow, qubits, controls), target)
    yield from (_cnot(*pair) for pair in reversed(cnots))


_SignedWord = tuple[int, int, int]  # its X mask, its Z mask and its sign


def _conjugated(word: _SignedWord, cnot: tuple[int, int]) -> _SignedWord:
    (x, z, sign), (control, target) = word, cnot
    x_control, x_target, z_control, z_target = x >> control & 1, x >> target & 1, z >> control & 1, z >> target & 1
    flips = x_control and z_target and x_target == z_control
    return x ^ x_control << target, z ^ z_target << control, -sign if flips else sign


def _fold(word: _SignedWord, kept: int) -> tuple[list[tuple[int, int]], _SignedWord]:
    """CNOTs away from the qubits in `kept` that leave the word on at most two others, and the word after them."""
    cnots = []
    with_x = paulis.word_of(word[0] & ~kept, 0)[1]
    for qubit in with_x[1:]:
        cnots.append((with_x[0], qubit))
        word = _conjugated(word, cnots[-1])
    with_z = sorted(paulis.word_of(0, word[1] & ~kept)[1], key=lambda qubit: qubit not in with_x[:1])
    for qubit in with_z[1:]:
        cnots.append((qubit, with_z[0]))
        word = _conjugated(word, cnots[-1])
    return cnots, word
