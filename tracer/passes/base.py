"""What a pass is, and the table of passes by name."""

import abc
import contextlib
import contextvars
import functools
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin, get_type_hints

from jax.extend.mlir import ir

_type_hints: Any = functools.cache(get_type_hints)  # every trace makes its passes anew


class Pass:
    """A frozen dataclass whose fields are its options."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        for key, wanted in _type_hints(type(self)).items():
            value, choices = getattr(self, key), get_args(wanted) if get_origin(wanted) is Literal else None
            if choices and value not in choices:
                raise ValueError(f"the {key} of {self.name} is one of {choices}, not {value!r}")
            if wanted in (int, bool, str) and type(value) is not wanted:
                raise ValueError(f"the {key} of {self.name} is of type {wanted.__name__}, not {value!r}")

    def text(self) -> str:
        """As a pipeline spells it."""
        options = ",".join(f"{key}={_spelled(item)}" for key, item in vars(self).items() if item is not None)
        return f"{self.name}{{{options}}}" if options else self.name


def _spelled(option: object) -> str:
    if isinstance(option, Mapping):
        return _spelled([f"{key}:{item}" for key, item in option.items()])
    if isinstance(option, list | tuple):
        return f"[{','.join(map(_spelled, option))}]"
    return str(option).lower() if type(option) is bool else str(option)


class ModulePass(Pass, abc.ABC):
    """A pass over a finished module."""

    @abc.abstractmethod
    def run(self, module: ir.Module) -> bool | None:
        """Change a valid module, in place, into a valid one that computes the same. False says that nothing changed."""


class TracingPass(Pass):
    """A pass over a library's own structures, such as circuits, which that library runs during the trace."""

    # Whether the default pipeline has it, unless `fuse=False`.
    fuses: ClassVar[bool] = False


PASSES: dict[str, type[Pass]] = {}

P = TypeVar("P", bound=type[Pass])


def register_pass(cls: P) -> P:
    """Let pipelines name this pass."""
    PASSES[cls.name] = cls
    return cls


_notes: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("notes", default=None)


def note(text: str) -> None:
    """Tell the reader of the report what the running pass decided."""
    if (notes := _notes.get()) is not None:
        notes.append(text)


@contextlib.contextmanager
def collecting_notes() -> Iterator[list[str]]:
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)
