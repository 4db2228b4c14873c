"""NumPy's functions on traced arrays. Each module here adds its rows to the table in `dispatch`."""

from tracer.arrays import (
    compound,
    creation,
    dispatch,
    float_errors,
    indexing,
    left_out,
    linalg,
    long_tail,
    masks,
    operators,
    preconditions,
    products,
    python_math,
    reductions,
    shapes,
    ufuncs,
)
from tracer.tracing.array import TracedArray

TracedArray.call = staticmethod(dispatch.call)
TracedArray.call_ufunc = staticmethod(float_errors.call_checked)

__all__ = [
    "compound",
    "creation",
    "dispatch",
    "float_errors",
    "indexing",
    "left_out",
    "linalg",
    "long_tail",
    "masks",
    "operators",
    "preconditions",
    "products",
    "python_math",
    "reductions",
    "shapes",
    "ufuncs",
]
