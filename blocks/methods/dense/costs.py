"""Estimates of the time that steps and their matrices take."""

import collections
import math
from collections.abc import Sequence
from typing import NamedTuple

from blocks.methods.dense import products
from blocks.methods.dense.products import Product
from blocks.methods.dense.schedule import Step

_STEPS_IN_PHASES = 3.5
_LONGEST_PRODUCT = 64


class Turn(NamedTuple):
    """The time of one turn of a sector's loop."""

    fixed: float
    amplitude: float

    def of(self, count: int) -> float:
        return self.fixed + self.amplitude * count


class Costs(NamedTuple):
    """Nanoseconds, for an energy and its gradient in complex128."""

    step: float
    amplitude: dict[int, float]  # in a step, by the width
    slice: dict[int, float]  # of a product, by its width
    factor: float  # for each slice of a batch's longest product
    whole_turn: Turn  # on all of a sector
    listed_turn: Turn  # on a list of its amplitudes

    def of_step(self, nqubits: int, width: int) -> float:
        return self.step + _at(self.amplitude, width) * 2.0**nqubits

    def of_width(self, nqubits: int, width: int) -> float:
        """Of a step with a typical matrix."""
        return self.of_step(nqubits, width) + 3 * _at(self.slice, width)

    def for_real(self) -> "Costs":
        """A real matrix on one more qubit is as large as a complex one in real form, and the state is half the size."""
        amplitude = {width: 0.7 * _at(self.amplitude, width - 1) for width in self.amplitude}
        return self._replace(amplitude=amplitude, slice={width: cost / 3 for width, cost in self.slice.items()})


_CPU = Costs(
    step=1500,
    amplitude={2: 3.4, 3: 3.1, 4: 4.4, 5: 7.2},
    slice={1: 50, 2: 300, 3: 900, 4: 5500, 5: 20000},
    factor=2000,
    whole_turn=Turn(300, 3.5),
    listed_turn=Turn(825, 8.75),
)
# These are calculated from the bandwidth, arithmetic rate and launch time of a data-centre GPU, and not measured.
_GPU = Costs(
    step=40000,
    amplitude={2: 0.09, 3: 0.09, 4: 0.09, 5: 0.1, 6: 0.15},
    slice={1: 1, 2: 1, 3: 5, 4: 20, 5: 100, 6: 500},
    factor=30000,
    whole_turn=Turn(25000, 0.05),
    listed_turn=Turn(35000, 0.1),
)


def costs_on(platform: str) -> Costs:
    """Any accelerator is taken to be like a GPU."""
    return _CPU if platform == "cpu" else _GPU


def is_small_product(nqubits: int, width: int) -> bool:
    """Whether a step is better a multiply and a sum than a matrix product. XLA then compiles the whole loop as one."""
    return nqubits + width <= 9


def estimate(steps: Sequence[Step], whole: Sequence[Product], nqubits: int, costs: Costs) -> float:
    """Nanoseconds for the steps, whose products are yet to be shortened."""
    extra = sum(_STEPS_IN_PHASES - 1 if step.phases else -bool(step.fresh) for step in steps)
    return best_limits(whole, nqubits, costs)[1] + extra * costs.of_step(nqubits, len(steps[0].qubits))


def best_limits(pieces: Sequence[Product], nqubits: int, costs: Costs) -> tuple[dict[int, int], float]:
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

    best = min(range(1, min(max(counts), _LONGEST_PRODUCT) + 1), key=cost)
    return best, cost(best)
