"""Choosing the cheapest rule for each gate.

Rules are the edges of a hypergraph, from the gates of a body to the gate that it replaces. As in Dijkstra's search,
gates are settled cheapest first, and a rule counts only once its whole body is settled. So no cycle is ever chosen.
"""

import collections
import heapq
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from blocks.circuits import named
from blocks.circuits.block import Block, Placed
from blocks.circuits.gates import ConstantGate
from blocks.circuits.parametrised import Parametrised
from blocks.passes.rules import Rule, placed


class _Edge(NamedTuple):
    gate: Hashable
    rule: Rule
    body: collections.Counter[Hashable]


def node_of(leaf: Placed) -> Hashable:
    """The gate's node in the search: its kind and its count of controls, without its angles and qubits."""
    block = leaf.block
    what: Any = (
        block.kind if isinstance(block, Parametrised) else block if isinstance(block, ConstantGate) else type(block)
    )
    return what, len(leaf.controls)


def normalised(leaves: Iterable[Placed]) -> Iterator[Placed]:
    """The leaves with every control on 1. A control that was on 0 gets an X gate on each side."""
    for leaf in map(named.canonical, leaves):
        flips = [Placed(named.X, (qubit,)) for qubit, value in leaf.controls if not value]
        yield from flips
        yield leaf._replace(controls=tuple((qubit, 1) for qubit, _ in leaf.controls)) if flips else leaf
        yield from flips


def cheapest_rules(
    leaves: Iterable[Placed],
    costs: Mapping[str, float],
    rules_for: Callable[[str], Sequence[Rule]],
    fixed: Iterable[str],
) -> dict[Hashable, Rule | None]:
    """For each gate that can reach the gates in `costs`, its rule, or None if it stays."""
    names: dict[Hashable, str] = {}
    edges: list[_Edge] = []
    pending = list({node_of(leaf): leaf for leaf in leaves}.values())
    for leaf in pending:
        if (node := node_of(leaf)) in names:
            continue
        names[node] = _name_in_sets(leaf)
        example = placed(_with_plain_angles(leaf.block), len(leaf.controls))
        for rule in rules_for(names[node]):
            if (body := rule.applied(example)) is not None:
                body = list(normalised(body))
                edges.append(_Edge(node, rule, collections.Counter(map(node_of, body))))
                pending += body
    return _settle({node: costs[name] for node, name in names.items() if name in costs and name not in fixed}, edges)


def _name_in_sets(leaf: Placed) -> str:
    """A matrix that only has the name of a built-in gate does not count as that gate."""
    block = leaf.block
    is_namesake = isinstance(block, ConstantGate) and block not in named.CONSTANTS and block.name in named.NAMES
    return named.controlled_name("matblock", len(leaf.controls)) if is_namesake else named.name_of(leaf)


def _with_plain_angles(block: Block) -> Block:
    return block.replaced(angles=(0.1,) * len(block.angles)) if isinstance(block, Parametrised) else block


def _settle(kept: Mapping[Hashable, float], edges: Sequence[_Edge]) -> dict[Hashable, Rule | None]:
    """Between equal costs, a gate stays, or else takes the rule that gives the fewest gates."""
    order = itertools.count()
    queue: list[tuple[float, int, int, Hashable, Rule | None]] = [(c, 0, next(order), g, None) for g, c in kept.items()]
    queue += [(0, 1, next(order), edge.gate, edge.rule) for edge in edges if not edge.body]
    heapq.heapify(queue)
    users = collections.defaultdict(list)
    for number, edge in enumerate(edges):
        for part in edge.body:
            users[part].append(number)
    waiting = [len(edge.body) for edge in edges]
    chosen: dict[Hashable, Rule | None] = {}
    totals: dict[Hashable, tuple[float, int]] = {}
    while queue:
        cost, size, _, gate, rule = heapq.heappop(queue)
        if gate in chosen:
            continue
        chosen[gate], totals[gate] = rule, (cost, max(size, 1))
        for number in users[gate]:
            waiting[number] -= 1
            if not waiting[number]:
                edge = edges[number]
                cost, count = (sum(totals[part][i] * times for part, times in edge.body.items()) for i in (0, 1))
                heapq.heappush(queue, (cost, int(count), next(order), edge.gate, edge.rule))
    return chosen
