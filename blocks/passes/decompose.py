"""The pass that takes a circuit to a set of gates."""

import dataclasses
import difflib
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

import tracer
from blocks.circuits import named
from blocks.circuits.block import Placed
from blocks.circuits.gates import Gate
from blocks.circuits.parametrised import Kind
from blocks.passes import general_rules, search, standard_rules  # noqa: F401 (they register their rules)
from blocks.passes.circuit import Circuit, CircuitPass
from blocks.passes.merge_rotations import AngleSum
from blocks.passes.rules import RULES, Rule

_DEFAULT_GATES = ("Rz", "Ry", "CNOT")
_SPELLINGS = {"CX": "CNOT", "C(X)": "CNOT", "C(Z)": "CZ", "C2(X)": "Toffoli", "√X": "SX", "√X†": "SX†"}


def _gate_name(gate: Any) -> str:
    if isinstance(gate, str):
        name = re.sub(r"dag(?=\)?$)", "†", gate)
        return _SPELLINGS.get(name, name)
    if isinstance(gate, Gate | Kind):
        return gate.name
    raise TypeError(f"a gate set holds gates such as H or Rz, or names such as 'C(H)', not {gate!r}")


_FAMILY = re.compile(r"R[xyz]+|C\d*\(.+\)|matblock|rot|reflect|time_evolve|.+†")


def _described(leaf: Placed) -> str:
    is_doubtful = isinstance(leaf.block, Gate) and not leaf.block.is_unitary
    return named.name_of(leaf) + " (not known to be unitary to 1e-11)" * is_doubtful


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


@tracer.register_pass
@dataclasses.dataclass(frozen=True)
class Decompose(CircuitPass):
    """Replaces each gate by the cheapest circuit that the rules make of `gates`, plus one global `phase`.

    `gates` may map each to its cost, which is otherwise 1. `rules` join the registered ones, here and in later passes.
    `fixed` maps a gate to the rule that it must take, and `target_rules` are the only others that may be used.
    """

    name: ClassVar[str] = "decompose"
    gates: Any = _DEFAULT_GATES
    rules: Any = None
    fixed: Any = None
    target_rules: Any = None

    def __post_init__(self) -> None:
        costs = self.gates if isinstance(self.gates, Mapping) else dict.fromkeys(_as_list(self.gates), 1)
        for gate, cost in costs.items():
            if not isinstance(cost, numbers.Real) or not 0 <= float(cost) < np.inf:
                raise ValueError(f"the cost of {_gate_name(gate)} must be a number from 0 up, not {cost!r}")
        if not isinstance(self.fixed, Mapping | None):
            raise TypeError(f"`fixed` maps gates to their rules, and cannot be {self.fixed!r}")
        vars(self).update(
            gates={_gate_name(gate): cost for gate, cost in costs.items()},
            fixed={_gate_name(gate): item for gate, item in self.fixed.items()} if self.fixed else None,
            rules=None if self.rules is None else _as_list(self.rules),
            target_rules=None if self.target_rules is None else _as_list(self.target_rules),
        )

    def __hash__(self) -> int:
        return hash(self.text())

    def run(self, circuit: Circuit) -> Circuit:
        given = [*(self.rules or ()), *(self.fixed or {}).values(), *(self.target_rules or ())]
        known = {**RULES, **circuit.rules, **{item.name: item for item in given if isinstance(item, Rule)}}
        carried = {**circuit.rules, **{str(item): _find(item, known) for item in given}}
        allowed = (
            list(known.values()) if self.target_rules is None else [known[str(item)] for item in self.target_rules]
        )
        fixed = {gate: [known[str(item)]] for gate, item in (self.fixed or {}).items()}
        leaves = list(search.normalised(circuit.operations))
        gates = [leaf for leaf in leaves if _needs_a_rule(leaf)]
        chosen = search.cheapest_rules(gates, {"phase": 0, **self.gates}, lambda name: fixed.get(name, allowed), fixed)
        for gate, (only,) in fixed.items():
            if gate not in named.NAMES and gate != named.name_of(only.example) and not _FAMILY.fullmatch(gate):
                raise ValueError(f"{gate!r} is not a known gate, or the one that its fixed rule {only.name} is for")
        if stuck := sorted({_described(leaf) for leaf in gates if search.node_of(leaf) not in chosen}):
            raise ValueError(self._unreachable(stuck))

        operations, global_phase, pending = [], AngleSum(), leaves[::-1]
        while pending:
            leaf = pending.pop()
            if (item := chosen.get(search.node_of(leaf))) is not None:
                carried[item.name] = item
                body = list(search.normalised(item.applied(leaf) or ()))
                if not all(search.node_of(part) in chosen for part in body):
                    raise ValueError(f"the gates that the rule {item.name} gives must not depend on its angles")
                pending += reversed(body)
            elif search.node_of(leaf) == (named.phase, 0):
                global_phase.add(leaf.block.angles[0])
            else:
                operations.append(leaf)
        if not global_phase.is_zero():
            operations.append(Placed(named.phase(global_phase.total()), (0,)))
        return Circuit(circuit.nqubits, operations, carried)

    def _unreachable(self, stuck: list[str]) -> str:
        limit = (
            "" if self.target_rules is None else f" by the rules {', '.join(map(str, self.target_rules)) or '(none)'}"
        )
        limit += "".join(f", with {gate} fixed to {item}" for gate, item in (self.fixed or {}).items())
        hints = [
            f" Did you mean {match!r} for {gate!r}?"
            for gate in self.gates
            for match in named.NAMES
            if gate not in named.NAMES and gate.lower() == match.lower()
        ]
        return (
            f"decompose cannot take {', '.join(stuck)} to the gate set {{{', '.join(self.gates)}}}{limit}: "
            f"add to the gate set, or define a rule with @blocks.rule.{''.join(hints)}"
        )


def _find(given: Any, known: Mapping[str, Rule]) -> Rule:
    if not isinstance(given, Rule | str):
        raise TypeError(f"expected a rule or its name, not {given!r}: make a function a rule with @blocks.rule(gate)")
    if str(given) not in known:
        nearest = difflib.get_close_matches(str(given), list(known), 1)
        raise ValueError(f"{given!r} is not a known rule" + (f": did you mean {nearest[0]!r}?" if nearest else ""))
    return known[str(given)]


def _needs_a_rule(leaf: Placed) -> bool:
    """Noise and measurements stay, and the pass has already run inside composites."""
    return leaf.block.is_linear and (bool(leaf.controls) or not leaf.block.children())
