"""Reading from a function's bytecode which outside values it uses."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple


class Path(NamedTuple):
    """A global or closure variable, and the attributes and constant keys looked up straight from it.

    For `work["gates"]`, only that entry matters and not all of `work`.
    """

    is_global: bool
    name: str
    steps: tuple[tuple[str, Any], ...]  # ("attribute", name) or ("item", key)


@functools.lru_cache(4096)
def paths_read(code: CodeType) -> frozenset[Path]:
    instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    paths = {
        Path(item.opname != "LOAD_DEREF", item.argval, tuple(_steps(instructions, place + 1)))
        for place, item in enumerate(instructions)
        if item.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
    }
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            paths |= paths_read(constant)
    return frozenset(path for path in paths if path.is_global or path.name in code.co_freevars)


def _steps(instructions: list[dis.Instruction], place: int) -> Iterator[tuple[str, Any]]:
    while place + 1 < len(instructions):
        first, second = instructions[place : place + 2]
        if first.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            yield "attribute", first.argval
            place += 1
        elif first.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and _is_subscript(second):
            if not isinstance(first.argval, str | int):
                return
            yield "item", first.argval
            place += 2
        else:
            return


def _is_subscript(instruction: dis.Instruction) -> bool:
    return instruction.opname == "BINARY_SUBSCR" or (instruction.opname, instruction.argrepr) == ("BINARY_OP", "[]")
