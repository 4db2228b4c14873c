"""The `FloatingPointError` that `np.errstate` and `np.seterr` ask of elementwise functions and operators."""

import functools
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import numpy as np

from tracer.arrays.ufuncs import call_ufunc
from tracer.errors import is_built_on_tracer
from tracer.tracing import checks, operands
from tracer.tracing.array import is_traced

# NumPy calls an infinite result of these a division by zero, if the operand at this place has this modulus.
_POLES: dict[np.ufunc, tuple[int, int]] = {
    **dict.fromkeys((np.divide, np.floor_divide, np.remainder, np.fmod), (1, 0)),
    **dict.fromkeys((np.reciprocal, np.power, np.float_power, np.log, np.log2, np.log10), (0, 0)),
    **dict.fromkeys((np.log1p, np.arctanh), (0, 1)),
}
_WORDS = {"divide": "divide by zero", "over": "overflow", "invalid": "invalid value"}


def raised_kinds() -> list[str]:
    return [kind for kind, action in np.geterr().items() if action == "raise" and kind in _WORDS]


def call_checked(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: Any) -> Any:
    """`call_ufunc`, with the checks that the caller has asked NumPy for."""
    kinds = raised_kinds()
    if not (kinds and method == "__call__" and _is_elementwise(ufunc, inputs) and _is_users_call(sys._getframe(2))):
        return call_ufunc(ufunc, method, inputs, options)
    # These come first, since the result may overwrite an input.
    is_wanted = operands.operand(options.get("where", True))
    are_finite = functools.reduce(np.logical_and, map(np.isfinite, inputs), is_wanted)
    are_numbers = functools.reduce(np.logical_and, (~np.isnan(item) for item in inputs), is_wanted)
    is_pole = ufunc in _POLES and np.equal(np.abs(inputs[_POLES[ufunc][0]]), _POLES[ufunc][1])
    result = call_ufunc(ufunc, method, inputs, options)
    is_infinite = np.isinf(result) & are_finite
    failures = {
        "divide": np.logical_and(is_pole, is_infinite if result.dtype.kind in "fc" else is_wanted),
        "over": is_infinite & np.logical_not(is_pole),
        "invalid": np.isnan(result) & are_numbers,
    }
    if result.dtype.kind not in "fc" and _POLES.get(ufunc) != (1, 0):
        return result
    for kind in kinds:
        holds = operands.value_of(np.logical_not(failures[kind]))
        checks.require(holds, FloatingPointError, f"{_WORDS[kind]} encountered in {ufunc.__name__}")
    return result


def _is_elementwise(ufunc: np.ufunc, inputs: Sequence[Any]) -> bool:
    are_numeric = all(isinstance(item, np.ndarray | np.generic | int | float | complex) for item in inputs)
    return not ufunc.signature and ufunc.nout == 1 and are_numeric and any(map(is_traced, inputs))


def _is_users_call(frame: FrameType) -> bool:
    """Our own steps may well divide by zero, in elements that they go on to leave out."""
    while frame.f_back and frame.f_globals.get("__name__") in ("numpy.lib.mixins", "tracer.arrays.operators"):
        frame = frame.f_back
    return not is_built_on_tracer(frame.f_code.co_filename)
