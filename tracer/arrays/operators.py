"""Python's arithmetic operators on traced arrays."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tracer.arrays.ufuncs import call_ufunc
from tracer.tracing.array import TracedArray, is_python_number


def _define_operator(name: str, ufunc: np.ufunc) -> None:
    """Unlike its ufunc, an operator keeps Python numbers weak, and its in-place form leaves scalars unchanged."""

    def define(method: str, is_reflected: bool) -> None:
        in_general = getattr(NDArrayOperatorsMixin, method)

        def operate(self: TracedArray, *other: Any) -> Any:
            inputs = (*other, self) if is_reflected else (self, *other)
            if self.kind == "number" and all(map(is_python_number, other)):
                return _on_python_numbers(ufunc, inputs)
            if ufunc is np.power and _is_square(*inputs):
                return np.square(self)
            if other and type(other[0]) not in (TracedArray, float, int):
                return in_general(self, *other)
            return call_ufunc(ufunc, "__call__", inputs, {})

        setattr(TracedArray, method, operate)

    define(f"__{name}__", False)
    if hasattr(NDArrayOperatorsMixin, f"__i{name}__"):
        define(f"__r{name}__", True)
        in_place = getattr(NDArrayOperatorsMixin, f"__i{name}__")
        setattr(TracedArray, f"__i{name}__", lambda a, b: in_place(a, b) if a.kind == "array" else NotImplemented)


def _is_square(base: Any, exponent: Any) -> bool:
    """NumPy's arrays take this short cut, by which booleans give int8."""
    return type(exponent) is int and exponent == 2 and base.kind == "array" and base.dtype.kind == "b"


def _on_python_numbers(ufunc: np.ufunc, numbers: tuple[Any, ...]) -> Any:
    if ufunc not in (np.bitwise_and, np.bitwise_or, np.bitwise_xor):  # elsewhere Python's bools are ints
        numbers = tuple(np.add(number, 0) if isinstance(number, bool) else number for number in numbers)
    result = call_ufunc(ufunc, "__call__", numbers, {})
    result.kind = "number"
    return result


_OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "invert": np.invert,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
for _name, _ufunc in _OPERATORS.items():
    _define_operator(_name, _ufunc)
