"""Finding repeated subgraphs, as byte-pair encoding finds repeated words.

Each op starts as a cluster. The commonest pair of a cluster and its only user is joined everywhere into a cluster of
a new kind, until no pair repeats. Only data flow counts, so interleaving does not matter, and constants are inputs.
"""

from __future__ import annotations

import collections
import heapq
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from jax.extend.mlir import ir

_MOST_INPUTS = 64


@dataclass(slots=True, eq=False)
class Cluster:
    """One op, or a `parts` pair of a producer and the cluster that alone uses it. Equal kinds compute alike."""

    kind: int
    root: ir.Operation
    # For each input, the cluster and which of its results, or None if it comes from anything else.
    inputs: list[tuple[Cluster, int] | None]
    parts: tuple[Cluster, ...] = ()
    users: set[Cluster | None] = field(default_factory=set)  # None stands for any other user
    pair: Hashable = None


def find_clusters(blocks: Iterable[Iterable[tuple[ir.Operation, Hashable]]]) -> list[Cluster]:
    """The outermost clusters. Each op comes with a description, equal for ops that do the same, or None to skip it."""
    finder = _Finder()
    for block in blocks:
        finder.add_block(block)
    return finder.join_all()


class _Finder:
    def __init__(self) -> None:
        self._kinds: dict[Hashable, int] = {}
        self._clusters: dict[Cluster, None] = {}
        self._producers: dict[Hashable, dict[Cluster, None]] = collections.defaultdict(dict)  # by their pair
        self._grown: dict[Hashable, None] = {}

    def _kind(self, description: Hashable) -> int:
        return self._kinds.setdefault(description, len(self._kinds))

    def add_block(self, ops: Iterable[tuple[ir.Operation, Hashable]]) -> None:
        results: dict[ir.Value, tuple[Cluster, int]] = {}
        uses: collections.Counter[ir.Value] = collections.Counter()
        for op, description in ops:
            if description is not None:
                operands = list(op.operands)
                cluster = Cluster(self._kind(description), op, [results.get(operand) for operand in operands])
                uses.update(operands)
                for producer in _producers_of(cluster):
                    producer.users.add(cluster)
                results.update({result: (cluster, number) for number, result in enumerate(op.results)})
                self._clusters[cluster] = None
        for result, (cluster, _) in results.items():
            if sum(1 for _ in result.uses) > uses[result]:
                cluster.users.add(None)

    def _update_pair(self, producer: Cluster) -> None:
        self._producers[producer.pair].pop(producer, None)
        producer.pair = None
        user = next(iter(producer.users)) if len(producer.users) == 1 else None
        if user is not None and len(user.inputs) + len(producer.inputs) <= _MOST_INPUTS:
            wires = tuple((place, item[1]) for place, item in enumerate(user.inputs) if item and item[0] is producer)
            producer.pair = (producer.kind, user.kind, wires)
            self._producers[producer.pair][producer] = None
            self._grown[producer.pair] = None

    def join_all(self) -> list[Cluster]:
        for cluster in self._clusters:
            self._update_pair(cluster)
        queue: list[tuple[int, Hashable]] = []
        while True:
            for pair in self._grown:
                heapq.heappush(queue, (-len(self._producers[pair]), pair))
            self._grown = {}
            if not queue or queue[0][0] > -2:
                return list(self._clusters)
            count, pair = heapq.heappop(queue)
            if len(self._producers[pair]) != -count:
                self._grown[pair] = None
                continue
            for producer in list(self._producers[pair]):
                if producer.pair == pair:
                    self._join(producer)

    def _join(self, producer: Cluster) -> None:
        (user,) = producer.users
        assert user is not None
        inputs = [item for item in user.inputs if not item or item[0] is not producer] + producer.inputs
        joined = Cluster(self._kind(producer.pair), user.root, inputs, (producer, user), user.users)
        for part in joined.parts:
            part.users = set()
            self._update_pair(part)
            del self._clusters[part]
        self._clusters[joined] = None
        for later in filter(None, joined.users):
            later.inputs = [(joined, item[1]) if item and item[0] is user else item for item in later.inputs]
        for earlier in _producers_of(joined):
            earlier.users.difference_update(joined.parts)
            earlier.users.add(joined)
            self._update_pair(earlier)
        self._update_pair(joined)


def _producers_of(cluster: Cluster) -> Iterable[Cluster]:
    return dict.fromkeys(item[0] for item in cluster.inputs if item)
