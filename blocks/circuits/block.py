"""What every block can do, and the three ways to combine blocks of one size: product, sum and multiple."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

import tracer

Array: TypeAlias = Any  # a NumPy array or number, or a traced one
Qubits: TypeAlias = tuple[int, ...]
Controls: TypeAlias = tuple[tuple[int, int], ...]  # each qubit, with the value that it must have


class Placed(NamedTuple):
    """A block on some qubits of a larger one. Its qubit 0 is `qubits[0]`."""

    block: Block
    qubits: Qubits
    controls: Controls = ()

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
        return self.with_children([child.conjugate() for child in self.children()])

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


class _Sequence(Block):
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

    def with_children(self, children: Sequence[Block]) -> Block:
        return self.replaced(blocks=tuple(children))

    def __tracer_state__(self) -> dict[str, Any]:
        if any(type(block) is type(self) for block in self.blocks):
            self._set(blocks=tuple(self.children()))
        return vars(self)


class Chain(_Sequence):
    """Its blocks one after another, the first one first."""

    def parts(self, qubits: Qubits, controls: Controls) -> Sequence[Placed]:
        return [Placed(block, qubits, controls) for block in self.blocks]

    def adjoint(self) -> Block:
        return Chain([block.adjoint() for block in reversed(self.children())], self.nqubits)


class Add(_Sequence):
    """The sum of its blocks."""

    def label(self) -> str:
        return "sum"

    def adjoint(self) -> Block:
        return Add([block.adjoint() for block in self.children()], self.nqubits)


class Wrapper(Block):
    """A block that is made of one other."""

    block: Block

    def children(self) -> Sequence[Block]:
        return [self.block]

    def with_children(self, children: Sequence[Block]) -> Block:
        return self.replaced(block=children[0])

    def adjoint(self) -> Block:
        return self.replaced(block=self.block.adjoint())


class Scale(Wrapper):
    """A multiple of a block. The weight may be traced."""

    weight: Array

    def __init__(self, weight: Array, block: Block) -> None:
        self._set(weight=scalar(weight, "a weight"), block=block, nqubits=block.nqubits)

    def parts(self, qubits: Qubits, controls: Controls) -> None:
        one_number(self.weight)

    def label(self) -> str:
        return f"{show(self.weight)} *"

    def adjoint(self) -> Block:
        return Scale(np.conj(self.weight), self.block.adjoint())

    def conjugate(self) -> Block:
        return Scale(np.conj(self.weight), self.block.conjugate())


def checked(block: Any) -> Block:
    if not isinstance(block, Block):
        hint = f": call it, as in {block.__name__}(0.5)" if callable(block) and hasattr(block, "__name__") else ""
        hint = ": for a matrix, use matblock" if getattr(block, "ndim", 0) == 2 else hint
        raise TypeError(f"expected a block, not {block!r}{hint}")
    return block


def is_number(item: Any) -> bool:
    return isinstance(item, numbers.Number) or getattr(item, "shape", None) == ()


def scalar(item: Any, role: str) -> Array:
    """`item` as a number that later writes to an array cannot change."""
    if type(item) is float:
        return item
    if type(item) is tracer.TracedArray and item.kind != "array" and item.dtype.kind == "f" and tracer.is_traced(item):
        return item
    if not is_number(item):
        found = f"an array of shape {item.shape}" if hasattr(item, "shape") else repr(item)
        raise TypeError(f"{role} must be one number, not {found}")
    if tracer.is_traced(item):
        item = item[()] if item.kind == "array" else item
        return item if item.dtype.kind in "fc" else item.astype(float)
    return complex(item) if np.iscomplexobj(item) else float(item)


def one_number(number: Array) -> Array:
    """A block's angle or weight, which a transformation may have made an array."""
    if type(number) is not float and np.ndim(number):
        raise TypeError("a batch of blocks cannot be applied: map the function that builds and applies a block")
    return number


def real_scalar(item: Any, role: str) -> Array:
    item = scalar(item, role)
    if type(item) is complex or (type(item) is not float and item.dtype.kind == "c"):
        raise TypeError(f"{role} must be real")
    return item


def fingerprint(item: Any) -> Hashable:
    """Equal for equal numbers and arrays. Traced numbers are equal if they were computed alike."""
    if tracer.is_traced(item):
        return id(item) if item.shape else tracer.linear_form(item)[1:]
    if isinstance(item, np.ndarray):
        return item.shape, (item + 0).tobytes()
    return tuple(map(fingerprint, item)) if type(item) is tuple else item


def show(number: Array) -> str:
    return "traced" if tracer.is_traced(number) else str(number) if np.ndim(number) else f"{number:.6g}"


def walk(block: Block) -> Iterator[Block]:
    """The block and all that it is made of, each before its children."""
    pending = [block]
    while pending:
        block = pending.pop()
        yield block
        pending += reversed(block.children())


def held_by(block: Block) -> Iterator[Any]:
    """What the block and its parts hold, down into the operators that they are made from."""
    for part in walk(block):
        for name, item in vars(part).items():
            if name not in ("block", "blocks") and not isinstance(part, tracer.Static):
                yield from held_by(item) if isinstance(item, Block) else item if type(item) is tuple else [item]


def _structure(block: Block) -> Hashable:
    def own(part: Block) -> Any:
        if isinstance(part, tracer.Static):
            return part
        fields = sorted(vars(part).keys() - {"block", "blocks"})
        return type(part), len(part.children()), *(fingerprint(vars(part)[name]) for name in fields)

    return tuple(map(own, walk(block)))


def placed_leaves(block: Block, qubits: Qubits | None = None, controls: Controls = ()) -> list[Placed]:
    """What `block` applies, in order, down to the blocks that have no parts."""
    leaves, pending = [], [Placed(block, tuple(range(block.nqubits)) if qubits is None else qubits, controls)]
    while pending:
        item = pending.pop()
        for angle in item.block.angles:
            one_number(angle)
        parts = item.block.parts(item.qubits, item.controls)
        if parts is None:
            leaves.append(item)
        else:
            pending += reversed(parts)
    return leaves


def tree_lines(block: Block) -> Iterator[str]:
    label, children = block.label(), block.children()
    while len(children) == 1 and not isinstance(block, _Sequence):
        (block,) = children
        label, children = f"{label} {block.label()}", block.children()
    yield label
    for number, child in enumerate(children, 1):
        first, later = ("└─ ", "   ") if number == len(children) else ("├─ ", "│  ")
        for row, line in enumerate(tree_lines(child)):
            yield (later if row else first) + line
