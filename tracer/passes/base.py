"""What a pass is, and the table of passes by name."""

import abc
from typing import ClassVar, TypeVar

from jax.extend.mlir import ir


class Pass:
    """A frozen dataclass whose fields are its options."""

    name: ClassVar[str]


class ModulePass(Pass, abc.ABC):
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
