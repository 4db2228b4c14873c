"""Variational circuits. Their angles are 0 unless given, and `dispatch` sets others."""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import tracer
from blocks.circuits import paulis
from blocks.circuits.block import Add, Block, Scale, checked
from blocks.circuits.composites import chain, control, locations, put, qubit_count, repeat
from blocks.circuits.exponentials import time_evolve
from blocks.circuits.named import H, Rx, Rz, X
from blocks.circuits.parameters import dispatch
from blocks.circuits.values import Array
from blocks.library.models import ring

Excitation = tuple[tuple[int, ...], tuple[int, ...]]  # the orbitals that are emptied, and those that are filled
_BYTES_OF_A_GATE = 200  # at the least, once it has an angle of its own


def _with(block: Block, angles: Any) -> Block:
    return block if angles is None else dispatch(block, angles)


def variational_circuit(nqubits: int, depth: int, angles: Any = None, pairs: Iterable[Any] | None = None) -> Block:
    """Layers of Rz Rx Rz on each qubit, between `depth` layers of CNOTs on `pairs`, by default a ring.

    The first layer has no first Rz and the last no last, which leaves n (3 `depth` + 1) angles.
    """
    if operator.index(depth) < 0:
        raise ValueError(f"the depth cannot be {depth}")
    tracer.require_memory(_BYTES_OF_A_GATE * qubit_count(nqubits) * (3 * int(depth) + 1), f"a depth of {depth:,}")
    cnots = chain(nqubits, [control(nqubits, a, b, X) for a, b in (ring(nqubits) if pairs is None else pairs)])
    layers = []
    for layer in range(depth + 1):
        turn = chain(kind(0.0) for kind in (Rz, Rx, Rz)[layer == 0 : 3 - (layer == depth)])
        layers += [cnots, repeat(nqubits, turn)][layer == 0 :]
    return _with(chain(layers), angles)


def qaoa(cost: Block, gammas: Sequence[Array], betas: Sequence[Array], mixer: Block | None = None) -> Block:
    """H on each qubit, then exp(−iγC) and exp(−iβB) for each pair of angles. The mixer B is by default Σ X."""
    n = checked(cost).nqubits
    if len(gammas) != len(betas):
        raise ValueError(f"QAOA needs as many gammas as betas, not {len(gammas)} and {len(betas)}")
    mixer = mixer or paulis.pauli_sum(n, [(1, "X", qubit) for qubit in range(n)])
    return chain(
        repeat(n, H), *(time_evolve(op, t) for pair in zip(gammas, betas) for op, t in zip((cost, mixer), pair))
    )


def excitation_generator(nqubits: int, emptied: Sequence[int], filled: Sequence[int]) -> Block:
    """i (T − T†) / 2 in the Jordan–Wigner form, where T = a†(filled[0]) a†(filled[1]) … a(emptied[1]) a(emptied[0])."""
    if len(emptied) != len(filled) or not len(filled):
        raise ValueError(f"an excitation fills as many orbitals as it empties, not {filled} and {emptied}")
    return _generator(qubit_count(nqubits), locations(nqubits, [*filled, *reversed(emptied)]))


@functools.lru_cache(1 << 14)
def _generator(nqubits: int, orbitals: tuple[int, ...]) -> Block:
    terms = [paulis.Term(0, 0)]
    for place, orbital in enumerate(orbitals):
        bit, sign = 1 << orbital, -1 if 2 * place < len(orbitals) else 1
        ladder = paulis.Term(bit, bit - 1, 0.5), paulis.Term(bit, 2 * bit - 1, 0.5j * sign)
        terms = [paulis.product_of(term, factor) for term in terms for factor in ladder]
    words = [(-weight.imag, paulis.word_of(x, z)) for x, z, weight, _ in terms if weight.imag]
    return Add([Scale(weight, paulis.Pauli(nqubits, *word)) for weight, word in words])


def excitation(nqubits: int, emptied: Sequence[int], filled: Sequence[int], angle: Array) -> Block:
    """The fermionic rotation exp(θ (T − T†) / 2), for the T of `excitation_generator`."""
    evolution = time_evolve(excitation_generator(nqubits, emptied, filled), angle)
    return evolution.replaced(name="excitation")


def uccsd_excitations(nqubits: int, electrons: int | Sequence[int]) -> list[Excitation]:
    """The doubles and then the singles that keep the spin. Even qubits are spin up, and odd ones spin down.

    `electrons` is a count, which fills the lowest qubits, or the occupied qubits.
    """
    occupied = _occupied(nqubits, electrons)
    empty = [qubit for qubit in range(nqubits) if qubit not in occupied]
    pairs = (itertools.product(*(itertools.combinations(side, k) for side in (occupied, empty))) for k in (2, 1))
    return [(a, b) for a, b in itertools.chain(*pairs) if sum(q % 2 for q in a) == sum(q % 2 for q in b)]


def _occupied(nqubits: int, electrons: Any) -> list[int]:
    if not isinstance(electrons, Iterable) and not 0 <= electrons <= nqubits:
        raise ValueError(f"{nqubits} spin orbitals cannot hold {electrons} electrons")
    return sorted(locations(qubit_count(nqubits), electrons if isinstance(electrons, Iterable) else range(electrons)))


def uccsd(nqubits: int, electrons: int | Sequence[int], angles: Any = None) -> Block:
    """The Hartree–Fock state from |0…0⟩, and then one `excitation` for each of `uccsd_excitations`."""
    reference = [put(nqubits, qubit, X) for qubit in _occupied(nqubits, electrons)]
    moves = [excitation(nqubits, *pair, 0.0) for pair in uccsd_excitations(nqubits, electrons)]
    return _with(chain(nqubits, reference + moves), angles)
