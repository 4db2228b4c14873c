"""Keeping XLA from rewriting floats by the algebra of real numbers.

Its simplifier turns `x / 49` into `x * (1 / 49)`, `log(exp(x))` into `x`, `(x + c) - c` into `x`, and so on, on every
platform. Each of its rules matches the ops that make an operand. So where one could match, the operand goes through a
`select` whose condition is true, but comes from behind a barrier. Unlike a barrier on the operand itself, that is fused
into the loop which uses it, and takes no memory.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from tracer.execution import xla_forms as forms
from tracer.execution.xla_forms import Forms
from tracer.ir import call_graph, editing, loops, tensors

_BRANCHING = {"stablehlo.if", "stablehlo.case"}


def keep_as_written(entry: ir.Operation, functions: Iterable[ir.Operation]) -> None:
    """Change `functions`, which are `entry` and all that it calls. XLA must know nothing about its arguments."""
    search = _Search({editing.name_of(op): op for op in functions})
    search.function(editing.name_of(entry), (forms.UNKNOWN,) * len(editing.signature(entry).inputs))
    truths: dict[ir.Block, ir.Value] = {}
    for op, place in search.exposed:
        with op.location:
            if op.block not in truths:
                with ir.InsertionPoint.at_block_begin(op.block):
                    (truths[op.block],) = stablehlo.OptimizationBarrierOp([_filled(True, np.dtype(bool), ())]).results
            with ir.InsertionPoint(op):
                is_divisor = (op.name, place) == ("stablehlo.divide", 1)
                op.operands[place] = _hidden(op.operands[place], truths[op.block], is_divisor)
    for op in search.complex_exponentials:
        _keep_sign_of_zero_angle(op)


def _keep_sign_of_zero_angle(exponential: ir.Operation) -> None:
    """XLA takes `exp(x - 0j)` to be `exp(x) + 0j`, which is on the other side of a branch cut once it is negated."""
    with exponential.location, ir.InsertionPoint(exponential):
        result, angle = exponential.clone().result, stablehlo.imag(exponential.operands[0])
        zero = _filled(0, tensors.dtype_of(angle.type), tensors.shape_of(angle.type))
        is_zero = stablehlo.compare(angle, zero, stablehlo.ComparisonDirectionAttr.get("EQ"))
        result = stablehlo.complex(stablehlo.real(result), stablehlo.select(is_zero, angle, stablehlo.imag(result)))
    editing.replace(exponential, [result])


def _filled(number: float, dtype: tensors.DType, shape: tensors.Shape) -> ir.Value:
    element = stablehlo.constant(tensors.write_constant(np.array(number, dtype), ()))
    return _spread(element, shape)


def _spread(scalar: ir.Value, shape: tensors.Shape) -> ir.Value:
    return stablehlo.broadcast_in_dim(ir.RankedTensorType.get(shape, scalar.type.element_type), scalar, [])


def _hidden(value: ir.Value, truth: ir.Value, is_divisor: bool) -> ir.Value:
    shape = tensors.shape_of(value.type)
    if isinstance(value.type.element_type, ir.ComplexType):  # or the code generator would still drop `+ 0` and `* 1`
        parts = stablehlo.real(value), stablehlo.imag(value)
        return stablehlo.complex(*(_hidden(part, truth, is_divisor) for part in parts))
    if is_divisor:
        # A selection among broadcasts would become a broadcast, by whose reciprocal XLA multiplies. So the condition
        # also depends on the index along each axis. The code generator, which comes later, folds it all away.
        truth, index = _spread(truth, shape), np.dtype(np.int64)
        for axis in (axis for axis, size in enumerate(shape) if size > 1):
            places = stablehlo.iota(tensors.tensor_type(shape, index), axis)
            equal = stablehlo.ComparisonDirectionAttr.get("EQ")
            truth = stablehlo.or_(truth, stablehlo.compare(places, _filled(-1, index, shape), equal))
    return stablehlo.select(truth, value, _filled(np.nan, tensors.dtype_of(value.type), shape))


class _Search:
    """It follows the forms of values through a module, and notes in `exposed` each op's operands to hide."""

    def __init__(self, functions: Mapping[str, ir.Operation]) -> None:
        self._functions = functions
        self._results: dict[tuple[str, tuple[Forms, ...]], list[Forms]] = {}
        self._forms: dict[ir.Value, Forms] = {}
        self.exposed: dict[tuple[ir.Operation, int], None] = {}
        self.complex_exponentials: dict[ir.Operation, None] = {}

    def function(self, name: str, arguments: tuple[Forms, ...]) -> list[Forms]:
        """XLA inlines calls, so a function is searched again for arguments of other forms."""
        if (name, arguments) not in self._results:
            self._results[name, arguments] = self._block(editing.body_of(self._functions[name]), arguments)
        return self._results[name, arguments]

    def _block(self, block: ir.Block, arguments: Sequence[Forms]) -> list[Forms]:
        known = self._forms
        known.update(zip(block.arguments, arguments))
        *body, end = (op.operation for op in block.operations)
        for op in body:
            known.update(zip(op.results, self._op(op, [known[operand] for operand in op.operands])))
        return [known[operand] for operand in end.operands]

    def _op(self, op: ir.Operation, operands: list[Forms]) -> list[Forms]:
        name = op.name
        if name in ("func.call", "stablehlo.composite"):
            return self.function(call_graph.named_by(op)[0], tuple(operands))
        if name == "stablehlo.while":
            return self._loop(op, operands)
        if name in _BRANCHING:
            branches = [self._block(region.blocks[0], ()) for region in op.regions]
            return [forms.any_of(results) for results in zip(*branches)]
        if name == "sdy.manual_computation":
            return self._block(editing.body_of(op), operands)
        if name == "stablehlo.exponential" and isinstance(op.result.type.element_type, ir.ComplexType):
            self.complex_exponentials[op] = None
        for place in range(min(len(operands), 2)):
            if forms.is_exposed(name, operands, place) and all(_is_inexact(v.type) for v in (op.result, *op.operands)):
                self.exposed[op, place] = None
                operands[place] = forms.once_hidden(operands[place])
        return [forms.of_result(op, name, operands)] * len(op.results)

    def _loop(self, loop: ir.Operation, start: list[Forms]) -> list[Forms]:
        """XLA sees through what a loop leaves unchanged, and through all of a loop with one turn or none."""
        body, turns = editing.body_of(loop, 1), loops.count_of_turns(loop)
        may_vanish = turns is None or turns < 2
        changes = [old != new for old, new in zip(body.arguments, editing.terminator(body).operands)]
        state = [forms.UNKNOWN if is_changed and not may_vanish else form for form, is_changed in zip(start, changes)]
        self._block(editing.body_of(loop, 0), state)
        end = self._block(body, state)
        return [forms.any_of(pair) for pair in zip(state, end)] if may_vanish else state


def _is_inexact(tensor: ir.Type) -> bool:
    return tensors.has_dtype(tensor) and tensors.dtype_of(tensor).kind in "fc"
