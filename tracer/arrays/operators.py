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
            if other and type(other[0]) not in (TracedArray, float, int):
                result = in_general(self, *other)
            else:
                result = call_ufunc(ufunc, "__call__", (*other, self) if is_reflected else (self, *other), {})
            if self.kind == "number" and isinstance(result, TracedArray) and all(map(is_python_number, other)):
                result.kind = "number" if result.dtype.kind != "b" else "scalar"
            return result

        setattr(TracedArray, method, operate)

    define(f"__{name}__", False)
    if ufunc.nin == 2:
        define(f"__r{name}__", True)
        in_place = getattr(NDArrayOperatorsMixin, f"__i{name}__")
        setattr(TracedArray, f"__i{name}__", lambda a, b: in_place(a, b) if a.kind == "array" else NotImplemented)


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
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
for _name, _ufunc in _OPERATORS.items():
    _define_operator(_name, _ufunc)
