"""Telling code that asks whether an attribute exists from code that just uses it."""

import dis
import functools
from types import CodeType, FrameType

from tracer.errors import is_built_on_tracer


def is_probing(frame: FrameType) -> bool:
    """Whether the user's code, in `frame`, would go on another way if the attribute that it is getting were missing.

    It would after `hasattr` or `getattr`, and after `x.name` inside a `try`.
    """
    return not is_built_on_tracer(frame.f_code.co_filename) and frame.f_lasti not in _unguarded_loads(frame.f_code)


@functools.lru_cache(256)
def _unguarded_loads(code: CodeType) -> frozenset[int]:
    """The offsets of the instructions that get an attribute, with no `except` or `with` round them."""
    bytecode = dis.Bytecode(code)
    names = {instruction.offset: instruction.opname for instruction in bytecode}
    entries = bytecode.exception_entries  # type: ignore[attr-defined]
    handlers = {offset: entry.target for entry in entries for offset in range(entry.start, entry.end)}

    def is_guarded(offset: int) -> bool:
        # Comprehensions and generators have handlers too, which only tidy up and pass the error on.
        return offset in handlers and (names[handlers[offset]] == "PUSH_EXC_INFO" or is_guarded(handlers[offset]))

    return frozenset(i for i, name in names.items() if name in ("LOAD_ATTR", "LOAD_METHOD") and not is_guarded(i))
