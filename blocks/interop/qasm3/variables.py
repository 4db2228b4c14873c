"""Declaring classical variables, and assigning to them. `depth` counts the outcomes that are assumed there."""

from typing import Any

from openqasm3 import ast

from blocks.interop.qasm3 import numbers
from blocks.interop.qasm3.memory import Memory
from blocks.interop.qasm3.registers import Bit, Register
from blocks.interop.qasm3.scope import Scope, Variable, as_bits
from blocks.interop.qasm3.syntax import unsupported


def declared(node: Any, scope: Scope, memory: Memory, depth: int) -> Variable:
    """Bits that start as an outcome are left for the caller to measure into."""
    name, kind, start = node.identifier.name, node.type, getattr(node, "init_expression", None)
    if getattr(node, "io_identifier", None) is ast.IOKeyword.input:
        if not isinstance(kind, ast.FloatType | ast.AngleType):
            raise ValueError("an input must be one `float` or one `angle`")
        return Variable(memory.input(name))
    if isinstance(kind, ast.ArrayType):
        raise unsupported(kind)
    is_constant, is_measured = isinstance(node, ast.ConstantDeclaration), isinstance(start, ast.QuantumMeasurement)
    if isinstance(kind, ast.BitType) and not is_constant:
        bits = memory.bits(name, scope.size(kind.size, least=0), depth)
        if start is not None and not is_measured:
            _store(bits, scope.value(start), depth)
        return Variable(bits)
    if is_measured:
        raise ValueError("an outcome can only be stored in a `bit`")
    if start is None or _is_timing(kind):
        return Variable(None, kind, is_constant, depth)
    value = scope.value(start)
    if is_constant and isinstance(kind, ast.IntType | ast.UintType):
        numbers.integer(value, f"without a cast, '{name}'")
    return Variable(scope.converted(kind, value), kind, is_constant, depth)


def assign(node: ast.ClassicalAssignment, scope: Scope, depth: int) -> None:
    name = node.lvalue.name.name if isinstance(node.lvalue, ast.IndexedIdentifier) else node.lvalue.name
    variable = scope.variable(name)
    is_register = isinstance(variable.value, Register)
    if not is_register and (variable.type is None or variable.is_constant):
        raise ValueError(f"'{name}' cannot be changed")
    if _is_timing(variable.type):
        return
    value = scope.value(node.rvalue)
    if sign := node.op.name.removesuffix("="):
        value = numbers.binary(sign, scope.value(node.lvalue), value)
    if is_register:
        _store(scope.register(node.lvalue, "bit"), value, depth)
    elif isinstance(node.lvalue, ast.IndexedIdentifier):
        raise ValueError("an assignment to some bits of a number is not supported")
    else:
        _check_is_local(variable, depth)
        variable.value = scope.converted(variable.type, value)


def _is_timing(kind: Any) -> bool:
    """Timing changes no state, so such a variable is never given a value."""
    return isinstance(kind, ast.DurationType | ast.StretchType)


def _store(bits: Register, value: Any, depth: int) -> None:
    word = as_bits(value, len(bits.members))
    for place, bit in enumerate(bits.members):
        _check_is_local(bit, depth)
        bit.value = word >> place & 1


def _check_is_local(target: Variable | Bit, depth: int) -> None:
    if target.depth < depth:
        raise ValueError("an assignment cannot depend on a measurement")
