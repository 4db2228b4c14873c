"""Blocks that place other blocks on qubits."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import tracer
from blocks.circuits.block import Block, Chain, Composite, Controls, Placed, Qubits, Wrapper, checked

Locations: TypeAlias = int | Iterable[int]


class Put(Wrapper):
    """A block on some of the qubits, acting where the control qubits have their values."""

    qubits: Qubits
    controls: Controls

    def __init__(self, nqubits: int, qubits: Qubits, block: Block, controls: Controls = ()) -> None:
        self._set(nqubits=nqubits, qubits=qubits, block=block, controls=controls)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed]:
        own = tuple((qubits[qubit], value) for qubit, value in self.controls)
        return [Placed(self.block, tuple(qubits[qubit] for qubit in self.qubits), controls + own)]

    def label(self) -> str:
        place = ", ".join(map(str, self.qubits))
        conditions = ", ".join(f"{qubit}" if value else f"¬{qubit}" for qubit, value in self.controls)
        return f"control({conditions} → {place})" if self.controls else f"put({place})"


class Subroutine(Wrapper):
    """A block with a name, which trees and drawings show."""

    name: str

    def __init__(self, name: str, block: Block) -> None:
        self._set(name=name, block=block, nqubits=block.nqubits)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed]:
        return [Placed(self.block, qubits, controls)]

    def label(self) -> str:
        return self.name

    def adjoint_from(self, adjoints: Sequence[Block]) -> Block:
        return Subroutine(adjoint_name(self.name), adjoints[0])


class Within(Composite):
    """A unitary block, another, and the adjoint of the first. Controls need only reach the middle one."""

    blocks: tuple[Block, ...]

    def __init__(self, outer: Block, inner: Block) -> None:
        self._set(blocks=(outer, inner), nqubits=inner.nqubits)

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed]:
        outer, inner = self.blocks
        return [Placed(outer, qubits), Placed(inner, qubits, controls), Placed(outer.adjoint(), qubits)]

    def children(self) -> Sequence[Block]:
        return self.blocks

    def with_children(self, children: Sequence[Block]) -> Block:
        return Within(*children)

    def adjoint_from(self, adjoints: Sequence[Block]) -> Block:
        return Within(self.blocks[0], adjoints[1])


def adjoint_name(name: str) -> str:
    return name[:-1] if name.endswith("†") else name + "†"


def chain_of(nqubits: int, leaves: Iterable[Placed]) -> Block:
    return Chain([Put(nqubits, qubits, block, controls) for block, qubits, controls in leaves], nqubits)


def qubit_count(nqubits: Any) -> int:
    if not hasattr(nqubits, "__index__") or operator.index(nqubits) < 1:
        raise ValueError(f"a qubit count is a positive int, not {nqubits!r}")
    return operator.index(nqubits)


def locations(nqubits: int, given: Any) -> Qubits:
    """One qubit or several as a tuple, once it is checked that they exist and differ."""
    if type(given) is int and 0 <= given < nqubits:  # most are so, and a long circuit feels each check
        return (given,)
    if isinstance(given, set | frozenset):
        raise TypeError(f"the order of qubits matters, so give a list or a tuple in place of the set {given}")
    items = _as_tuple(given)
    for item in items:
        if type(item) is not int and (tracer.is_traced(item) or not hasattr(item, "__index__")):
            raise TypeError(f"a qubit is a Python int that is known while tracing, not {item!r}")
        if not 0 <= item < nqubits:
            raise ValueError(f"qubit {item} is out of range: the {nqubits} qubits count from 0")
    qubits = tuple(map(operator.index, items))
    if len(set(qubits)) < len(qubits):
        raise ValueError(f"qubit {next(q for q in qubits if qubits.count(q) > 1)} is used twice in {qubits}")
    return qubits


def _as_tuple(given: Any) -> tuple[Any, ...]:
    is_sequence = type(given) is not int and isinstance(given, Iterable) and getattr(given, "shape", None) != ()
    return tuple(given) if is_sequence else (given,)


def put(nqubits: int, locs: Locations, block: Block) -> Block:
    """`block` on the qubits `locs` of `nqubits`. The first location is its low qubit."""
    return Put(nqubits := qubit_count(nqubits), _places_of(block, nqubits, locs), block)


def _places_of(block: Block, nqubits: int, locs: Locations) -> Qubits:
    qubits = locations(nqubits, locs)
    if checked(block).nqubits != len(qubits):
        raise ValueError(f"the block acts on {block.nqubits} qubits, but is put on {len(qubits)}: {qubits}")
    return qubits


def control(nqubits: int, controls: Locations, locs: Locations, block: Block, values: Locations | None = None) -> Block:
    """`block` on `locs`, where the qubits `controls` have `values`, by default all 1."""
    nqubits = qubit_count(nqubits)
    qubits, on = _places_of(block, nqubits, locs), locations(nqubits, controls)
    if not set(on).isdisjoint(qubits):
        locations(nqubits, on + qubits)  # which names the qubit that is used twice
    wanted = (1,) * len(on) if values is None else _as_tuple(values)
    if len(wanted) != len(on) or any(value not in (0, 1) for value in wanted):
        raise ValueError(f"each of the {len(on)} controls needs a value of 0 or 1, not {values}")
    return Put(nqubits, qubits, block, tuple(zip(on, map(int, wanted))))


def subroutine(nqubits: int, block: Block, locs: Locations, name: str = "subroutine") -> Block:
    """`block` on `locs`, as `put` places it, but drawn as one box with this name."""
    return put(nqubits, locs, Subroutine(str(name), checked(block)))


def _blocks(items: Sequence[Any]) -> Iterable[Block]:
    is_many = len(items) == 1 and isinstance(items[0], Iterable) and getattr(items[0], "ndim", 1) == 1  # not a matrix
    return items[0] if is_many else items


def chain(*blocks: Any) -> Block:
    """The blocks, or those of one iterable, in the order that they apply. A qubit count may come first."""
    if blocks and hasattr(blocks[0], "__index__") and not getattr(blocks[0], "shape", ()):
        return Chain(_blocks(blocks[1:]), qubit_count(blocks[0]))
    return Chain(_blocks(blocks))


def kron(*blocks: Any) -> Block:
    """The blocks, or those of one iterable, side by side. The first is on the low qubits."""
    factors = list(map(checked, _blocks(blocks)))
    if not factors:
        raise ValueError("kron needs at least one block")
    total, placed = sum(block.nqubits for block in factors), []
    low = 0
    for block in factors:
        placed.append(Put(total, tuple(range(low, low + block.nqubits)), block))
        low += block.nqubits
    return Chain(placed)


def repeat(nqubits: int, block: Block, locs: Locations | None = None) -> Block:
    """A one-qubit block on each of `locs`, by default all the qubits."""
    nqubits = qubit_count(nqubits)
    if checked(block).nqubits != 1:
        raise ValueError(f"repeat takes a block on one qubit, not {block.nqubits}: use a chain of `put`s")
    return Chain(
        [put(nqubits, q, block) for q in locations(nqubits, range(nqubits) if locs is None else locs)], nqubits
    )
