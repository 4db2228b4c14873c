"""Gates as rows of tables, so that one program can apply any of them.

A row takes each amplitude to a multiple of itself plus a multiple of one partner. That covers a Pauli rotation and a
fixed gate on one qubit, under any controls. Most other gates are a few such rows.
"""

import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tracer
from blocks.circuits import named, paulis
from blocks.circuits.block import Block, Placed, Qubits
from blocks.circuits.gates import ConstantGate
from blocks.circuits.parametrised import Kind, Parametrised
from blocks.circuits.values import Array


class Row(NamedTuple):
    """Amplitude i has the partner `i ^ flips`, and is odd if `i & signs` has an odd count of bits.

    It only changes if `i & controls` is `values`. For an even and an odd amplitude in turn, `factors` has its own
    factor, its partner's, and its partner's in the inverse. A rotation multiplies the first pair by the cosine of
    `rate * angle`, and the others by the sine. A fixed gate has a rate of 0, and a `bias` of 1 in place of the sine.
    """

    flips: int
    signs: int
    controls: int
    values: int
    factors: tuple[complex, ...]
    bias: float = 1
    rate: float = 0
    angle: Any = 0.0  # in a gate's own rows, the number of the angle


class RowTables(NamedTuple):
    """The rows of several sequences that run side by side. The first two axes are the turn and the sequence."""

    used: Array  # the count of turns that are in use
    masks: Array  # the four of each row
    factors: Array  # the six of each row
    biases: Array
    rates: Array
    angles: Array  # the only one that is traced


def rows_of(leaf: Placed, bit_of: Sequence[int] | dict[int, int]) -> list[Row]:
    """The rows of a leaf whose gate has `own_rows`. `bit_of` gives each qubit's mask in an index."""
    gate, qubits, controls = leaf
    spread = [0]  # each mask of the gate's own qubits, as one of the index
    for qubit in qubits if len(qubits) <= paulis.WIDEST_DECOMPOSED else ():
        spread += [mask | bit_of[qubit] for mask in spread]
    moved = spread.__getitem__ if len(spread) > 1 else functools.partial(_moved, [bit_of[qubit] for qubit in qubits])
    mask = value = 0
    for qubit, wanted in controls:
        mask, value = mask | bit_of[qubit], value | bit_of[qubit] * wanted
    return [
        Row(
            moved(x),
            moved(z),
            mask | moved(on),
            value | moved(on),
            factors,
            bias,
            rate,
            gate.angles[a] if rate else 0.0,
        )
        for x, z, on, _, factors, bias, rate, a in own_rows(gate) or ()
    ]


def _moved(bits: Qubits | list[int], mask: int) -> int:
    return sum(bit for place, bit in enumerate(bits) if mask >> place & 1)


def own_rows(block: Block) -> tuple[Row, ...] | None:
    """A gate's rows on its own qubits. A large matrix has none, and is kept out of the cache."""
    if type(block) is Parametrised and (block.kind.word or block.nqubits <= paulis.WIDEST_DECOMPOSED):
        return _own_rows(block.kind)
    return _own_rows(block) if isinstance(block, ConstantGate) and block.nqubits <= 3 else None


@functools.lru_cache(1024)
def _own_rows(gate: Hashable) -> tuple[Row, ...] | None:
    if gate is named.U3:  # which is shift(λ), Ry(θ) and shift(φ)
        parts = (named.shift, 2), (named.Ry, 0), (named.shift, 1)
        return tuple(row._replace(angle=number) for kind, number in parts for row in _own_rows(kind) or ())
    if gate is named.shift:
        return (_rotation(0, 0, -2)._replace(controls=1),)
    if isinstance(gate, Kind):
        terms = paulis.generator_terms(Placed(gate(*[0.0] * len(gate.angle_names)), tuple(range(gate.nqubits))))
        is_usable = terms and paulis.all_commute(terms) and gate.origin is None
        return tuple(_rotation(x, z, weight.real) for x, z, weight, _ in terms or ()) if is_usable else None
    if gate == named.SWAP:
        return tuple(_fixed(named.X, target)._replace(controls=3 - target) for target in (1, 2, 1))
    if not isinstance(gate, ConstantGate) or not gate.is_unitary:
        return None
    core, qubits, controls = named.canonical(Placed(gate, tuple(range(gate.nqubits))))
    mask = sum(1 << qubit for qubit, _ in controls)
    return (_fixed(core, 1 << qubits[0])._replace(controls=mask),) if len(qubits) == 1 else None


def _rotation(x: int, z: int, weight: float) -> Row:
    """exp(−i * `weight` * angle * P / 2), for the word P with these masks."""
    unit = -1j * paulis.row_phase(x, z)
    return Row(x, z, 0, 0, (1, 1, unit, -unit, -unit, unit), 0, weight / 2, 0)


def _fixed(gate: Any, bit: int) -> Row:
    (a, b), (c, d) = gate.elements.tolist()
    return Row(bit, bit, 0, 0, (a, d, b, c, c.conjugate(), b.conjugate()))


def tabulated(sequences: Sequence[Sequence[Row]], shape: tuple[int, int], dtype: Any) -> RowTables:
    """With room for `shape[0]` turns of `shape[1]` sequences. A spare row has controls that never hold."""
    places = [turn * shape[1] + number for number, rows in enumerate(sequences) for turn in range(len(rows))]
    chosen = np.array(places, int)
    *masks, factors, biases, rates, angles = zip(*(row for rows in sequences for row in rows))

    def table(column: Iterable[Any], filler: Any, kind: Any) -> Array:
        padded = np.empty((shape[0] * shape[1], *np.shape(filler)), kind)
        padded[:], padded[chosen] = filler, column
        return padded.reshape(*shape, *np.shape(filler))

    real = np.finfo(dtype).dtype
    return RowTables(
        np.int64(max(map(len, sequences))),
        table(np.transpose(masks), (0, 0, 0, 1), np.uint32),
        table(factors, (0,) * 6, dtype),
        table(biases, 0, real),
        table(rates, 0, float),
        tracer.gathered(angles, places, shape[0] * shape[1]),
    )
