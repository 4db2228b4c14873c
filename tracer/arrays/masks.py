"""Indexing with a traced mask, whose count of true elements is only known at run time."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tracer.arrays.indices import Located
from tracer.arrays.reductions import REDUCTIONS, neutral_element
from tracer.arrays.ufuncs import selection
from tracer.errors import TraceError
from tracer.tracing import checks, operands, ops
from tracer.tracing.array import TracedArray, is_traced, wrap
from tracer.tracing.frames import Value

_UNKNOWN_SIZE = (
    "`a[mask]` with a traced mask has a size that is only known at run time. It can be used in elementwise "
    "arithmetic, reduced to a number, or assigned through a mask; for anything else use np.where(mask, a, b)"
)


class Selection(NDArrayOperatorsMixin):
    """`a[mask]`. It keeps every candidate along `axis`, beside the mask that says which of them count."""

    def __init__(self, candidates: TracedArray, mask: Value, axis: int) -> None:
        self.candidates = candidates
        self.mask = mask
        self.axis = axis

    @property
    def dtype(self) -> Any:
        return self.candidates.dtype

    @property
    def ndim(self) -> int:
        return self.candidates.ndim

    @property
    def size(self) -> Any:
        return np.broadcast_to(self.chosen, self.candidates.shape).sum().item()

    @property
    def chosen(self) -> Any:
        """The mask, shaped to broadcast against the candidates."""
        return wrap(self.mask).reshape(-1, *[1] * (self.ndim - self.axis - 1))

    def aligned(self, item: Any) -> Any:
        """`item` with its elements beside the candidates that they would meet in NumPy."""
        item = item if isinstance(item, Selection) else operands.operand(item)
        from_end = self.axis - self.ndim
        if isinstance(item, Selection):
            if item.axis - item.ndim != from_end:
                raise TraceError(_UNKNOWN_SIZE)
            if item.mask is self.mask:
                return item.candidates
            flags = np.ravel(item.chosen)
            count, item = np.sum(flags), np.take(item.candidates, np.argsort(~flags), item.axis, mode="clip")
        elif np.ndim(item) < -from_end or item.shape[from_end] == 1:
            return item
        else:
            count = item.shape[from_end]
        flags = np.ravel(self.chosen)
        message = "a mask selects a number of elements that does not match the other operand's"
        checks.require(((np.sum(flags) == count) | (count == 1)).read(), ValueError, message)
        return np.take(operands.traced(item), np.minimum(np.cumsum(flags), count) - 1, from_end, mode="clip")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if method != "__call__" or ufunc.signature or ufunc.nout > 1 or not (out is None or out is self):
            raise TraceError(_UNKNOWN_SIZE)
        result = ufunc(*map(self._operand, inputs), out=None if out is None else self.candidates, **options)
        return self if out is self else Selection(result, self.mask, result.ndim + self.axis - self.ndim)

    def _operand(self, item: Any) -> Any:
        item = self.aligned(item)
        if not is_traced(item) or (item.kind == "number" and self.dtype != item.dtype):
            return item
        # What the other candidates compute may be NaN, which must not reach a gradient.
        shape = np.broadcast_shapes(self.chosen.shape, item.shape)
        kept, value = (operands.value_of(array, shape=shape) for array in (self.chosen, item))
        return wrap(selection(kept, value, ops.constant(1, item.dtype, shape)))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.where, np.clip) and len(args) == 3:
            return Selection(function(*(None if a is None else self._operand(a) for a in args)), self.mask, self.axis)
        if function in (np.real, np.imag):
            return Selection(function(self.candidates), self.mask, self.axis)
        if function not in (*REDUCTIONS, np.mean, np.var, np.std):
            raise TraceError(_UNKNOWN_SIZE)
        axis = kwargs.get("axis", args[1] if len(args) > 1 else None)
        if axis is not None and axis not in (self.axis, self.axis - self.ndim):
            raise TraceError(_UNKNOWN_SIZE)
        ufunc = REDUCTIONS.get(function)
        if ufunc is not None and ufunc.identity is None and "initial" not in kwargs:
            checks.require(self.chosen.any().read(), ValueError, f"{function.__name__} of an empty selection")
            kwargs = {**kwargs, "initial": neutral_element(ufunc, self.dtype)}
        return function(self.candidates, *args[1:], where=self.chosen, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("real", "imag"):
            return getattr(np, name)(self)
        if name in ("conj", "conjugate"):
            return lambda: np.conjugate(self)
        if name == "clip":
            return lambda min=None, max=None: np.clip(self, min, max)
        if name not in ("sum", "prod", "max", "min", "all", "any", "mean", "var", "std"):
            raise TraceError(_UNKNOWN_SIZE)
        return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TraceError(_UNKNOWN_SIZE)

    __len__ = __iter__ = __getitem__ = __array__ = __bool__ = __tracer_state__ = _refuse


def select(located: Located) -> Selection:
    return Selection(wrap(located.flattened()), located.arrays[0].read(), located.axis)


def assign(located: Located, new: Any) -> None:
    old = select(located)
    shape = old.candidates.shape
    update = operands.assignable(old.aligned(new), old.dtype, shape)
    located.write_flattened(selection(operands.value_of(old.chosen, shape=shape), update, old.candidates.read()))
