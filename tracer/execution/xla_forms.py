"""What XLA's simplifier may find a value to be, and which of those forms set off a rule that floats do not obey.

A form too many only costs a `select`, so each rule here errs on that side.
"""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from jax.extend.mlir import ir

from tracer.ir import tensors

# A set of the bits below. They are plain ints because `enum.Flag` would double the time of a search.
Forms: TypeAlias = int

_COUNT = 14
UNKNOWN = 0
(
    _CONSTANT,
    _ZERO,
    _ONE,
    _COMPLEX_ONE,
    _INEXACT_RECIPROCAL,  # a constant other than a power of two
    _BROADCAST,
    _SHIFTED,  # a sum with a constant
    _SCALED,  # a product with a constant
    _PRODUCT,
    _QUOTIENT,
    _EXPONENTIAL,
    _POWER,
    _RECIPROCAL_ROOT,
    _CONVERTED,
) = (1 << bit for bit in range(_COUNT))
# The forms of an array's parts are kept in the next `_COUNT` bits, until a part is taken out.
_OF_WHOLE = (1 << _COUNT) - 1
_ANY_CONSTANT = _CONSTANT | _ZERO | _ONE | _COMPLEX_ONE | _INEXACT_RECIPROCAL
_UNIFORM = _CONSTANT | _BROADCAST


def _ops(names: str) -> set[str]:
    return {f"stablehlo.{name}" for name in names.split()}


_MOVING = _ops("reshape transpose reverse") | {"sdy.sharding_constraint"}
_JOINING = _ops("concatenate pad dynamic_update_slice complex")
_TAKING = _ops("slice dynamic_slice gather real imag")
_SUMS = _ops("add subtract")
# XLA drops these where they change nothing, as in -(-x), or in a sum of one element.
_MAY_VANISH = _ops("negate abs convert maximum minimum clamp power")
_OWN_FORMS = {
    "stablehlo.exponential": _EXPONENTIAL,
    "stablehlo.sqrt": _POWER,
    "stablehlo.rsqrt": _POWER | _RECIPROCAL_ROOT,
    "stablehlo.power": _POWER | _PRODUCT | _QUOTIENT,
    "stablehlo.convert": _CONVERTED,
    "chlo.square": _PRODUCT,
}
# For each op, the forms of its first operand that XLA would merge with it.
_MERGED_WITH = {
    "stablehlo.log": _EXPONENTIAL | _POWER,
    "stablehlo.power": _QUOTIENT | _EXPONENTIAL | _POWER,
    "stablehlo.sqrt": _PRODUCT,
    "stablehlo.convert": _CONVERTED,
}


def any_of(choices: Iterable[Forms]) -> Forms:
    return functools.reduce(operator.or_, choices, UNKNOWN)


def once_hidden(forms: Forms) -> Forms:
    return _BROADCAST if forms & _UNIFORM else UNKNOWN


def is_exposed(name: str, operands: Sequence[Forms], place: int) -> int:
    """Whether the first or second operand must be hidden, for an op on floats to be computed as it is written."""
    if name in _MERGED_WITH:
        return place == 0 and operands[0] & _MERGED_WITH[name]
    if name == "stablehlo.divide":
        return _is_rewritten_divisor(operands[1]) if place else operands[0] & _QUOTIENT
    if name in _SUMS:
        return _is_rewritten_term(operands[place], operands[1 - place])
    return name == "stablehlo.multiply" and _is_rewritten_factor(operands[place], operands[1 - place])


def _is_rewritten_divisor(forms: Forms) -> int:
    """Any but a power of two. XLA can find a count to be constant in more ways than are followed here."""
    return forms & ~(_BROADCAST | _ONE) != _CONSTANT


def _is_rewritten_term(term: Forms, other: Forms) -> int:
    """-0.0 + 0 is not -0.0, (x + c) - c is not x, and x / 2 + y / 2 does not overflow as (x + y) / 2 does."""
    return term & _ZERO or (term & _SHIFTED and other & _CONSTANT) or term & other & _SCALED


def _is_rewritten_factor(factor: Forms, other: Forms) -> int:
    """XLA gathers the constants of a product. A complex product with 1 changes signs of zeros."""
    is_regrouped = factor & _SCALED and other & (_UNIFORM | _SCALED)
    return is_regrouped or factor & _COMPLEX_ONE or factor & other & (_EXPONENTIAL | _RECIPROCAL_ROOT)


def of_result(op: ir.Operation, name: str, operands: Sequence[Forms]) -> Forms:
    if name == "stablehlo.constant":
        return _of_constant(op)
    if name == "stablehlo.iota":
        return _CONSTANT | _INEXACT_RECIPROCAL
    if name in _MOVING:
        return operands[0]
    if name == "stablehlo.broadcast_in_dim":
        return operands[0] | _BROADCAST
    if name == "stablehlo.optimization_barrier" or not operands:
        return UNKNOWN
    forms = _of_own_op(op, name, operands)
    if all(operand & _UNIFORM for operand in operands):
        forms |= any_of(operands) & _BROADCAST
        if all(operand & _CONSTANT for operand in operands):
            forms |= _ANY_CONSTANT
    if forms & (_ONE | _COMPLEX_ONE) and tensors.has_dtype(op.results[0].type):
        is_complex = isinstance(op.results[0].type.element_type, ir.ComplexType)
        return forms & ~(_ONE | _COMPLEX_ONE) | (_COMPLEX_ONE if is_complex else _ONE)
    return forms


def _of_own_op(op: ir.Operation, name: str, operands: Sequence[Forms]) -> Forms:
    first, last = operands[0], operands[-1]
    if name in _SUMS:
        return _SHIFTED if (first | last) & _CONSTANT else UNKNOWN
    if name == "stablehlo.multiply":
        unchanged = (first if last & _ONE else UNKNOWN) | (last if first & _ONE else UNKNOWN)
        return _PRODUCT | unchanged | (_SCALED if (first | last) & _CONSTANT else UNKNOWN)
    if name == "stablehlo.divide":
        return _QUOTIENT | (_SCALED if last & _CONSTANT else UNKNOWN) | (first if last & _ONE else UNKNOWN)
    if name == "stablehlo.power" and last & _ZERO:
        return first | _OWN_FORMS[name] | _ANY_CONSTANT | _BROADCAST
    if name in _JOINING:
        parts = any_of(operands[:2] if name == "stablehlo.dynamic_update_slice" else operands)
        return (parts | parts << _COUNT) & (_OF_WHOLE << _COUNT)
    if name in _TAKING:
        is_unfolded = not first & _BROADCAST and not all(index & _CONSTANT for index in operands[1:])
        parts = (first | first >> _COUNT) & (~_ANY_CONSTANT if is_unfolded else ~UNKNOWN)
        return parts | _ANY_CONSTANT if parts & _CONSTANT else parts
    if name == "stablehlo.select":
        return operands[1] | last if first & _CONSTANT else UNKNOWN
    if name == "stablehlo.reduce":
        is_of_one = math.prod(op.operands[0].type.shape) == math.prod(op.results[0].type.shape)
        return first if is_of_one else _SCALED if first & _BROADCAST else UNKNOWN
    return _OWN_FORMS.get(name, UNKNOWN) | (first if name in _MAY_VANISH else UNKNOWN)


def _of_constant(op: ir.Operation) -> Forms:
    tensor = op.result.type
    if not tensors.is_readable(op) or not math.prod(tensor.shape):
        return _ANY_CONSTANT
    is_complex = isinstance(tensor.element_type, ir.ComplexType)
    if not is_complex and not op.attributes["value"].is_splat:
        return _CONSTANT | _INEXACT_RECIPROCAL
    elements = tensors.read_constant(op)
    if elements.shape:
        return _CONSTANT | _INEXACT_RECIPROCAL
    number = elements.item()
    # The reciprocal of a power of two is exact, unless it is so small that it is flushed to zero.
    is_exact = not is_complex and abs(math.frexp(number)[0]) == 0.5 and 2.0**-14 <= abs(number) <= 2.0**14
    return (
        _CONSTANT
        | (_BROADCAST if tensor.shape else UNKNOWN)
        | (_ZERO if number == 0 else UNKNOWN)
        | (UNKNOWN if number != 1 else _COMPLEX_ONE if is_complex else _ONE)
        | (UNKNOWN if is_exact else _INEXACT_RECIPROCAL)
    )
