"""The pass that sends circuits to the fused engine."""

from dataclasses import dataclass
from typing import ClassVar

import tracer


@tracer.register_pass
@dataclass(frozen=True)
class FuseGates(tracer.TracingPass):
    """Lowers a circuit as tables and one loop over them. `width` fixes the qubits of a step; 0 chooses by cost."""

    name: ClassVar[str] = "fuse-gates"
    fuses: ClassVar[bool] = True
    width: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width not in range(9):
            raise ValueError(f"the width of fuse-gates is from 1 to 8, or 0 to choose by cost, not {self.width!r}")


def active_fusion() -> FuseGates | None:
    """The pass, if the current trace's pipeline has it."""
    return next((step for step in tracer.tracing_passes() or () if isinstance(step, FuseGates)), None)
