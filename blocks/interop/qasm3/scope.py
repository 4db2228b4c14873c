"""The names that a statement sees, and the values of expressions in them."""

import dataclasses
from collections import ChainMap
from typing import Any

from openqasm3 import ast

from blocks.interop.qasm3 import numbers
from blocks.interop.qasm3.numbers import Angle, Word, integer, number
from blocks.interop.qasm3.registers import Range, Register, checked_size, joined, selected
from blocks.interop.qasm3.syntax import unsupported


@dataclasses.dataclass
class Variable:
    """`value` is None until it is set. `depth` counts the outcomes that were assumed where it was declared."""

    value: Any
    type: Any = None
    is_constant: bool = False
    depth: int = 0


@dataclasses.dataclass
class Scope:
    names: ChainMap[str, Variable]
    is_in_gate: bool = False

    @classmethod
    def outermost(cls) -> "Scope":
        return cls(ChainMap({}, {name: Variable(x, is_constant=True) for name, x in numbers.CONSTANTS.items()}))

    def inner(self) -> "Scope":
        return Scope(self.names.new_child(), self.is_in_gate)

    def for_gate(self) -> "Scope":
        """A gate's body sees only the constants that come before its definition."""
        return Scope(ChainMap({name: each for name, each in self.names.items() if each.is_constant}), True)

    def declare(self, name: str, variable: Variable) -> None:
        if name in self.names.maps[0]:
            raise ValueError(f"'{name}' is already declared")
        self.names[name] = variable

    def variable(self, name: str) -> Variable:
        if name not in self.names:
            hint = ": a gate sees only its own arguments, and constants" * self.is_in_gate
            raise ValueError(f"'{name}' is not declared{hint}")
        return self.names[name]

    def item(self, node: Any) -> Any:
        """The value of an expression, with qubits and bits left as a `Register`."""
        match node:
            case ast.IntegerLiteral() | ast.FloatLiteral() | ast.BooleanLiteral():
                return node.value
            case ast.ImaginaryLiteral():
                return complex(0, node.value)
            case ast.BitstringLiteral():
                return Word(node.value, node.width)
            case ast.Identifier():
                if (value := self.variable(node.name).value) is None:
                    raise ValueError(f"'{node.name}' has no value that can be read")
                return value
            case ast.IndexedIdentifier():
                value = self.item(node.name)
                for index in node.indices:
                    value = self._part(value, index)
                return value
            case ast.IndexExpression():
                return self._part(self.item(node.collection), node.index)
            case ast.Concatenation():
                return joined(self.item(node.lhs), self.item(node.rhs))
            case ast.UnaryExpression() if node.op.name == "!":
                return not self.holds(node.expression)
            case ast.UnaryExpression():
                return numbers.unary(node.op.name, self.value(node.expression))
            case ast.BinaryExpression():
                return self._binary(node)
            case ast.FunctionCall():
                return numbers.call(node.name.name, [self.value(argument) for argument in node.arguments])
            case ast.Cast():
                return self.converted(node.type, self.value(node.argument))
            case ast.DurationLiteral() | ast.DurationOf():
                raise ValueError("a duration as a number is not supported")
        raise unsupported(node)

    def value(self, node: Any) -> Any:
        return _as_number(self.item(node))

    def holds(self, node: Any) -> bool:
        item = self.item(node)
        return not item.holds(0) if _is_bits(item) else bool(number(_as_number(item), "a condition"))

    def register(self, node: Any, kind: str) -> Register:
        if not isinstance(item := self.item(node), Register) or item.kind != kind:
            raise ValueError(f"expected a {kind} or a register of them")
        return item

    def size(self, node: Any, least: int = 1) -> int | None:
        return None if node is None else checked_size(integer(self.value(node), "a size"), least)

    def range(self, node: ast.RangeDefinition) -> Range:
        start, step, end = (
            None if part is None else integer(self.value(part), "each part of a range")
            for part in (node.start, node.step, node.end)
        )
        if step == 0:
            raise ValueError("the step of a range cannot be 0")
        return Range(start, step or 1, end)

    def converted(self, kind: Any, value: Any) -> Any:
        """`value` as a variable of the type `kind` holds it."""
        width = self.size(getattr(kind, "size", None))
        match kind:
            case ast.IntType() | ast.UintType():
                return numbers.as_integer(value, width, isinstance(kind, ast.IntType))
            case ast.FloatType():
                return numbers.as_float(value, width)
            case ast.AngleType() if isinstance(value, Word) and value.width == width:
                return Angle(value, value.width)  # Bits are taken as they are.
            case ast.AngleType():
                return numbers.as_angle(value, width)
            case ast.BoolType():
                return bool(number(value, "a bool"))
            case ast.ComplexType():
                return complex(number(value, "a complex number"))
            case ast.BitType():
                return as_bits(value, width or 1)
        raise unsupported(kind)

    def _binary(self, node: ast.BinaryExpression) -> Any:
        sign = node.op.name
        if sign in ("&&", "||"):
            return (all if sign == "&&" else any)(map(self.holds, (node.lhs, node.rhs)))
        left, right = self.item(node.lhs), self.item(node.rhs)
        for bits, other in ((left, right), (right, left)):
            if sign in ("==", "!=") and _is_bits(bits) and isinstance(other, int):
                return bits.holds(other) == (sign == "==")
        return numbers.binary(sign, _as_number(left), _as_number(right))

    def _part(self, whole: Any, node: Any) -> Any:
        index: int | list[int] | Range
        if isinstance(node, ast.DiscreteSet):
            index = [integer(self.value(each), "an index") for each in node.values]
        elif len(node) > 1:
            raise ValueError("a register has one dimension: write a set of indices in braces, as in q[{0, 1}]")
        elif isinstance(node[0], ast.RangeDefinition):
            index = self.range(node[0])
        else:
            index = integer(self.value(node[0]), "an index")
        if isinstance(whole, Register) and not whole.is_single:
            members = [whole.members[place] for place in selected(index, len(whole.members))]
            return Register(whole.kind, members, isinstance(index, int))
        if not isinstance(word := getattr(whole, "ticks", whole), Word):
            raise ValueError("only a register, an integer variable or an angle can be indexed")
        places = selected(index, word.width)
        return Word(sum((word >> place & 1) << row for row, place in enumerate(places)), len(places))


def as_bits(value: Any, width: int) -> Word:
    whole = integer(getattr(value, "ticks", value), "the value of bits")
    if not -(1 << width - 1) <= whole < 1 << width:
        raise ValueError(f"{whole} does not fit in bit[{width}]")
    return Word(whole, width)


def _is_bits(item: Any) -> bool:
    return isinstance(item, Register) and item.kind == "bit"


def _as_number(item: Any) -> Any:
    return item.word() if isinstance(item, Register) else item
