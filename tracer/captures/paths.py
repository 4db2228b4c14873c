"""Reading from a function's bytecode which outside values it uses."""

import dis
import functools
import itertools
from types import CodeType
from typing import Any, NamedTuple

_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_CLOSURE_LOADS = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")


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
        if item.opname in (*_GLOBAL_LOADS, *_CLOSURE_LOADS):
            steps, end = _steps(instructions, place + 1)
            is_read = not _is_only_updated(item, instructions[end : end + 3])
            path = Path(item.opname in _GLOBAL_LOADS, item.argval, steps, is_read)
            paths.add((item.argval == "globals" and _entry_of_globals(instructions, place + 1)) or path)
        elif item.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            paths.add(Path(item.opname == "STORE_GLOBAL", item.argval, (), False))
    paths.update(*map(paths_used, _inner_code(code)))
    return frozenset(path for path in paths if path.is_global or path.name in code.co_freevars)


@functools.lru_cache(4096)
def imports_used(code: CodeType) -> frozenset[str]:
    """Each module that the code imports, as in ".sibling"."""
    instructions = _instructions(code) if dis.opmap["IMPORT_NAME"] in code.co_code[::2] else []
    levels = zip(instructions, instructions[2:])  # an import's count of dots is loaded two instructions before it
    modules = {"." * level.argval + item.argval for level, item in levels if item.opname == "IMPORT_NAME"}
    return frozenset(modules).union(*map(imports_used, _inner_code(code)))


@functools.lru_cache(4096)
def names_read(code: CodeType) -> frozenset[str]:
    """The names that the code may look up in any object: its attributes, variables and strings."""
    names = {*code.co_names, *code.co_freevars, *(item for item in code.co_consts if isinstance(item, str))}
    if dis.opmap["STORE_ATTR"] in code.co_code[::2]:
        instructions = _instructions(code)
        loads = (item for before, item in itertools.pairwise(instructions) if before.opname != "COPY")
        stored = {item.argval for item in instructions if item.opname == "STORE_ATTR"}
        # The load in `f.calls += 1` comes after a copy, and is no use of the count.
        names -= stored - {item.argval for item in loads if item.opname in ("LOAD_ATTR", *_GLOBAL_LOADS)}
    return frozenset(names).union(*map(names_read, _inner_code(code)))


def _inner_code(code: CodeType) -> list[CodeType]:
    return [item for item in code.co_consts if isinstance(item, CodeType)]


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


def _entry_of_globals(instructions: list[dis.Instruction], place: int) -> Path | None:
    """`globals()["gain"]` reads only the global `gain`."""
    while instructions[place].opname in ("PUSH_NULL", "PRECALL", "CALL"):
        place += 1
    steps = _steps(instructions, place)[0]
    return Path(True, steps[0][1], steps[1:], True) if steps and steps[0][0] == "item" else None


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
