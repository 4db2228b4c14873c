"""Reading from a function's bytecode which outside values it uses."""

import dis
import functools
import itertools
from types import CodeType
from typing import Any, NamedTuple

_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")


class Path(NamedTuple):
    """A global or closure variable, and the attributes and constant keys looked up straight from it.

    For `work["gates"]`, only that entry matters and not all of `work`.
    """

    is_global: bool
    name: str
    steps: tuple[tuple[str, Any], ...]  # ("attribute", name) or ("item", key)
    is_read: bool  # or else the function only updates it, as it would a count of its calls


@functools.lru_cache(4096)
def paths_used(code: CodeType) -> frozenset[Path]:
    instructions = _instructions(code)
    paths = set()
    for place, item in enumerate(instructions):
        if item.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            steps, end = _steps(instructions, place + 1)
            is_read = not _is_only_updated(item, instructions[end : end + 3])
            paths.add(Path(item.opname != "LOAD_DEREF", item.argval, steps, is_read))
        elif item.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            paths.add(Path(item.opname == "STORE_GLOBAL", item.argval, (), False))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            paths |= paths_used(constant)
    return frozenset(path for path in paths if path.is_global or path.name in code.co_freevars)


@functools.lru_cache(4096)
def imports_used(code: CodeType) -> frozenset[tuple[str, str]]:
    """Each module that the code imports, as in ".sibling", with each name that it might look up there."""
    instructions = _instructions(code) if dis.opmap["IMPORT_NAME"] in code.co_code[::2] else []
    levels = zip(instructions, instructions[2:])  # an import's count of dots is loaded two instructions before it
    modules = {"." * level.argval + item.argval for level, item in levels if item.opname == "IMPORT_NAME"}
    inner = [item for item in code.co_consts if isinstance(item, CodeType)]
    return frozenset(itertools.product(modules, _names(code) if modules else ())).union(*map(imports_used, inner))


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(item) for item in code.co_consts if isinstance(item, CodeType)))


def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]


def _steps(instructions: list[dis.Instruction], place: int) -> tuple[tuple[tuple[str, Any], ...], int]:
    """The lookups from `place` on, and where they end."""
    steps = []
    while place + 1 < len(instructions):
        first, second = instructions[place : place + 2]
        if first.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            steps.append(("attribute", first.argval))
            place += 1
        elif first.opname in _CONSTANTS and _is_subscript(second) and isinstance(first.argval, str | int):
            steps.append(("item", first.argval))
            place += 2
        else:
            break
    return tuple(steps), place


def _is_only_updated(load: dis.Instruction, following: list[dis.Instruction]) -> bool:
    """Whether the value is loaded for `x += 1`, `x.a = ...`, `x.a += ...`, `x[0] = ...` or `x[0] += ...`."""
    first, second, third = [*((item.opname, item.arg, item.argval) for item in following), *[("", 0, 0)] * 3][:3]
    if first[0] in _CONSTANTS:
        is_counted = (
            second[0] == "BINARY_OP" and third[0] in ("STORE_GLOBAL", "STORE_DEREF") and third[2] == load.argval
        )
        return is_counted or second[0] == "STORE_SUBSCR" or second[:2] == third[:2] == ("COPY", 2)
    return first[0] == "STORE_ATTR" or (first[:2] == ("COPY", 1) and second[0] == "LOAD_ATTR")


def _is_subscript(instruction: dis.Instruction) -> bool:
    return instruction.opname == "BINARY_SUBSCR" or (instruction.opname, instruction.argrepr) == ("BINARY_OP", "[]")
