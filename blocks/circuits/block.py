"""What every block can do, and the three ways to combine blocks of one size: product, sum and multiple."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias, TypeVar

import numpy as np

import tracer

Array: TypeAlias = Any  # a NumPy array or number, or a traced one
Qubits: TypeAlias = tuple[int, ...]
Controls: TypeAlias = tuple[tuple[int, int], ...]  # each qubit, with the value that it must have
R = TypeVar("R")

_CHILDREN = {"block", "blocks"}  # the fields that hold them
_DEEPEST_INDENT = 40  # or the text of a deep tree would grow with the square of its depth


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
            object.__setattr__(self, "_flat_form", _flattened(self))
        return self._flat_form

    @_flat.setter
    def _flat(self, flat: tuple[Any, ...]) -> None:
        vars(self).update(vars(_unflattened(*flat)))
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


def printable(text: str) -> str:
    """On one line, with escapes for the characters that would steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def walk(block: Block) -> Iterator[Block]:
    """The block and all that it is made of, each before its children."""
    pending = [block]
    while pending:
        block = pending.pop()
        yield block
        pending += reversed(block.children())


def folded(
    block: Block,
    combine: Callable[[Block, list[R]], R],
    children: Callable[[Block], Sequence[Block]] = operator.methodcaller("children"),
) -> R:
    """`combine(block, the results of its children)` from the leaves up, once for a part that is used many times."""
    results: dict[int, R] = {}
    pending: list[tuple[Block, Sequence[Block] | None]] = [(block, None)]
    while pending:
        part, inside = pending.pop()
        if id(part) in results:
            continue
        if inside is None and (inside := children(part)):
            pending += [(part, inside), *((child, None) for child in reversed(inside))]
        else:
            results[id(part)] = combine(part, [results[id(child)] for child in inside])
    return results[id(block)]


class _Layout(tuple[Any, ...], tracer.Static):
    """Each part after its children: None for a leaf, or else its class, its children's numbers and its fields."""


def _flattened(block: Block) -> tuple[Any, ...]:
    """The layout, and then what may be traced: the leaves, and the fields that the layout has as None."""
    entries: list[Any] = []
    values: list[Any] = []

    def number(part: Block, children: list[int]) -> int:
        if isinstance(part, Composite):
            own = {name: vars(part)[name] for name in sorted(vars(part).keys() - _CHILDREN)}
            fields = tuple((name, item if type(item) in (int, str, tuple) else None) for name, item in own.items())
            entries.append((type(part), tuple(children), fields))
            values.extend(own[name] for name, item in fields if item is None)
        else:
            entries.append(None)
            values.append(part)
        return len(entries) - 1

    folded(block, number)
    return _Layout(entries), *values


def _unflattened(layout: _Layout, *values: Any) -> Block:
    parts, rest = list[Block](), iter(values)
    for entry in layout:
        if entry is None:
            parts.append(next(rest))
            continue
        cls, children, fields = entry
        vars(shell := object.__new__(cls)).update((name, next(rest) if item is None else item) for name, item in fields)
        parts.append(shell.with_children([parts[number] for number in children]))
    return parts[-1]


def held_by(block: Block) -> Iterator[Any]:
    """What the block and its parts hold, down into the operators that they are made from."""
    for part in walk(block):
        for name, item in vars(part).items():
            if name not in _CHILDREN and not isinstance(part, tracer.Static):
                yield from held_by(item) if isinstance(item, Block) else item if type(item) is tuple else [item]


def _structure(block: Block) -> Hashable:
    def own(part: Block) -> Any:
        if isinstance(part, tracer.Static):
            return part
        fields = sorted(vars(part).keys() - _CHILDREN)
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


def weights_apart(leaves: Iterable[Placed], is_chosen: Callable[[Array], bool] = lambda _: True) -> Iterator[Placed]:
    """Each multiple with a chosen weight as its block's leaves, and then that multiple of the identity on one qubit."""
    pending = [iter(leaves)]
    weights: list[Placed] = []
    while pending:
        for leaf in pending[-1]:
            if isinstance(block := leaf.block, Scale) and is_chosen(block.weight):
                pending.append(iter(placed_leaves(block.block, leaf.qubits, leaf.controls)))
                weights.append(Placed(Scale(block.weight, Chain([], 1)), leaf.qubits[:1], leaf.controls))
                break
            yield leaf
        else:
            pending.pop()
            if weights:
                yield weights.pop()


def tree_lines(block: Block) -> Iterator[str]:
    pending = [(block, "", "", 0)]  # each with the start of its own line, and of its children's
    while pending:
        block, start, indent, level = pending.pop()
        labels, children = [block.label()], block.children()
        while len(children) == 1 and not isinstance(block, _Sequence):
            (block,) = children
            labels.append(block.label())
            children = block.children()
        yield start + printable(" ".join(labels))
        for number, child in enumerate(reversed(children)):
            first, later = ("├─ ", "│  ") if number else ("└─ ", "   ")
            if level >= _DEEPEST_INDENT:
                first, later = f"[{level + 1}] {first}", ""
            pending.append((child, indent + first, indent + later, level + 1))
