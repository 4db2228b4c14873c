"""Deciding which calls stay calls, and replacing the others by their callees' bodies."""

import collections
import math
from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

from jax.extend.mlir import ir

from tracer.ir import editing
from tracer.ir.verify import callees_first
from tracer.passes.base import ModulePass, register_pass

Policy = Literal["always", "never", "auto"]

# Past this many elements, fusing a callee with its caller saves more at each run than the call saves in compiling.
_LARGEST_UNFUSED_TENSOR = 256


@register_pass
@dataclass(frozen=True)
class Inline(ModulePass):
    """Under "auto", a function is inlined if that adds no more than `threshold` ops to the module."""

    name: ClassVar[str] = "inline"
    policy: Policy = "auto"
    threshold: int = 128

    def __post_init__(self) -> None:
        if self.policy not in get_args(Policy):
            raise ValueError(f"the inlining policy is one of {get_args(Policy)}, not {self.policy!r}")
        if not isinstance(self.threshold, int):
            raise ValueError(f"the inlining threshold is a number of ops, not {self.threshold!r}")

    def run(self, module: ir.Module) -> bool:
        functions = editing.functions(module)
        if len(functions) == 1:
            return False
        callers = collections.defaultdict(list)
        for call in editing.calls(module.operation):
            callers[editing.callee(call)].append(call)
        # By a function's turn, the calls in it have been dealt with, so its copies need no second look.
        for name in callees_first(module):
            function, calls = functions[name], callers[name]
            if calls and self._should_inline(function, len(calls)):
                for call in calls:
                    _inline(call, function)
            elif self.policy == "never" or _is_on_small_tensors(function):
                for call in calls:
                    editing.keep_through_xla(call)
        return True

    def _should_inline(self, function: ir.Operation, calls: int) -> bool:
        if editing.ALWAYS_INLINE in function.attributes or self.policy == "always":
            return True
        size = len(editing.walk(function)) - 2
        return self.policy == "auto" and (size - 1) * calls - size <= self.threshold


def _inline(call: ir.Operation, function: ir.Operation) -> None:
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
