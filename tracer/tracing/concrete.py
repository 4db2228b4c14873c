"""Arrays that stay on a device between calls."""

from typing import Any

import jax
import numpy as np

from tracer.errors import at_user_line
from tracer.ir.tensors import DType, NDArray, Shape
from tracer.tracing.jax_settings import jax_settings, settings_for_running


def check_not_donated(data: jax.Array) -> None:
    if data.is_deleted():
        raise RuntimeError(
            at_user_line(
                "the array was deleted when its memory was donated to a call that wrote to it. "
                "Use the ConcreteArray that the call was given, or copy the array before the call"
            )
        )


class ConcreteArray:
    """An array on a device. A compiled function that writes to it updates its memory in place.

    Make one with `tracer.to_device`, and read it with `np.asarray`.
    """

    __slots__ = ("data", "version")

    def __init__(self, data: jax.Array) -> None:
        self.data = data
        self.version = 0  # counts the writes

    def update(self, data: jax.Array) -> None:
        self.data = data
        self.version += 1

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def device(self) -> Any:
        check_not_donated(self.data)
        return self.data.device

    def __copy__(self) -> "ConcreteArray":
        check_not_donated(self.data)
        with jax_settings():
            return ConcreteArray(self.data.copy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("a ConcreteArray cannot be viewed without a copy: a later call may reuse its memory")
        check_not_donated(self.data)
        with settings_for_running():
            return np.array(self.data, dtype)

    def __getitem__(self, index: Any) -> Any:
        elements = np.asarray(self)
        elements.flags.writeable = False  # a write would not reach the device
        return elements[index]

    def __len__(self) -> int:
        return len(self.data)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __complex__(self) -> complex:
        return complex(np.asarray(self))

    def __repr__(self) -> str:
        return f"ConcreteArray({np.array2string(np.asarray(self), separator=', ')}, device={self.device})"
