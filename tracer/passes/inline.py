"""Deciding which calls stay calls, and replacing the others by their callees' bodies."""

import graphlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

from jax.extend.mlir import ir

from tracer.ir import call_graph, editing
from tracer.passes.base import ModulePass, note, register_pass

Policy = Literal["always", "never", "auto"]

# Past this many elements, fusing a callee with its caller saves more at each run than the call saves in compiling.
_LARGEST_UNFUSED_TENSOR = 256


@register_pass
@dataclass(frozen=True)
class Inline(ModulePass):
    """Under "auto", a function is inlined if it has one call or at most `threshold` ops. Others are, those that add
    the fewest ops first, while all that they add stays within `budget`. A function's own hint comes before the policy.
    """

    name: ClassVar[str] = "inline"
    policy: Policy = "auto"
    threshold: int = 3
    budget: int = 128

    def run(self, module: ir.Module) -> bool:
        functions = editing.functions(module)
        if len(functions) == 1:
            return False
        callers, budget, by_products = call_graph.callers(module), self.budget, _only_called_by_products(module)
        # By a function's turn, the calls in it have been dealt with, so its copies need no second look.
        for names in _in_rounds(module):
            sizes = {name: len(editing.walk(functions[name])) - 2 for name in names if callers[name]}
            growths = {name: (size - 1) * len(callers[name]) - size for name, size in sizes.items()}
            for name in sorted(sizes, key=growths.__getitem__):
                function, calls = functions[name], callers[name]
                is_inlined, reason = self._decide(function, sizes[name], growths[name], budget)
                if editing.BY_PRODUCT not in function.attributes:
                    verdict = "inlined" if is_inlined else "kept"
                    note(f"{verdict} @{name} ({sizes[name]} ops, {len(calls)} calls): {reason}")
                    budget -= max(growths[name], 0) if is_inlined and sizes[name] > self.threshold else 0
                is_kept_in_xla = "never" in (self.policy, _hint(function)) or _is_on_small_tensors(function)
                for call in calls:
                    if is_inlined:
                        inline_call(call, function)
                    elif is_kept_in_xla:
                        call_graph.keep_through_xla(call)
                if is_inlined and name in by_products:  # or later passes would spend as long on it as on its copy
                    function.erase()
        return True

    def _decide(self, function: ir.Operation, size: int, growth: int, budget: int) -> tuple[bool, str]:
        if editing.PIPELINE in function.attributes:
            return False, "it has a pipeline of its own"
        if hint := _hint(function):
            return hint == "always", f"its hint is {hint}"
        if self.policy != "auto":
            return self.policy == "always", f"the policy is {self.policy}"
        if size <= self.threshold:
            return True, f"it is within the threshold of {self.threshold} ops"
        if growth <= 0:
            return True, "that adds no op"
        return growth <= budget, f"inlining adds {growth} ops, and {budget} of the budget were left"


def _hint(function: ir.Operation) -> str | None:
    if editing.BY_PRODUCT in function.attributes:
        return "always"
    return str(function.attributes[editing.INLINE_HINT].value) if editing.INLINE_HINT in function.attributes else None


def _only_called_by_products(module: ir.Module) -> set[str]:
    """Those that nothing needs once their calls are gone."""
    private = {name: op for name, op in editing.functions(module).items() if not editing.is_public(op)}
    named = {
        name for op in editing.walk(module.operation) if op.name != "func.call" for name in call_graph.named_by(op)
    }
    return {name for name, op in private.items() if editing.BY_PRODUCT in op.attributes} - named


def _in_rounds(module: ir.Module) -> Iterator[list[str]]:
    """The functions that call nothing, then those that only call these, and so on."""
    order = graphlib.TopologicalSorter(call_graph.callees(module))
    order.prepare()
    while order.is_active():
        names = order.get_ready()
        yield sorted(names)
        order.done(*names)


def inline_call(call: ir.Operation, function: ir.Operation) -> None:
    copy = function.clone(ir.InsertionPoint(function)).operation
    block = editing.body_of(copy)
    for argument, operand in zip(block.arguments, call.operands):
        argument.replace_all_uses_with(operand)
    *body, end = block.operations
    for op in body:
        op.move_before(call)
    editing.replace(call, list(end.operands))
    editing.erase(copy)


def _is_on_small_tensors(function: ir.Operation) -> bool:
    signature = editing.signature(function)
    tensors = [item for item in (*signature.inputs, *signature.results) if isinstance(item, ir.RankedTensorType)]
    return all(math.prod(tensor.shape) <= _LARGEST_UNFUSED_TENSOR for tensor in tensors)
