"""What every block can do, and the three ways to combine blocks of one size: product, sum and multiple."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

import tracer
from blocks.circuits.printing import show, tree_lines
from blocks.circuits.trees import CHILD_FIELDS, flat_form, folded, from_flat_form, walk
from blocks.circuits.values import Array, fingerprint, is_number, one_number, scalar

Qubits: TypeAlias = tuple[int, ...]
Controls: TypeAlias = tuple[tuple[int, int], ...]  # each qubit, with the value that it must have


class Placed(NamedTuple):
    """A block on some qubits of a larger one. Its qubit 0 is `qubits[0]`."""

    block: Block
    qubits: Qubits
    controls: Controls = ()

    @property
    def wires(self) -> Qubits:
        """Its qubits, and then those of its controls."""
        return (*self.qubits, *dict(self.controls))

    def shifted(self, offset: int) -> Placed:
        controls = tuple((qubit + offset, value) for qubit, value in self.controls)
        return Placed(self.block, tuple(qubit + offset for qubit in self.qubits), controls)


class Block:
    """An immutable map on `nqubits` qubits. Blocks are equal if they are built alike from equal numbers."""

    nqubits: int
    angles: tuple[Array, ...] = ()  # its own parameters
    is_linear = True  # whether it acts on amplitudes, as noise and measurements do not
    __array_ufunc__ = None  # so that `np.float64(2) * block` comes here

    def _set(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("blocks are immutable")

    def __tracer_state__(self) -> dict[str, Any]:
        return vars(self)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __tracer_reads__(self) -> list[Any]:
        return list({item for item in held_by(self) if isinstance(item, tracer.Static)})

    def replaced(self, **fields: Any) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **fields)
        return copy

    def adjoint(self) -> Block:
        raise TypeError(f"{self.label()} has no adjoint")

    def conjugate(self) -> Block:
        """The block whose matrix has the conjugate elements."""
        return self

    def with_children(self, children: Sequence[Block]) -> Block:
        return self

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed] | None:
        """The blocks that this one applies in turn when it is placed so, or None if it is not made that way."""
        return None

    def children(self) -> Sequence[Block]:
        return ()

    def label(self) -> str:
        return type(self).__name__.lower()

    def __repr__(self) -> str:
        return "\n".join(tree_lines(self))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Block) and _structure(self) == _structure(other))

    def __hash__(self) -> int:
        return hash(_structure(self))

    def __matmul__(self, other: Block) -> Block:
        return Chain([checked(other), self])

    def __add__(self, other: Any) -> Block:
        if isinstance(other, Block):
            return Add([self, other])
        if type(other) is int and other == 0:  # where `sum` starts
            return self
        return self + other * Chain([], self.nqubits) if is_number(other) else NotImplemented

    __radd__ = __add__

    def __sub__(self, other: Any) -> Block:
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> Block:
        return (-self).__add__(other)

    def __neg__(self) -> Block:
        return Scale(-1.0, self)

    def __mul__(self, weight: Any) -> Block:
        if isinstance(weight, Block):
            raise TypeError("`*` multiplies a block by a number: use `A @ B` for the product of blocks")
        return Scale(weight, self)

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> Block:
        if not hasattr(exponent, "__index__") or exponent < 0:
            raise ValueError(f"the power of a block is an int from 0 up, not {exponent!r}")
        return Chain([self] * exponent, self.nqubits)

    def __truediv__(self, divisor: Any) -> Block:
        return Scale(1 / scalar(divisor, "a divisor"), self)


class Composite(Block):
    """A block that is made of others. They may nest to any depth, so nothing here recurses."""

    # Slots, since `vars` is what makes two blocks equal.
    __slots__ = ("_adjoint_of", "_flat_form")
    _adjoint_of: Block
    _flat_form: tuple[Any, ...]

    def held(self) -> Sequence[Block]:
        """Its children, with chains and sums still nested as they were built."""
        return self.children()

    def adjoint_from(self, adjoints: Sequence[Block]) -> Block:
        return self.with_children(adjoints)

    def conjugate_from(self, conjugates: Sequence[Block]) -> Block:
        return self.with_children(conjugates)

    def adjoint(self) -> Block:
        """Each adjoint remembers its source, so that `c = chain(c, gate).adjoint()` takes constant time."""

        def of(part: Block, adjoints: list[Block]) -> Block:
            if not isinstance(part, Composite):
                return part.adjoint()
            if hasattr(part, "_adjoint_of"):
                return part._adjoint_of
            object.__setattr__(result := part.adjoint_from(adjoints), "_adjoint_of", part)
            return result

        return folded(
            self, of, lambda b: b.held() if isinstance(b, Composite) and not hasattr(b, "_adjoint_of") else ()
        )

    def conjugate(self) -> Block:
        return folded(
            self, lambda part, of: part.conjugate_from(of) if isinstance(part, Composite) else part.conjugate()
        )

    def __tracer_state__(self) -> dict[str, Any]:
        return {"_flat": self._flat}

    __getstate__ = __tracer_state__

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, item in state.items():
            object.__setattr__(self, name, item)

    @property
    def _flat(self) -> tuple[Any, ...]:
        """For the tracer and pickle, which do recurse."""
        if not hasattr(self, "_flat_form"):
            object.__setattr__(self, "_flat_form", flat_form(self))
        return self._flat_form

    @_flat.setter
    def _flat(self, flat: tuple[Any, ...]) -> None:
        vars(self).update(vars(from_flat_form(*flat)))
        object.__setattr__(self, "_flat_form", flat)


class _Sequence(Composite):
    """Blocks of one size. They stay nested as they were built, so that `c = chain(c, gate)` takes constant time."""

    blocks: tuple[Block, ...]

    def __init__(self, blocks: Iterable[Block], nqubits: int | None = None) -> None:
        blocks = tuple(map(checked, blocks))
        sizes = {block.nqubits for block in blocks} | ({nqubits} if nqubits is not None else set())
        if not sizes:
            raise ValueError(f"an empty {self.label()} needs its qubit count, as in `chain(3, [])`")
        if len(sizes) > 1:
            raise ValueError(
                f"the blocks of a {self.label()} must have one size, not {sorted(sizes)} qubits: use `put`"
            )
        self._set(blocks=blocks, nqubits=sizes.pop())

    def children(self) -> Sequence[Block]:
        flat, pending = [], [self]
        while pending:
            block = pending.pop()
            if type(block) is type(self):
                pending += reversed(block.blocks)  # type: ignore[arg-type]
            else:
                flat.append(block)
        return flat

    def held(self) -> Sequence[Block]:
        return self.blocks

    def with_children(self, children: Sequence[Block]) -> Block:
        return self.replaced(blocks=tuple(children))


class Chain(_Sequence):
    """Its blocks one after another, the first one first."""

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed]:
        return [Placed(block, qubits, controls) for block in self.blocks]

    def adjoint_from(self, adjoints: Sequence[Block]) -> Block:
        return self.with_children(adjoints[::-1])


class Add(_Sequence):
    """The sum of its blocks."""

    def label(self) -> str:
        return "sum"


class Wrapper(Composite):
    """A block that is made of one other."""

    block: Block

    def children(self) -> Sequence[Block]:
        return [self.block]

    def with_children(self, children: Sequence[Block]) -> Block:
        return self.replaced(block=children[0])


class Scale(Wrapper):
    """A multiple of a block. The weight may be traced."""

    weight: Array

    def __init__(self, weight: Array, block: Block) -> None:
        self._set(weight=scalar(weight, "a weight"), block=block, nqubits=block.nqubits)

    def parts(self, qubits: Qubits, controls: Controls) -> None:
        one_number(self.weight)

    def label(self) -> str:
        return f"{show(self.weight)} *"

    def adjoint_from(self, adjoints: Sequence[Block]) -> Block:
        return Scale(np.conj(self.weight), adjoints[0])

    def conjugate_from(self, conjugates: Sequence[Block]) -> Block:
        return Scale(np.conj(self.weight), conjugates[0])


def mask_of(qubits: Iterable[int]) -> int:
    return sum(1 << qubit for qubit in qubits)


def checked(block: Any) -> Block:
    if not isinstance(block, Block):
        hint = f": call it, as in {block.__name__}(0.5)" if callable(block) and hasattr(block, "__name__") else ""
        hint = ": for a matrix, use matblock" if getattr(block, "ndim", 0) == 2 else hint
        raise TypeError(f"expected a block, not {block!r}{hint}")
    return block


def held_by(block: Block) -> Iterator[Any]:
    """What the block and its parts hold, down into the operators that they are made from."""
    for part in walk(block):
        for name, item in vars(part).items():
            if name not in CHILD_FIELDS and not isinstance(part, tracer.Static):
                yield from held_by(item) if isinstance(item, Block) else item if type(item) is tuple else [item]


def _structure(block: Block) -> Hashable:
    def own(part: Block) -> Any:
        if isinstance(part, tracer.Static):
            return part
        fields = sorted(vars(part).keys() - CHILD_FIELDS)
        return type(part), len(part.children()), *(fingerprint(vars(part)[name]) for name in fields)

    return tuple(map(own, walk(block)))
