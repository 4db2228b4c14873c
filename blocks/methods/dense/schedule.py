"""Packing gates into steps: a network of CNOTs, which only moves amplitudes, then one matrix on a few qubits."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blocks.circuits.block import Controls, Qubits, mask_of
from blocks.methods.dense.nodes import Node
from blocks.methods.target import active_target


@dataclass(slots=True, eq=False)
class Run:
    """Gates that follow each other on the same qubits, and are scheduled together."""

    nodes: list[Node]
    mask: int
    bases: dict[int, str]
    is_cnot: bool = False
    is_alone: bool = False

    @property
    def is_phase(self) -> bool:
        is_diagonal = len(self.bases) <= 2 and all(basis == "Z" for basis in self.bases.values())
        return is_diagonal and not self.is_alone and all(node.gate.is_unitary for node in self.nodes)


class Step(NamedTuple):
    cnots: list[Qubits]
    qubits: Qubits
    nodes: list[Node]
    conditions: Controls = ()
    outgoing: Qubits = ()  # the qubits that a split state is split by after it, if they change
    phases: Sequence[Node] = ()  # diagonal gates on any qubits, in place of a matrix
    fresh: Qubits = ()  # of an opening step, the qubits that no earlier step is on. It leaves the others idle


class Strategy(NamedTuple):
    """How to fill the steps. Which does best depends on the circuit."""

    width: int
    with_cnots: bool  # whether a CNOT may go into a matrix, to reach the gates behind it
    joint_worth: float = 2  # of a run on several qubits, where one on a single qubit is worth 1
    with_phases: bool = False  # whether diagonal gates may have steps of their own
    through_cnots: bool = False  # whether the gates that have a form with CNOTs take it


def runs_of(nodes: Sequence[Node]) -> list[Run]:
    runs: list[Run] = []
    latest: dict[int, Run] = {}
    most_nodes = active_target().most_nodes_in_a_run
    for node in nodes:
        bases = dict(zip(node.qubits, node.bases)) | {qubit: "Z" for qubit, _ in node.conditions}
        run, is_plain = latest.get(node.qubits[0]), not (node.is_cnot or node.conditions)
        if (
            is_plain
            and run is not None
            and run.mask == node.mask
            and not (run.is_cnot or run.is_alone or len(run.nodes) >= most_nodes)
            and all(latest[qubit] is run for qubit in node.qubits)
        ):
            run.nodes.append(node)
            run.bases = {qubit: basis if basis == run.bases[qubit] else "" for qubit, basis in bases.items()}
        else:
            runs.append(Run([node], mask_of(bases), bases, node.is_cnot, bool(node.conditions)))
            latest.update(dict.fromkeys(bases, runs[-1]))
    return runs


def schedule(runs: Sequence[Run], qubits: Sequence[int], strategy: Strategy) -> Iterator[Step]:
    """Greedy steps on `qubits`. The last has CNOTs alone, perhaps none."""
    remaining, everything = iter(runs), mask_of(qubits)
    ahead = active_target().lookahead_per_qubit * len(qubits)
    pending: list[Run] = []
    cnots: list[Qubits] = []
    while True:
        pending += itertools.islice(remaining, ahead - len(pending))
        if not pending:
            yield Step(cnots, (), [])
            return
        free, pending = take(pending, everything, lambda run: run.is_cnot)
        cnots += [run.nodes[0].qubits for run in free]
        if not pending:
            continue
        if strategy.with_phases and (found := _take_phases(pending, everything, strategy.width)):
            yield Step(cnots, tuple(qubits[: strategy.width]), [], phases=_nodes_in(found[0]))
            cnots, pending = [], found[1]
            continue
        if pending[0].is_alone:
            taken, chosen = [pending[0]], pending.pop(0).nodes[0].mask
        else:
            chosen = _best_qubits(pending, strategy, everything)
            taken, pending = _take_for_matrix(pending, chosen, strategy)
        nodes = _nodes_in(taken)
        yield Step(cnots, _padded(chosen, nodes[0].conditions, qubits, strategy.width), nodes, nodes[0].conditions)
        cnots = []


def opening(runs: Sequence[Run], nqubits: int, strategy: Strategy) -> tuple[list[Step], list[Run]]:
    """Steps that share out the qubits between them, and the runs that are left."""
    ahead = active_target().lookahead_per_qubit * nqubits
    steps, pending, fresh = [], list(runs[:ahead]), list(range(nqubits))
    while fresh:
        own = _padded(_best_qubits(pending, strategy, mask_of(fresh)), (), fresh, strategy.width)
        taken, pending = _take_for_matrix(pending, mask_of(own), strategy)
        steps.append(Step([], _padded(mask_of(own), (), range(nqubits), strategy.width), _nodes_in(taken), fresh=own))
        fresh = [qubit for qubit in fresh if qubit not in own]
    return steps, [*pending, *runs[ahead:]]


def _nodes_in(runs: Sequence[Run]) -> list[Node]:
    return [node for run in runs for node in run.nodes]


def _take_for_matrix(runs: list[Run], qubits: int, strategy: Strategy) -> tuple[list[Run], list[Run]]:
    taken, left = take(runs, qubits, lambda run: not run.is_alone and (strategy.with_cnots or not run.is_cnot))
    trailing, taken = take(taken[::-1], qubits, lambda run: run.is_cnot)  # those are free in the next step
    return taken[::-1], trailing[::-1] + left


def _take_phases(runs: list[Run], qubits: int, width: int) -> tuple[list[Run], list[Run]] | None:
    """Only when every other gate waits for them, and they would fill several matrices."""
    if take(runs, qubits, lambda run: not run.is_phase)[0]:
        return None
    taken, left = take(runs, qubits, lambda run: run.is_phase)
    return (taken, left) if sum(len(run.bases) == 2 for run in taken) > width * width else None


def _padded(chosen: int, conditions: Controls, qubits: Sequence[int], width: int) -> Qubits:
    controls = {qubit for qubit, _ in conditions}
    return tuple(sorted(qubits, key=lambda qubit: (not chosen >> qubit & 1, qubit in controls))[:width])


def take(runs: list[Run], qubits: int, is_wanted: Callable[[Run], bool]) -> tuple[list[Run], list[Run]]:
    """The wanted runs within the mask `qubits` that commute to the front, and the rest."""
    taken: list[Run] = []
    left: list[Run] = []
    passable: dict[int, str] = {}  # on each qubit that a left run is on, the basis that gets past it
    closed = 0  # the qubits where none does
    for place, run in enumerate(runs):
        if not qubits & ~closed:
            return taken, left + runs[place:]
        is_open = not run.mask & (closed | ~qubits) and is_wanted(run)
        if is_open and all(passable.get(qubit, basis) == basis for qubit, basis in run.bases.items()):
            taken.append(run)
            continue
        left.append(run)
        if run.mask & qubits & ~closed:
            for qubit, basis in run.bases.items():
                if not basis or passable.setdefault(qubit, basis) != basis:
                    closed |= 1 << qubit
    return taken, left


def _best_qubits(pending: list[Run], strategy: Strategy, allowed: int) -> int:
    """The set of qubits, as a mask, on which the most can be done now. Found by a beam search over unions of needs."""
    worth = {need: value for need, value in _worth_by_need(pending, strategy).items() if not need & ~allowed}
    if not worth:
        return 0
    width, beam_size = strategy.width, active_target().beam
    needs, values = np.array(list(worth)), np.array(list(worth.values()))
    unions, smallest, best = np.sort(needs), 0, (0.0, 0)
    while True:
        sizes, scores = np.bitwise_count(unions), ((needs & ~unions[:, None]) == 0) @ values
        best = max(best, (scores[place := scores.argmax()], int(unions[place])))
        (growing,) = ((sizes < width) & (sizes > smallest)).nonzero()
        if not len(growing):
            return best[1]
        beam = growing[np.argsort(-scores[growing] / sizes[growing], kind="stable")[:beam_size]]
        joined, smallest = (unions[beam, None] | needs).ravel(), sizes[beam].min()
        unions = np.array(sorted(set(joined[np.bitwise_count(joined) <= width].tolist())))


def _worth_by_need(pending: list[Run], strategy: Strategy) -> dict[int, float]:
    """What the runs that could be in this step are worth, by the qubits that they and those before them need."""
    width, with_cnots, joint_worth = strategy[:3]
    worth: dict[int, float] = {}
    everything, closed = -1, 0
    # For each qubit: the basis of its latest commuting runs, what those need, and what the runs before them need.
    state: dict[int, tuple[str, int, int]] = {}
    for place, run in enumerate(pending):
        if not run.mask & ~closed:
            continue
        need, earlier = everything if run.is_alone or (run.is_cnot and not with_cnots) else run.mask, []
        for qubit, basis in run.bases.items():
            latest_basis, latest, before = state.get(qubit, ("", 0, 0))
            earlier.append((before, latest) if basis and basis == latest_basis else (before | latest, 0))
            need |= earlier[-1][0]
        if need < 0 or need.bit_count() > width:
            need = everything
        elif not run.is_cnot:
            # Among equals, the oldest goes first, or stragglers would hold up later steps.
            worth[need] = worth.get(need, 0) + (joint_worth if len(run.bases) > 1 else 1) * (1.1 - place / len(pending))
        for (qubit, basis), (before, latest) in zip(run.bases.items(), earlier):
            state[qubit] = basis, latest | need, before
            if before < 0:
                closed |= 1 << qubit
    return worth
