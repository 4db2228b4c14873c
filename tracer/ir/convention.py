"""How an entry point is called, as its attributes record it."""

import json
from typing import NamedTuple

from jax.extend.mlir import ir
from numpy.linalg import LinAlgError

from tracer.errors import RefusedValueError
from tracer.ir import editing, tensors

_NAMES = ("tracer.transposed_arguments", "tracer.transposed_results", "tracer.errors")
_ERRORS = {
    kind.__name__: kind
    for kind in (IndexError, OverflowError, ZeroDivisionError, FloatingPointError, LinAlgError, RefusedValueError)
}
_TOO_LATE = "This showed only when the compiled code ran, so no `try` or `with` inside it could handle it"


class Convention(NamedTuple):
    # The numbers of the arguments, and of the results, that the function has with their axes reversed.
    transposed_arguments: list[int]
    transposed_results: list[int]
    # The class name and message of each run-time check. If there are any, the last result is 0 or one's number.
    errors: list[tuple[str, str]]

    def write(self, entry: ir.Operation) -> None:
        for name, items in zip(_NAMES, self):
            if items:
                is_text = items is self.errors
                entry.attributes[name] = ir.StringAttr.get(json.dumps(items)) if is_text else tensors.integers(items)

    def error(self, status: int) -> Exception:
        if not 0 < status <= len(self.errors):
            return ValueError(f"the module reports error {status}, which its tracer.errors does not list")
        name, message = self.errors[status - 1]
        return _ERRORS.get(name, ValueError)(f"{message}. {_TOO_LATE}")


def convention_of(entry: ir.Operation) -> Convention:
    arguments, results, errors = map(editing.attributes_of(entry).get, _NAMES)
    return Convention(list(arguments or ()), list(results or ()), [] if errors is None else json.loads(errors.value))


def argument_types(entry: ir.Operation) -> list[tuple[tensors.Shape, tensors.DType]]:
    """As the caller has them."""
    transposed = convention_of(entry).transposed_arguments
    types = [(tensors.shape_of(item), tensors.dtype_of(item)) for item in editing.signature(entry).inputs]
    return [(shape[::-1] if i in transposed else shape, dtype) for i, (shape, dtype) in enumerate(types)]
