"""Estimates of the time that steps and their matrices take."""

import collections
import math
from collections.abc import Sequence

from blocks.methods.dense import products
from blocks.methods.dense.products import Product
from blocks.methods.dense.schedule import Step
from blocks.methods.target import Costs, active_target


def is_small_product(nqubits: int, width: int) -> bool:
    """Whether a step is better a multiply and a sum than a matrix product. XLA then compiles the whole loop as one."""
    return nqubits + width <= active_target().largest_small_product


def estimate(steps: Sequence[Step], whole: Sequence[Product], nqubits: int, costs: Costs) -> float:
    """Nanoseconds for the steps, whose products are yet to be shortened."""
    steps_in_phases = active_target().steps_in_phases
    extra = sum(steps_in_phases - 1 if step.phases else -bool(step.fresh) for step in steps)
    return best_limits(whole, nqubits, costs)[1] + extra * costs.of_step(nqubits, len(steps[0].qubits))


def best_limits(pieces: Sequence[Product], nqubits: int, costs: Costs) -> tuple[dict[int, int], float]:
    """The most slices for a product of each width, and the time that the steps then take."""
    limits: dict[int, int] = {}
    total, levels = 0.0, products.by_width(pieces)
    width = max(levels, default=0)
    for level in list(levels):
        lengths = [len(product.slices) for product in levels[level]]
        piece_cost = costs.of_step(nqubits, width) if level == width else costs.slice.at(min(2 * level, width))
        limits[level], cost = _best_limit(lengths, costs.slice.at(level), piece_cost, costs.factor)
        total += cost + (piece_cost * len(lengths) if level == width else 0)
        if limits[level] < max(lengths) and level < width:
            pieces = [piece for product in pieces for piece in products.shortened(product, {level: limits[level]})]
            levels = products.by_width(pieces)
    return limits, total


def _best_limit(lengths: list[int], slice_cost: float, piece_cost: float, factor_cost: float) -> tuple[int, float]:
    """The limit on slices at which padding and splitting cost the least together, and that cost."""
    counts = collections.Counter(max(length, 1) for length in lengths)

    def cost(limit: int) -> float:
        pieces = sum(math.ceil(length / limit) * count for length, count in counts.items())
        return (pieces * slice_cost + factor_cost) * limit + (pieces - len(lengths)) * piece_cost

    best = min(range(1, min(max(counts), active_target().longest_product) + 1), key=cost)
    return best, cost(best)
