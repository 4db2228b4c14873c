"""Python's arithmetic operators on traced arrays."""

import operator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tracer.arrays import python_numbers
from tracer.arrays.float_errors import call_checked
from tracer.errors import TraceError, is_called_by_library
from tracer.tracing.array import TracedArray, is_python_number

_OF_COMPLEX = (np.add, np.subtract, np.multiply, np.divide, np.power)


def _define_operator(name: str, ufunc: np.ufunc) -> None:
    """Unlike its ufunc, an operator keeps Python numbers weak, and its in-place form leaves scalars unchanged."""
    operation = getattr(operator, f"__{name}__")

    def define(method: str, is_reflected: bool) -> None:
        in_general = getattr(NDArrayOperatorsMixin, method)

        def operate(self: TracedArray, *other: Any) -> Any:
            inputs = (*other, self) if is_reflected else (self, *other)
            if len(other) > 1:
                raise TraceError("pow with a modulus is not supported on traced numbers")
            if self.kind == "number" and all(map(is_python_number, other)):
                return python_numbers.apply(operation, ufunc, inputs)
            if ufunc in _OF_COMPLEX and _is_complex_with_float64(*inputs):
                return python_numbers.apply(operation, ufunc, (inputs[0], inputs[1].item()))
            if ufunc in (np.equal, np.not_equal) and self.kind != "array" and isinstance(other[0], str | None):
                return NotImplemented  # so that Python answers, as for `x in (None, "auto")`
            has_sequence = other and type(other[0]) in (list, tuple)
            if has_sequence and (self.kind == "number" or (self.kind == "scalar" and ufunc is np.multiply)):
                return _with_sequence(self, ufunc)
            if ufunc is np.power and (short_cut := _short_cut(*inputs)):
                return short_cut(self)
            if other and not isinstance(other[0], TracedArray) and type(other[0]) not in (float, int):
                return in_general(self, *other)
            return call_checked(ufunc, "__call__", inputs, {})

        setattr(TracedArray, method, operate)

    define(f"__{name}__", False)
    if hasattr(NDArrayOperatorsMixin, f"__i{name}__"):
        define(f"__r{name}__", True)
        in_place = getattr(NDArrayOperatorsMixin, f"__i{name}__")
        setattr(TracedArray, f"__i{name}__", lambda a, b: in_place(a, b) if a.kind == "array" else NotImplemented)


def _short_cut(base: Any, exponent: Any) -> np.ufunc | None:
    """NumPy's arrays take these for `**`. By them booleans give int8, and complex zeros get other signs."""
    if type(exponent) is not int or base.kind != "array":
        return None
    return {("b", 2): np.square, ("c", -1): np.reciprocal}.get((base.dtype.kind, exponent))


def _is_complex_with_float64(left: Any, right: Any) -> bool:
    """`np.float64` is a subclass of float, so Python's complex numbers take it before NumPy is asked."""
    return left.__class__ is complex and right.__class__ is np.float64 and not is_called_by_library()


def _with_sequence(scalar: TracedArray, ufunc: np.ufunc) -> Any:
    """Python's numbers do not take a list for an array, and an integer of any kind repeats it."""
    if ufunc is np.multiply and isinstance(scalar, int | np.integer):
        raise TraceError("a list or tuple cannot be repeated a traced number of times. For a product, use np.array")
    return NotImplemented


def _define_divmod(method: str, is_reflected: bool) -> None:
    def operate(self: TracedArray, other: Any) -> Any:
        a, b = (other, self) if is_reflected else (self, other)
        if is_python_number(a) and is_python_number(b):
            return a // b, a % b
        return getattr(NDArrayOperatorsMixin, method)(self, other)

    setattr(TracedArray, method, operate)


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
_define_divmod("__divmod__", False)
_define_divmod("__rdivmod__", True)
