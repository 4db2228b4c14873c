"""The numbers and arrays that blocks hold, which may be traced."""

import numbers
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np

import tracer

Array: TypeAlias = Any  # a NumPy array or number, or a traced one


def is_number(item: Any) -> bool:
    return isinstance(item, numbers.Number) or getattr(item, "shape", None) == ()


def scalar(item: Any, role: str) -> Array:
    """`item` as a number that later writes to an array cannot change."""
    if type(item) is float:
        return item
    if tracer.is_traced(item) and item.kind != "array" and item.dtype.kind == "f":
        return item
    if not is_number(item):
        found = f"an array of shape {item.shape}" if hasattr(item, "shape") else repr(item)
        raise TypeError(f"{role} must be one number, not {found}")
    if tracer.is_traced(item):
        item = item[()] if item.kind == "array" else item
        return item if item.dtype.kind in "fc" else item.astype(float)
    return complex(item) if np.iscomplexobj(item) else float(item)


def one_number(number: Array) -> Array:
    """A block's angle or weight, which a transformation may have made an array."""
    if getattr(number, "ndim", 0):
        raise TypeError("a batch of blocks cannot be applied: map the function that builds and applies a block")
    return number


def real_scalar(item: Any, role: str) -> Array:
    item = scalar(item, role)
    if type(item) is complex or (type(item) is not float and item.dtype.kind == "c"):
        raise TypeError(f"{role} must be real")
    return item


def fingerprint(item: Any) -> Hashable:
    """Equal for equal numbers and arrays. Traced numbers are equal if they were computed alike."""
    if tracer.is_traced(item):
        return id(item) if item.shape else tracer.linear_form(item)[1:]
    if isinstance(item, np.ndarray):
        return item.shape, (item + 0).tobytes()
    return tuple(map(fingerprint, item)) if type(item) is tuple else item
