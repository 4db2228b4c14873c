"""Choosing the width of the steps, and the lengths of products, by an estimate of the time that they take."""

import collections
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from blocks.engine import exchanges, products, schedule
from blocks.engine.nodes import Node
from blocks.engine.products import Product
from blocks.engine.schedule import Run, Step, Strategy

# Candidates are compared on this many runs from the middle of a longer circuit.
_SAMPLE = 600


class Costs(NamedTuple):
    """Nanoseconds, for an energy and its gradient in complex128."""

    step: float
    amplitude: dict[int, float]  # in a step, by the width
    slice: dict[int, float]  # of a product, by its width
    factor: float  # for each slice of a batch's longest product

    def of_step(self, nqubits: int, width: int) -> float:
        return self.step + _at(self.amplitude, width) * 2.0**nqubits

    def of_width(self, nqubits: int, width: int) -> float:
        """Of a step with a typical matrix."""
        return self.of_step(nqubits, width) + 3 * _at(self.slice, width)


COSTS = {
    "cpu": Costs(1500, {2: 3.4, 3: 3.1, 4: 4.4, 5: 7.2}, {1: 50, 2: 300, 3: 900, 4: 5500, 5: 20000}, 2000),
    # Not measured: from the bandwidth, arithmetic rate and launch time of a data-centre GPU.
    "gpu": Costs(40000, {2: 0.09, 3: 0.09, 4: 0.09, 5: 0.1, 6: 0.15}, {1: 1, 2: 1, 3: 5, 4: 20, 5: 100, 6: 500}, 30000),
}


def is_small_product(nqubits: int, width: int) -> bool:
    """Whether a step is better a multiply and a sum than a matrix product. XLA then compiles the whole loop as one."""
    return nqubits + width <= 9


class Plan(NamedTuple):
    steps: list[Step]  # the last has no matrix
    products: list[Product]
    far: int  # how many qubits the state is split by


def plan(nodes: Sequence[Node], nqubits: int, platform: str, width: int = 0, devices: int = 1) -> Plan:
    costs = COSTS.get(platform, COSTS["gpu"])
    runs, narrowest = schedule.runs_of(nodes), max(len(node.qubits) for node in nodes)
    far = exchanges.far_count(nqubits, devices)
    widths = sorted(
        {min(max(candidate, narrowest), nqubits - 2 * far) for candidate in ([width] if width else costs.amplitude)}
    )
    start = max(len(runs) - _SAMPLE, 0) // 2

    def scheduled(runs: Sequence[Run], strategy: Strategy) -> tuple[list[Step], list[Product]]:
        steps = list(exchanges.steps_of(runs, nqubits, far, strategy))
        return steps, [products.factorise(step.qubits, step.nodes) for step in steps[:-1]]

    @functools.cache
    def trial(strategy: Strategy) -> _Trial:
        steps, whole = scheduled(runs[start : start + _SAMPLE], strategy)
        return _Trial(steps, whole, *_limits(whole, nqubits - far, costs))

    def cheapest(*strategies: Strategy) -> Strategy:
        return min(strategies, key=lambda strategy: trial(strategy).nanoseconds)

    # One choice at a time, from the width that is best if the gates in a step grow a little faster than it does.
    first = min(widths, key=lambda width: costs.of_width(nqubits - far, width) / width**1.3)
    has_cnots = any(run.is_cnot for run in runs)
    best = cheapest(Strategy(first, has_cnots), Strategy(first, False))
    for direction in (1, -1):
        while (other := best._replace(width=best.width + direction)).width in widths:
            if (best := cheapest(best, other)) != other:
                break
    if any(len(run.bases) > 1 and not run.is_cnot for run in runs):
        best = cheapest(*(best._replace(joint_worth=worth) for worth in (2, 1, 16)))
    steps, whole = trial(best)[:2] if len(runs) <= _SAMPLE else scheduled(runs, best)
    limits = trial(best).limits if len(runs) > 4 * _SAMPLE else _limits(whole, nqubits - far, costs)[0]
    final_steps, final_products = [], []
    for step, product in zip(steps, whole):
        for number, piece in enumerate(products.shortened(product, limits)):
            final_steps.append(Step([] if number else step.cnots, piece.qubits, [], step.conditions, step.outgoing))
            final_products.append(piece)
    return Plan([*final_steps, steps[-1]], final_products, far)


class _Trial(NamedTuple):
    steps: list[Step]
    whole: list[Product]
    limits: dict[int, int]
    nanoseconds: float


def _limits(pieces: Sequence[Product], nqubits: int, costs: Costs) -> tuple[dict[int, int], float]:
    """The most slices for a product of each width, and the time that the steps then take."""
    limits: dict[int, int] = {}
    total, levels = 0.0, products.by_width(pieces)
    width = max(levels, default=0)
    for level in list(levels):
        lengths = [len(product.slices) for product in levels[level]]
        piece_cost = costs.of_step(nqubits, width) if level == width else _at(costs.slice, min(2 * level, width))
        limits[level], cost = _best_limit(lengths, _at(costs.slice, level), piece_cost, costs.factor)
        total += cost + (piece_cost * len(lengths) if level == width else 0)
        if limits[level] < max(lengths) and level < width:
            pieces = [piece for product in pieces for piece in products.shortened(product, {level: limits[level]})]
            levels = products.by_width(pieces)
    return limits, total


def _at(table: dict[int, float], width: int) -> float:
    nearest = min(table, key=lambda known: abs(known - width))
    return float(table[nearest] * 2 ** max(width - nearest, 0))


def _best_limit(lengths: list[int], slice_cost: float, piece_cost: float, factor_cost: float) -> tuple[int, float]:
    """The limit on slices at which padding and splitting cost the least together, and that cost."""
    counts = collections.Counter(max(length, 1) for length in lengths)

    def cost(limit: int) -> float:
        pieces = sum(math.ceil(length / limit) * count for length, count in counts.items())
        return (pieces * slice_cost + factor_cost) * limit + (pieces - len(lengths)) * piece_cost

    best = min(range(1, min(max(counts), 64) + 1), key=cost)
    return best, cost(best)
