"""Choosing how to fill the steps, by trying several ways and estimating their time."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from blocks.methods.dense import exchanges, products, schedule
from blocks.methods.dense.costs import best_limits, estimate
from blocks.methods.dense.nodes import Node, has_cnot_form, through_cnots
from blocks.methods.dense.products import Product
from blocks.methods.dense.schedule import Run, Step, Strategy
from blocks.methods.target import Costs, active_target


class Plan(NamedTuple):
    steps: list[Step]  # any opening ones come first, and the last has no matrix
    products: list[Product]
    far: int  # how many qubits the state is split by
    is_real: bool


def plan(
    nodes: Sequence[Node], nqubits: int, widths: Sequence[int] = (), devices: int = 1, from_basis_state: bool = False
) -> Plan:
    """`widths` are those that a step may have: by default, all that the target has costs for."""
    target = active_target()
    far, is_real = exchanges.far_count(nqubits, devices), from_basis_state and all(node.gate.is_real for node in nodes)
    opens = from_basis_state and nqubits >= target.fewest_for_opening and not far
    allows_phases = nqubits >= target.fewest_for_phases and not (far or is_real)
    costs = target.costs.for_real() if is_real else target.costs
    local, narrowest = nqubits - far, max(len(node.qubits) for node in nodes)
    widths = sorted({min(max(option, narrowest), local - far) for option in widths or costs.amplitude.widths})
    runs, sampled = schedule.runs_of(nodes), target.sampled_runs
    sample = runs[max(len(runs) - sampled, 0) // 2 :][:sampled]

    @functools.cache
    def trial(strategy: Strategy) -> tuple[list[Step], list[Product]]:
        return _scheduled(sample, nqubits, far, strategy, opens and len(runs) <= sampled)

    first = likely_width(costs, local, widths)
    best = _search(lambda strategy: estimate(*trial(strategy), local, costs), sample, first, widths, allows_phases)
    steps, whole = trial(best) if len(runs) <= sampled else _scheduled(runs, nqubits, far, best, opens)
    limits = best_limits(whole if len(runs) <= 4 * sampled else trial(best)[1], local, costs)[0]
    pieces = [piece for step, product in zip(steps, whole) for piece in _pieces(step, product, limits)]
    pieces.sort(key=lambda piece: not piece[0].fresh)
    return Plan([*(step for step, _ in pieces), steps[-1]], [product for _, product in pieces], far, is_real)


def likely_width(costs: Costs, nqubits: int, widths: Sequence[int]) -> int:
    """The width that is best if the gates in a step grow a little faster than it does."""
    return min(widths, key=lambda width: costs.of_width(nqubits, width) / width**1.3)


def _scheduled(
    runs: Sequence[Run], nqubits: int, far: int, strategy: Strategy, opens: bool
) -> tuple[list[Step], list[Product]]:
    if strategy.through_cnots:
        runs = schedule.runs_of(through_cnots([node for run in runs for node in run.nodes]))
    steps, runs = schedule.opening(runs, nqubits, strategy) if opens else ([], runs)
    steps += exchanges.steps_of(runs, nqubits, far, strategy)
    return steps, [products.factorise(step.qubits, step.nodes) for step in steps[:-1]]


def _search(
    cost: Callable[[Strategy], float], runs: Sequence[Run], width: int, widths: Sequence[int], allows_phases: bool
) -> Strategy:
    """One choice at a time, since each trial schedules the gates."""
    cost = functools.cache(cost)
    joint = [run for run in runs if len(run.bases) > 1 and not run.is_cnot]
    forms = [Strategy(width, False), *([Strategy(width, True)] if any(run.is_cnot for run in runs) else [])]
    if any(has_cnot_form(run.nodes[0]) for run in joint):
        forms.append(Strategy(width, True, through_cnots=True))
    if allows_phases and 2 * sum(run.is_phase for run in joint) > len(runs):
        forms.append(Strategy(width, False, joint_worth=0.01, with_phases=True))
    best = min(forms, key=cost)
    for direction in (1, -1):
        while (other := best._replace(width=best.width + direction)).width in widths and cost(other) < cost(best):
            best = other
    if joint and not (best.with_phases or best.through_cnots):
        best = min((best._replace(joint_worth=worth) for worth in (2, 1, 16)), key=cost)
    return best


def _pieces(step: Step, product: Product, limits: dict[int, int]) -> Iterator[tuple[Step, Product]]:
    first, *others = products.shortened(product, limits)
    fresh = tuple(qubit for qubit in first.qubits if qubit in step.fresh)
    yield step._replace(qubits=first.qubits, nodes=[], fresh=fresh), first
    for piece in others:
        yield Step([], piece.qubits, [], step.conditions), piece
