"""Running a function of the module as `jax.lax` calls, so that JAX can transform it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
from jax import lax
from jax.extend.mlir import ir

from tracer.derivatives.moduli import Moduli
from tracer.derivatives.rules import RULES
from tracer.derivatives.selections import Selections
from tracer.errors import TraceError
from tracer.ir import call_graph, editing, loops
from tracer.ir.elementwise import SELECTION
from tracer.tracing import foreign
from tracer.tracing.frames import Program


class Replayer:
    """Without `custom_rules`, a `custom_vjp` is its plain function, as forward mode needs.

    With `is_reverse_only`, the replay meets one reverse derivative and no other transformation.
    """

    def __init__(
        self, program: Program, custom_rules: bool = True, is_reversed: bool = False, is_reverse_only: bool = False
    ) -> None:
        self.program = program
        self._custom_rules, self._is_reversed, self._is_reverse_only = custom_rules, is_reversed, is_reverse_only
        self._functions: dict[str, Callable[..., Any]] = {}

    @functools.cached_property
    def plain(self) -> "Replayer":
        return Replayer(self.program, custom_rules=False) if self._custom_rules or self._is_reversed else self

    def reversed(self) -> "Replayer":
        return self if self._custom_rules else Replayer(self.program, custom_rules=False, is_reversed=True)

    def nested(self) -> "Replayer":
        """For a transformation inside the one at hand."""
        return Replayer(self.program) if self._is_reverse_only else self

    def part_of_rule(self, name: str) -> Callable[..., Any]:
        """A function of a `custom_vjp`. If nothing will transform it, JAX need not spend time on its ops."""
        if self._is_reverse_only:
            return functools.partial(foreign.call_unchanged, self.program.symbols[name].operation)
        return self.plain.function(name)

    def uses_rule_of(self, name: str) -> bool:
        """Reverse mode inside forward mode takes the plain function too, unless that has no reverse derivative."""
        return self._custom_rules or (self._is_reversed and any(map(_is_uncounted_loop, self._ops_run_by(name))))

    def _ops_run_by(self, name: str) -> Iterator[ir.Operation]:
        names = [name]
        for reached in names:
            for op in editing.walk(self.program.symbols[reached].operation):
                names += (callee for callee in call_graph.named_by(op) if callee not in names)
                yield op

    def _ops_called_by(self, call: ir.Operation) -> Iterator[ir.Operation]:
        return self._ops_run_by(call_graph.callee(call))

    def function(self, name: str) -> Callable[..., Any]:
        """The function from flat arrays to a list of them. An outlined one stays a call in what JAX lowers."""
        if name not in self._functions:
            op, rule = self.program.symbols[name].operation, self.program.replay_rules.get(name)
            run = rule(self) if rule else self.ops_of(name)

            def named(*arrays: Any) -> list[Any]:
                return list(run(*arrays))

            named.__name__ = foreign.name_for_jax(name)
            self._functions[name] = named if editing.BY_PRODUCT in op.attributes else jax.jit(named)
        return self._functions[name]

    def ops_of(self, name: str) -> Callable[..., Any]:
        op = self.program.symbols[name].operation
        if not any(map(editing.has_effects, self._ops_run_by(name))):
            editing.remove_dead_ops(op)  # JAX spends a millisecond on each
        return lambda *arrays: self._block(editing.body_of(op), arrays, {})

    def _block(self, block: ir.Block, arguments: Sequence[Any], outside: dict[ir.Value, Any]) -> list[Any]:
        values = {**outside, **dict(zip(block.arguments, arguments))}
        *body, end = (op.operation for op in block.operations)
        moduli = Moduli()

        def replay(op: ir.Operation, operands: list[Any]) -> Sequence[Any]:
            results = self._op(op, operands, values)
            if self._is_reverse_only or len(results) != 1:  # a first derivative of |z|² is right as it is
                return results
            return [moduli.smoothed(op, operands, results[0])]

        selections = Selections(values, replay, moduli, self._ops_called_by)
        for op in body:
            operands = selections.shield(op) if SELECTION in op.attributes else [values[item] for item in op.operands]
            values.update(zip(op.results, replay(op, operands)))
        return [values[operand] for operand in end.operands]

    def _op(self, op: ir.Operation, operands: list[Any], values: dict[ir.Value, Any]) -> Sequence[Any]:
        def region(number: int) -> Callable[..., list[Any]]:
            return lambda *arguments: self._block(editing.body_of(op, number), arguments, values)

        match op.name:
            case "func.call":
                return list(self.function(call_graph.callee(op))(*operands))
            case "stablehlo.if":
                return list(lax.cond(operands[0], region(0), region(1)))
            case "stablehlo.case":
                index = jax.numpy.where(operands[0] < 0, len(op.regions), operands[0])
                return list(lax.switch(index, [region(number) for number in range(len(op.regions))]))
            case "stablehlo.while":
                turns = loops.count_of_turns(op)
                if turns is None:
                    return lax.while_loop(lambda state: region(0)(*state)[0], lambda state: region(1)(*state), operands)
                return lax.scan(lambda state, _: (region(1)(*state), None), operands, length=turns)[0]
        if op.name not in RULES:
            raise TraceError(f"{op.name} cannot be differentiated or batched. Call its source with tracer.jax_call")
        results = RULES[op.name](op, *operands)
        return results if isinstance(results, list | tuple) else [results]


def _is_uncounted_loop(op: ir.Operation) -> bool:
    return op.name == "stablehlo.while" and loops.count_of_turns(op) is None
