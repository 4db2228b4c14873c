"""Finding, in constant time, the earlier gate that a new one can be moved back to."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeGuard

from blocks.circuits import named, paulis
from blocks.circuits.block import Block, Placed
from blocks.circuits.gates import ConstantGate, Gate
from blocks.circuits.parametrised import Kind, Parametrised

# Gates that commute qubit by qubit are passed at any distance. This many others are tested on each qubit.
_MOST_TESTED = 32
# Two gates are not tested if their commutator would take more products of Pauli words than this.
_MOST_PRODUCTS = 1024


@dataclass(slots=True, eq=False)
class Entry:
    """An operation and its place in the circuit. A pass removes it by clearing `is_live`."""

    leaf: Placed
    place: int
    is_live: bool = True
    data: Any = None  # a pass may keep anything here


class History:
    """The operations that a pass has seen so far, indexed by a key of its choice and by the qubits that they are on."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._by_key: collections.defaultdict[Hashable, list[Entry]] = collections.defaultdict(list)
        # For a qubit and a basis, the operations that a gate with that basis there does not plainly commute with.
        self._obstacles: collections.defaultdict[tuple[int, str], list[Entry]] = collections.defaultdict(list)

    def add(self, leaf: Placed, key: Hashable | None) -> Entry:
        entry = Entry(leaf, len(self._entries))
        self._entries.append(entry)
        if key is not None:
            self._by_key[key].append(entry)
        for qubit, own in _bases(leaf):
            for basis in ("", "X", "Y", "Z"):
                if basis != own or not own:
                    self._obstacles[qubit, basis].append(entry)
        return entry

    def reachable(self, leaf: Placed, key: Hashable) -> Entry | None:
        """The latest entry with this key, if `leaf` commutes with everything since."""
        partner = next(_latest_first(self._by_key.get(key, [])), None)
        if partner is None:
            return None
        for qubit_and_basis in _bases(leaf):
            for count, entry in enumerate(_latest_first(self._obstacles[qubit_and_basis])):
                if entry.place <= partner.place:
                    break
                if count == _MOST_TESTED or (entry.is_live and not _commute(leaf, entry.leaf)):
                    return None
        return partner

    def live(self) -> Iterator[Entry]:
        return (entry for entry in self._entries if entry.is_live)


def _latest_first(entries: list[Entry]) -> Iterator[Entry]:
    while entries and not entries[-1].is_live:
        entries.pop()
    return reversed(entries)


def _bases(leaf: Placed) -> Iterator[tuple[int, str]]:
    block, qubits, controls = leaf
    if getattr(block, "kind", None) is not named.phase:
        yield from zip(qubits, block.bases if isinstance(block, Gate) else itertools.repeat(""))
    yield from ((qubit, "Z") for qubit, _ in controls)


def _commute(a: Placed, b: Placed) -> bool:
    """Whether the two gates are known to commute at any angles."""
    qubits = list(dict.fromkeys(a.wires + b.wires))
    forms = [_form(leaf, qubits) for leaf in (a, b)]
    return None not in forms and _forms_commute(*forms)


def _form(leaf: Placed, order: list[int]) -> tuple[Any, ...] | None:
    """The gate or its kind, and its place on renumbered qubits."""
    block, qubits, controls = leaf
    if not isinstance(block, ConstantGate) and not is_additive(block):
        return None
    if block.nqubits > paulis.WIDEST_DECOMPOSED and not (is_additive(block) and block.kind.word):
        return None  # which also keeps its matrix out of the cache
    place = tuple(map(order.index, qubits)), tuple((order.index(qubit), value) for qubit, value in controls)
    return getattr(block, "kind", block), *place


@functools.lru_cache(4096)
def _forms_commute(*forms: tuple[Any, ...]) -> bool:
    a, b = (
        paulis.generator_terms(Placed(gate(0), *place))
        if isinstance(gate, Kind)
        else paulis.terms_of_leaf(Placed(gate, *place))
        for gate, *place in forms
    )
    return a is not None and b is not None and len(a) * len(b) <= _MOST_PRODUCTS and not paulis.commutator(a, b)


def is_additive(block: Block) -> TypeGuard[Parametrised]:
    return isinstance(block, Parametrised) and block.kind.is_additive


def site(leaf: Placed) -> Hashable:
    """A key that gates share if they differ only in their angles, or in the order of their symmetric qubits."""
    block, qubits, controls = named.canonical(leaf)
    what = getattr(block, "kind", block)
    if what is named.Z or what is named.shift:
        return what, frozenset((*controls, (qubits[0], 1)))
    if what is named.phase:
        return what, frozenset(controls)
    if isinstance(what, Kind) and what.word:
        return paulis.masks(what.word, qubits), frozenset(controls)
    is_symmetric = any(what is gate for gate in (named.SWAP, named.ISWAP, named.ISWAPdag, named.fSim))
    return what, frozenset(qubits) if is_symmetric else qubits, frozenset(controls)
