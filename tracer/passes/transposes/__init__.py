"""Cancelling transposes and reshapes."""

from dataclasses import dataclass
from typing import ClassVar

from jax.extend.mlir import ir

from tracer.ir import editing
from tracer.passes.base import ModulePass, register_pass
from tracer.passes.cse import CSE
from tracer.passes.transposes import boundaries, index_folding, patterns
from tracer.passes.transposes.building import CONSTANT, RESHAPE, TRANSPOSE, Rule


@register_pass
@dataclass(frozen=True)
class CancelTransposes(ModulePass):
    """Composes and drops transposes and reshapes, and folds constant index arithmetic.

    Transposes move down through elementwise ops, and out of calls and loops, to meet each other or an op that can
    take them in. No step adds one, and each removes an op or moves a transpose on, so it ends.
    """

    name: ClassVar[str] = "cancel-transposes"

    def run(self, module: ir.Module) -> bool:
        names = {op.name for op in editing.walk(module.operation)}
        rules: dict[str, list[Rule]] = {}
        for table, is_wanted in (
            (index_folding.RULES, not names.isdisjoint(index_folding.CONSUMERS)),
            (patterns.RULES, TRANSPOSE in names),
            ({RESHAPE: patterns.simplify_reshape}, RESHAPE in names or TRANSPOSE in names),
        ):
            for name, rule in table.items() if is_wanted else ():
                rules.setdefault(name, []).append(rule)
        if TRANSPOSE not in names:
            is_changed = False
            while rules and _sweep(module, rules):
                is_changed = True
            return is_changed
        while True:
            CSE().run(module)  # or copies of a transpose would each go their own way, and dead ones be in the way
            if not (_sweep(module, rules) or boundaries.cancel(module)):
                return True


def _sweep(module: ir.Module, rules: dict[str, list[Rule]]) -> int:
    # A rewrite only erases its op and ops above it, so those still to come are safe.
    return sum(_rewrite(op, rules[op.name]) for op in editing.walk(module.operation) if op.name in rules)


def _rewrite(op: ir.Operation, rules: list[Rule]) -> bool:
    for rule in rules:
        if (result := rule(op)) is not None:
            sources = {source for source in map(editing.definition, op.operands) if source is not None}
            editing.replace(op, [result])
            for source in sources:
                if source.name in (TRANSPOSE, RESHAPE, CONSTANT) and not editing.is_used(source):
                    editing.erase(source)
            return True
    return False
