"""Multiplying out the matrices of all the steps at once.

A matrix on w qubits is a product of slices. A slice is a gate of that width, or the Kronecker product of two
matrices on half the qubits each. So most of the arithmetic is on 2×2 and 4×4 matrices, and each width is one batch.
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

import tracer
from blocks.circuits import matrices, named
from blocks.circuits.block import Qubits, mask_of
from blocks.circuits.parametrised import Parametrised
from blocks.circuits.values import Array
from blocks.methods.dense.nodes import Node
from blocks.methods.target import active_target

K = TypeVar("K")


class Product(NamedTuple):
    """Slices in the order that they apply. The matrix is on `qubits`, which are in the first slice's order."""

    qubits: Qubits
    slices: Sequence[Node | Halves]

    @property
    def is_unitary(self) -> bool:
        return all(
            item.gate.is_unitary if isinstance(item, Node) else item.low.is_unitary and item.high.is_unitary
            for item in self.slices
        )


class Halves(NamedTuple):
    low: Product
    high: Product

    @property
    def qubits(self) -> Qubits:
        return self.low.qubits + self.high.qubits


def _product(qubits: Qubits, slices: Sequence[Node | Halves]) -> Product:
    return Product(slices[0].qubits if slices else qubits, slices)


def factorise(qubits: Qubits, nodes: Sequence[Node]) -> Product:
    """Arrange gates on `qubits` as few slices."""
    slices: list[Node | Halves] = []
    while nodes:
        if len(nodes[0].qubits) == len(qubits):
            slices.append(nodes[0])
            nodes = nodes[1:]
            continue
        size = max((len(qubits) + 1) // 2, len(nodes[0].qubits))
        splits = (_split(qubits, low, nodes) for low in itertools.combinations(qubits, size))
        low, high, of_low, of_high, nodes = min(splits, key=lambda split: len(split[-1]))
        slices.append(Halves(factorise(low, of_low), factorise(high, of_high)))
    return _product(qubits, slices)


def _split(qubits: Qubits, low: Qubits, nodes: Sequence[Node]) -> tuple[Any, ...]:
    """The two parts of the qubits, the leading gates that lie within each, and the other gates."""
    mask, blocked = mask_of(low), 0
    of_low: list[Node] = []
    of_high: list[Node] = []
    left = []
    for node in nodes:
        if node.mask & blocked or (node.mask & mask and node.mask & ~mask):
            left.append(node)
            blocked |= node.mask
        else:
            (of_low if node.mask & mask else of_high).append(node)
    return low, tuple(qubit for qubit in qubits if qubit not in low), of_low, of_high, left


def by_width(products: Sequence[Product]) -> dict[int, list[Product]]:
    """These products and all those inside them."""
    found = collections.defaultdict(list)
    pending = list(products)
    for product in pending:
        found[len(product.qubits)].append(product)
        pending += [half for item in product.slices if isinstance(item, Halves) for half in item]
    return dict(sorted(found.items()))


def shortened(product: Product, limits: dict[int, int]) -> list[Product]:
    """Products that apply the same in turn, with no more slices than the limit for each width.

    A batch is padded to its longest product, so one long product would slow them all.
    """
    slices: list[Node | Halves] = []
    for item in product.slices:
        if isinstance(item, Halves) and not all(_fits(half, limits) for half in item):
            pairs = itertools.zip_longest(*(shortened(half, limits) for half in item))
            slices += [Halves(*(part or Product(half.qubits, ()) for part, half in zip(pair, item))) for pair in pairs]
        else:
            slices.append(item)
    limit = limits.get(len(product.qubits), len(slices) + 1)
    return [_product(product.qubits, slices[start : start + limit]) for start in range(0, len(slices) or 1, limit)]


def _fits(product: Product, limits: dict[int, int]) -> bool:
    if len(product.slices) > limits.get(len(product.qubits), len(product.slices)):
        return False
    return all(_fits(half, limits) for item in product.slices if type(item) is Halves for half in item)


def multiply_out(products: Sequence[Product], dtype: Any) -> Array:
    """The matrices of products of one width, stacked."""
    batches: dict[int, Array] = {}
    places: dict[int, int] = {}
    for width, batch in by_width(products).items():
        slices, numbers = _slice_matrices(
            [item for product in batch for item in product.slices], batches, places, dtype
        )
        length = max(len(product.slices) for product in batch)
        identity = np.eye(1 << width, dtype=dtype)[None]
        if any(len(product.slices) < max(length, 1) for product in batch):
            slices.append(identity)
        pool = np.concatenate(slices)
        chosen = np.full((max(length, 1), len(batch)), len(pool) - 1)
        rows = np.tile(np.arange(1 << width), (*chosen.shape, 1))
        for column, product in enumerate(batch):
            places[id(product)] = column
            for row, (item, following) in enumerate(zip(product.slices, (*product.slices[1:], product))):
                chosen[row, column] = numbers[id(item)]
                rows[row, column] = _reordering(tuple(map(item.qubits.index, following.qubits)))
        batches[width] = _multiply(_gather(pool, chosen, rows))
    return batches[len(products[0].qubits)]


@functools.lru_cache(1024)
def _reordering(sources: Qubits) -> Array:
    """For each index, the index of the same basis state when its bit i is at `sources[i]`."""
    indices = np.arange(1 << len(sources))
    return sum((indices >> bit & 1) << source for bit, source in enumerate(sources))


def pick(stacked: Array, numbers: Array) -> Array:
    """`stacked[numbers]`, without a gather where they are simply in order."""
    numbers = np.asarray(numbers)
    first = numbers.flat[0]
    if np.array_equal(numbers.ravel(), np.arange(first, first + numbers.size)):
        return stacked[first : first + numbers.size].reshape(*numbers.shape, *stacked.shape[1:])
    return np.take(stacked, numbers.astype(np.int32), 0, mode="clip")


def _gather(pool: Array, chosen: Array, rows: Array) -> Array:
    size = pool.shape[-1]
    if (rows == np.arange(size)).all():
        return pick(pool, chosen)
    return pick(pool.reshape(-1, size), chosen[..., None] * size + rows)


def _times(later: Array, earlier: Array) -> Array:
    if later.shape[-1] >= active_target().smallest_dot:
        return later @ earlier
    return np.sum(later[:, :, :, None] * earlier[:, None], 2)


# In a loop, JAX's own rule would keep both operands as they are after broadcasting.
_looped_times = tracer.custom_vjp(_times)
_looped_times.defvjp(
    lambda *pair: (_times(*pair), pair),
    lambda pair, change: (_times(change, np.conj(pair[1]).mT), _times(np.conj(pair[0]).mT, change)),
)


def _multiply(factors: Array) -> Array:
    if len(factors) <= active_target().longest_unrolled or not tracer.is_traced(factors):
        return functools.reduce(lambda earlier, later: _times(later, earlier), factors)
    return tracer.scan(lambda earlier, later: (_looped_times(later, earlier), None), factors[0], factors[1:])[0]


def _slice_matrices(
    slices: Sequence[Node | Halves], batches: dict[int, Array], places: dict[int, int], dtype: Any
) -> tuple[list[Array], dict[int, int]]:
    """One stack of matrices for each kind of slice, and each slice's place in all of them, by its id."""
    kinds: dict[Any, list[Any]] = collections.defaultdict(list)
    for item in slices:
        kinds[_kind(item)].append(item)
    stacks, numbers, count, gate_dtype = [], {}, 0, np.result_type(dtype, 1j)
    for items in kinds.values():
        order: Sequence[int] = range(len(items))
        if isinstance(items[0], Halves):
            stack = _kronecker_products(items, batches, places)
        elif isinstance(items[0].gate, Parametrised):
            stack = matrices.controlled(_gate_matrices([item.gate for item in items], gate_dtype), items[0].values)
        else:
            distinct, order = numbered([(item.gate, item.values) for item in items])
            stack = np.stack([matrices.controlled(gate.matrix(gate_dtype), values) for gate, values in distinct])
        numbers.update({id(item): count + place for item, place in zip(items, order)})
        stacks.append(stack if dtype == gate_dtype else stack.real)
        count += len(stack)
    return stacks, numbers


def numbered(keys: Sequence[K]) -> tuple[list[K], list[int]]:
    """The distinct keys, and each key's place among them."""
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    return list(places), [places[key] for key in keys]


def _kind(item: Node | Halves) -> tuple[Any, ...]:
    if isinstance(item, Halves):
        return len(item.low.qubits), len(item.high.qubits)
    return (item.gate.kind.function, item.values) if isinstance(item.gate, Parametrised) else ("constant",)


def _kronecker_products(pairs: Sequence[Halves], batches: dict[int, Array], places: dict[int, int]) -> Array:
    low, high = (pick(batches[len(side[0].qubits)], [places[id(half)] for half in side]) for side in zip(*pairs))
    size = low.shape[-1] * high.shape[-1]
    return (high[:, :, None, :, None] * low[:, None, :, None, :]).reshape(-1, size, size)


def _gate_matrices(gates: Sequence[Parametrised], dtype: Any) -> Array:
    """One call to the gates' matrix function, for them all."""
    angles = [np.stack(column, dtype=np.finfo(dtype).dtype) for column in zip(*(gate.angles for gate in gates))]
    kinds, order = numbered([gate.kind for gate in gates])
    tables = [np.stack(column).astype(dtype) for column in zip(*(kind.constants for kind in kinds))]
    if any(map(tracer.is_traced, angles)):
        angles, tables = list(map(tracer.asarray, angles)), list(map(tracer.asarray, tables))
    stack = kinds[0].function(dtype, angles, *(pick(table, order) for table in tables))
    if kinds[0].definition and kinds[0].is_unitary and kinds[0] not in named.KINDS:
        _require_unitary(stack, kinds[0].name)
    return stack


def _require_unitary(stack: Array, name: str) -> None:
    """A user's gate was only tried on samples, and the gradient undoes it."""
    error = np.abs(_times(stack, np.conj(stack).mT) - np.eye(stack.shape[-1], dtype=stack.dtype))
    tracer.require(
        ~np.any(error > np.sqrt(np.finfo(stack.dtype).eps)),
        f"the gate {name} is unitary at most angles, but not at these: give its matrix to matblock",
    )
