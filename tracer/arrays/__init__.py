"""NumPy's functions on traced arrays. Each module here adds its rows to the table in `dispatch`."""

from tracer.arrays import (
    compound,
    creation,
    dispatch,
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
TracedArray.call_ufunc = staticmethod(ufuncs.call_ufunc)

__all__ = [
    "compound",
    "creation",
    "dispatch",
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
