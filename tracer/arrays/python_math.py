"""The functions of Python's `math` module on traced numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.tracing.array import TracedArray

_NAMES = "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp expm1 log2 log10 log1p sqrt cbrt"
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): getattr(np, name) for name in _NAMES.split()},
    **{getattr(math, name): getattr(np, name) for name in ("fabs", "hypot", "copysign", "isnan", "isinf", "isfinite")},
    math.log: lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    math.pow: np.float_power,
    math.floor: lambda x: np.floor(x).astype(np.int64),
    math.ceil: lambda x: np.ceil(x).astype(np.int64),
}


def call(function: Any, *args: Any) -> Any:
    return FUNCTIONS[function](*(arg.item() if isinstance(arg, TracedArray) else arg for arg in args)).item()
