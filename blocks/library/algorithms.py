"""The Fourier transform, phase estimation, and tests of overlaps. Ancillas are the low qubits."""

import math

import tracer
from blocks.circuits.block import Block, checked
from blocks.circuits.composites import Subroutine, chain, chain_of, control, put, qubit_count, repeat
from blocks.circuits.exponentials import TimeEvolution
from blocks.circuits.gates import ConstantGate
from blocks.circuits.leaves import placed_leaves
from blocks.circuits.named import SWAP, H, shift
from blocks.circuits.parametrised import Parametrised
from blocks.circuits.values import Array


def qft(nqubits: int, swaps: bool = True) -> Block:
    """|j⟩ → Σ exp(2πi jk / N) |k⟩ / √N. Without the `swaps`, the result's qubits are in reverse order."""
    n, gates = qubit_count(nqubits), []
    for target in reversed(range(n)):
        gates.append(put(n, target, H))
        gates += [control(n, q, target, shift(math.pi / 2 ** (target - q))) for q in reversed(range(target))]
    gates += [put(n, (qubit, n - 1 - qubit), SWAP) for qubit in range(n // 2 if swaps else 0)]
    return Subroutine("QFT", chain(gates))


def _squared(block: Block) -> Block:
    """As one gate, where it is one."""
    if isinstance(block, TimeEvolution):
        return block.replaced(angles=(2 * block.angles[0],))
    match placed_leaves(block):
        case [leaf] if isinstance(gate := leaf.block, ConstantGate):
            return chain_of(
                block.nqubits, [leaf._replace(block=ConstantGate(f"{gate.name}²", gate.elements @ gate.elements))]
            )
        case [leaf] if isinstance(gate := leaf.block, Parametrised) and gate.kind.is_additive:
            return chain_of(block.nqubits, [leaf._replace(block=gate.kind(2 * gate.angles[0]))])
    return block @ block


def phase_estimation(unitary: Block, bits: int) -> Block:
    """For an eigenstate of eigenvalue exp(2πiφ) on the high qubits, the `bits` low ones come to hold φ 2^bits."""
    n = qubit_count(bits) + checked(unitary).nqubits
    gates, power = [repeat(n, H, range(bits))], unitary
    for bit in range(bits):
        gates.append(control(n, bit, range(bits, n), power))
        power = _squared(power)
    return chain(*gates, put(n, range(bits), qft(bits).adjoint()))


def hadamard_test(unitary: Block, angle: Array = 0.0) -> Block:
    """⟨Z⟩ on qubit 0 is then Re(exp(iθ) ⟨U⟩), for the state of the others. θ = −π/2 gives Im ⟨U⟩."""
    n = 1 + checked(unitary).nqubits
    turn = [put(n, 0, shift(angle))] if tracer.is_traced(angle) or angle else []
    return chain(put(n, 0, H), *turn, control(n, 0, range(1, n), unitary), put(n, 0, H))


def swap_test(nqubits: int) -> Block:
    """⟨Z⟩ on qubit 0 is then Tr(ρσ), for the states of the next `nqubits` qubits and of the `nqubits` after them."""
    n = qubit_count(nqubits)
    return hadamard_test(chain(put(2 * n, (qubit, n + qubit), SWAP) for qubit in range(n)))
