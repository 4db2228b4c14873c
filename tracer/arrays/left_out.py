"""The statistics that leave elements out, because they are NaN or by `where`.

JAX computes with those elements before it drops them, so here they are first cut off from any derivative.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tracer.arrays import long_tail  # noqa: F401 (its rows are wrapped here)
from tracer.arrays.dispatch import FUNCTIONS
from tracer.arrays.ufuncs import selection
from tracer.tracing import layouts, operands, ops
from tracer.tracing.array import is_traced

_SKIPPING_NAN = [
    *(np.nansum, np.nanprod, np.nancumsum, np.nancumprod, np.nanmean, np.nanvar, np.nanstd),
    *(np.nanmax, np.nanmin, np.nanmedian, np.nanpercentile, np.nanquantile),
]


def _on_selection(function: Callable[..., Any], skips_nan: bool, a: Any, *args: Any, **kwargs: Any) -> Any:
    if is_traced(a) and a.dtype.kind in "fc" and (skips_nan or "where" in kwargs):
        kept = operands.operand(kwargs.get("where", True))
        kept = operands.value_of(~np.isnan(a) & kept if skips_nan else kept, ops.BOOL, a.shape)
        filler = ops.constant(np.nan if skips_nan else 0, a.dtype, a.shape)
        a = layouts.laid_out(selection(kept, a.read(), filler), layouts.copy_layout(a, "K"))
    return function(a, *args, **kwargs)


for _function in (*_SKIPPING_NAN, np.var, np.std):
    FUNCTIONS[_function] = functools.partial(_on_selection, FUNCTIONS[_function], _function in _SKIPPING_NAN)
