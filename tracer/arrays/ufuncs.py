"""Calling a ufunc: NumPy picks the dtypes, and the op comes from the elementwise table or from `jax.numpy`."""

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import jax.numpy as jnp
import numpy as np

from tracer.arrays import complex_functions, complex_order, dispatch, memory_order, overflow
from tracer.errors import TraceError
from tracer.ir.elementwise import COMPARISONS, ELEMENTWISE, SELECTION, integer_power
from tracer.ir.slopes import with_slopes_of
from tracer.ir.tensors import ELEMENT_TYPES, DType, Shape
from tracer.tracing import checks, foreign, layouts, operands, ops
from tracer.tracing.array import TracedArray, is_python_number, is_traced, wrap
from tracer.tracing.frames import Value, current_frame

# `reduce`, `accumulate`, `outer` and `at`, which other modules fill in. Each takes the ufunc first.
METHODS: dict[str, Callable[..., Any]] = {}

OPS = {(ufunc, kind): row.op for row in ELEMENTWISE for ufunc, kinds in row.ufuncs.items() for kind in kinds}
_DIRECT_OPS: dict[tuple[np.ufunc, DType | None], str] = {
    (ufunc, dtype): op
    for (ufunc, kind), op in OPS.items()
    for dtype in ELEMENT_TYPES
    if dtype.kind == kind and kind in "fc" and ufunc is not np.power
    if ufunc.resolve_dtypes((dtype,) * ufunc.nin + (None,))[-1] == dtype
}
_DIRECTIONS = {ufunc: direction for direction, (ufunc, _) in COMPARISONS.items()}
_PYTHON_TYPES = {"i": int, "f": float, "c": complex}
_LARGEST_UNROLLED_POWER = 4


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    if method == "__call__" and (result := _call_directly(ufunc, inputs, options)) is not None:
        return result
    if any(map(_has_own_ufuncs, inputs)):
        return NotImplemented
    for target in inputs[:1] if method == "at" else options.get("out", ()):
        dispatch.prepare_to_write(target)
    if not operands.holds_traced((*inputs, *options.values())):
        return dispatch.call_numpy(getattr(ufunc, method), tuple(inputs), options)
    if method == "__call__" and ufunc.signature is None:
        return _elementwise(ufunc, inputs, **options)
    if method not in METHODS and ufunc not in dispatch.FUNCTIONS:
        raise TraceError(f"numpy.{ufunc.__name__}.{method} is not supported on traced arrays")
    (out,) = options.pop("out", (None,))
    result = (
        METHODS[method](ufunc, *inputs, **options)
        if method in METHODS
        else dispatch.FUNCTIONS[ufunc](*inputs, **options)
    )
    return result if out is None else dispatch.store(out, result)


def _call_directly(ufunc: np.ufunc, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    """Most calls are one op on C-ordered arrays, scalars and Python numbers that agree, and skip the general rules."""
    if options and (
        len(options) > 1 or options.get("out", (None,))[0] is not inputs[0] or operands.kind_of(inputs[0]) != "array"
    ):
        return None
    shape: Shape = ()
    dtype = None
    for item in inputs:
        if isinstance(item, TracedArray):
            if (
                item.buffer.known is not None
                or (item.kind == "number" and item.buffer.dtype.char != "d")
                or (item.region and not layouts.is_row_major(item))
            ):
                return None
            typed = item.buffer if item.region is None else item
            if (dtype is not None and typed.dtype != dtype) or (shape and typed.shape and typed.shape != shape):
                return None
            shape, dtype = shape or typed.shape, typed.dtype
        elif type(item) not in (int, float):
            return None
    name = _DIRECT_OPS.get((ufunc, dtype))
    if name is None or (options and inputs[0].shape != shape):
        return None
    values = []
    for item in inputs:
        value = item.read() if isinstance(item, TracedArray) else ops.constant(item, dtype, shape)
        values.append(value if value.shape else ops.broadcast(value, shape))
    if not options:
        return wrap(ops.elementwise(name, values))
    inputs[0].write(ops.elementwise(name, values))
    return inputs[0]


def _has_own_ufuncs(item: Any) -> bool:
    return hasattr(type(item), "__array_ufunc__") and not isinstance(item, TracedArray | np.ndarray)


def _elementwise(
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    out: Sequence[Any] = (),
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
) -> Any:
    items = [operands.operand(item) for item in inputs]
    if all(map(is_python_number, items)):
        items = list(map(operands.strongly_typed, items))
    elif ufunc in _DIRECTIONS:
        items = [operands.strongly_typed(item) if _may_be_too_wide(item, items) else item for item in items]
    targets = [None if target is None else operands.destination(target) for target in out] or [None] * ufunc.nout
    given = (*map(_promotion_type, items), *(None if target is None else target.dtype for target in targets))
    if out and int in map(type, items):  # NumPy refuses an int that does not fit before it looks at `out`
        for item, wanted in zip(items, _resolve(ufunc, given[: ufunc.nin] + (None,) * ufunc.nout, dtype, casting)):
            if type(item) is int and wanted.kind in "iu":
                wanted.type(item)
    dtypes = _resolve(ufunc, given, dtype, casting)
    shape = _broadcast_shapes([*items, *out, *([] if where is True else [operands.operand(where)])])
    mask = None if where is True else operands.value_of(operands.operand(where), ops.BOOL, shape)
    for item, wanted in zip(items, dtypes):
        if isinstance(item, TracedArray):  # NumPy itself refuses a plain int, as it converts it
            overflow.check_operand(item, wanted)
    values = [operands.value_of(item, wanted, shape) for item, wanted in zip(items, dtypes)]
    if mask is not None:  # what the other elements compute may be NaN, which must not reach a gradient
        values = [selection(mask, value, ops.constant(1, value.dtype, shape)) for value in values]
    results = _power(items[1], *values) if ufunc is np.power else _compute(ufunc, values, dtypes[ufunc.nin :])
    layout = layouts.fortran(len(shape)) if order == "F" else layouts.result_layout(items, len(shape))
    arrays = []
    for value, target in zip(results, targets):
        if target is None:
            arrays.append(layouts.laid_out(value, layout) if layout and order != "C" else wrap(value))
            continue
        if target.shape != shape:
            raise ValueError(f"non-broadcastable output operand with shape {target.shape}: the result's is {shape}")
        value = ops.convert(value, target.dtype)
        target.write(value if mask is None else ops.select(mask, value, target.read()))
        arrays.append(target)
    return arrays[0] if ufunc.nout == 1 else tuple(arrays)


def selection(kept: Value, value: Value, filler: Value) -> Value:
    """`ops.select`, for the elements of `value` that count. The others reach no derivative, even if they are NaN."""
    return mark_as_selection(ops.select(kept, value, filler))


def mark_as_selection(value: Value) -> Value:
    op = value.ir.owner
    if value.dtype.kind in "fc" and op.name in ("stablehlo.select", "stablehlo.gather"):
        op.attributes[SELECTION] = current_frame().program.attribute("true")
    return value


def _promotion_type(item: Any) -> Any:
    dtype = operands.dtype_of(item)
    return _PYTHON_TYPES.get(dtype.kind, dtype) if is_python_number(item) else dtype


def _may_be_too_wide(item: Any, items: Sequence[Any]) -> bool:
    """NumPy compares integers with any Python int, also one that their dtype cannot hold."""
    ranges = [np.iinfo(other.dtype) for other in items if not is_python_number(other) and other.dtype.kind in "iu"]
    return overflow.is_python_int(item) and any(is_traced(item) or not r.min <= item <= r.max for r in ranges)


def _resolve(ufunc: np.ufunc, given: tuple[Any, ...], dtype: Any, casting: Any) -> tuple[DType, ...]:
    if dtype is None:
        return ufunc.resolve_dtypes(given, casting=casting)
    signature = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    return ufunc.resolve_dtypes(given, signature=signature, casting=casting)


def _broadcast_shapes(items: Sequence[Any]) -> Shape:
    shapes = {operands.shape_of(item) for item in items} - {()}
    return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())


def _power(given: Any, base: Value, exponent: Value) -> list[Value]:
    """`given` is the exponent as the caller wrote it."""
    largest = _LARGEST_UNROLLED_POWER - (base.dtype.kind == "c")  # NumPy's fourth has zeros of other signs
    if type(given) in (int, float) and given in range(1, largest + 1):
        return [_unrolled_power(base, int(given))]
    if base.dtype.kind in "fc" and base.shape and not (is_traced(given) or np.ndim(given)) and given == 0.5:
        return _compute(np.sqrt, [base], [base.dtype])  # as NumPy does, which differs at -inf
    if base.dtype.kind == "i":
        allowed = ops.compare("GE", exponent, ops.constant(0, exponent.dtype, exponent.shape))
        checks.require(allowed, ValueError, "Integers to negative integer powers are not allowed.")
    return _compute(np.power, [base, exponent], [base.dtype])


def _unrolled_power(base: Value, exponent: int) -> Value:
    return functools.reduce(lambda a, b: ops.elementwise(OPS[np.multiply, base.dtype.kind], (a, b)), [base] * exponent)


def _compute(ufunc: np.ufunc, values: list[Value], dtypes: Sequence[DType]) -> list[Value]:
    first = values[0]
    if ufunc.__name__.startswith("logical_"):
        values = [ops.convert(value, ops.BOOL) for value in values]
    kind, is_uniform = values[0].dtype.kind, first.dtype == values[-1].dtype
    if ufunc is np.bitwise_count and kind == "u":
        return [ops.convert(ops.elementwise(OPS[ufunc, kind], values), dtypes[0])]
    if (ufunc, kind) in OPS:
        return [ops.elementwise(OPS[ufunc, kind], values, dtypes[0])]
    if ufunc in _DIRECTIONS and is_uniform and (kind != "c" or ufunc in (np.equal, np.not_equal)):
        return [ops.compare(_DIRECTIONS[ufunc], *values)]
    if ufunc in _DIRECTIONS and not is_uniform:
        return [_compare_signed_with_unsigned(_DIRECTIONS[ufunc], *values)]
    if ufunc is np.conjugate and kind == "c":
        negated = ops.elementwise("stablehlo.negate", [ops.part(first, "imag")])
        return [ops.make_complex(ops.part(first, "real"), negated)]
    if ufunc in (np.positive, np.conjugate):
        return [first]
    if ufunc is np.hypot and first.dtype != np.float16:
        return [_hypotenuse(*values)]
    if ufunc is np.square:
        return [_unrolled_power(first, 2)]
    results = foreign.call_jax(in_jax(ufunc, first.dtype), ufunc.__name__, list(map(wrap, values)), {}, key=ufunc)
    return [ops.convert(item.read(), dtype) for item, dtype in zip(results if ufunc.nout > 1 else [results], dtypes)]


def _hypotenuse(x: Value, y: Value) -> Value:
    """As a modulus, whose square has derivatives at 0. An infinite side makes it infinite, even beside a NaN."""
    infinity = ops.constant(np.inf, x.dtype, x.shape)
    is_bounded = [ops.compare("NE", ops.elementwise("stablehlo.abs", [side]), infinity) for side in (x, y)]
    modulus = ops.elementwise("stablehlo.abs", [ops.make_complex(x, y)], x.dtype)
    return ops.select(ops.elementwise("stablehlo.and", is_bounded), modulus, infinity)


def _compare_signed_with_unsigned(direction: str, *values: Value) -> Value:
    """No dtype holds both int64 and uint64. Where the signed one is negative, it compares as 0 does with 1."""
    (signed,) = (value for value in values if value.dtype.kind == "i")
    is_negative = ops.compare("LT", signed, ops.constant(0, signed.dtype, signed.shape))
    ranks = (ops.constant(value is not signed, np.dtype(np.uint64), signed.shape) for value in values)
    pair = (ops.select(is_negative, rank, ops.convert(value, rank.dtype)) for rank, value in zip(ranks, values))
    return ops.compare(direction, *pair)


def in_jax(ufunc: np.ufunc, dtype: DType) -> Any:
    """The JAX function that does what the ufunc does to operands of this dtype."""
    function = _CORRECTED.get((ufunc, dtype.kind)) or getattr(jnp, ufunc.__name__, None)
    if function is not None and getattr(np, ufunc.__name__, None) is ufunc:
        return function
    from jax.scipy import special  # slow to import, and seldom needed

    if not hasattr(special, ufunc.__name__):
        raise TraceError(f"the ufunc {ufunc.__name__} is not supported on traced arrays")
    return getattr(special, ufunc.__name__)


def _zero_for_zero_divisor(divide: Callable[..., Any]) -> Callable[..., Any]:
    """It never divides by 0, on which the compiler in jaxlib 0.10 can end the process."""
    return lambda a, b: divide(jnp.where(b == 0, 0, a), jnp.where(b == 0, 1, b))


def _zeros_signed_like(value: Any, sign: Any) -> Any:
    return with_slopes_of(value, jnp.where(value == 0, jnp.copysign(0, sign), value))


def _exact_at_whole_powers(logarithm: Callable[..., Any], base: int, a: Any) -> Any:
    """JAX scales the natural logarithm, which makes that of 1000 to base 10 a little less than 3."""
    result, limits = logarithm(a), np.finfo(a.dtype)
    lowest, highest = math.ceil(math.log(limits.tiny, base)), math.floor(math.log(float(limits.max) * 0.99, base))
    whole = jnp.clip(jnp.rint(result), lowest, highest)
    # A table takes a fraction of the time that `jnp.power` does, and is right to the last place.
    powers = np.array([float(Fraction(base) ** exponent) for exponent in range(lowest, highest + 1)], a.dtype)
    is_power = jnp.take(powers, whole.astype(np.int32) - lowest, mode="clip") == a
    return with_slopes_of(result, jnp.where(is_power, whole, result))


def _floor_divide(a: Any, b: Any) -> Any:
    return _zeros_signed_like(jnp.where(b == 0, a / b, a // b), a / b)


def _remainder(a: Any, b: Any) -> Any:
    return _zeros_signed_like(a % b, b)


def _ignoring_nan(choose: Callable[..., Any], a: Any, b: Any) -> Any:
    """At a tie, the derivative is shared, as that of `maximum` is."""
    return choose(jnp.where(jnp.isnan(a), b, a), jnp.where(jnp.isnan(b), a, b))


# Where `jax.numpy` differs from NumPy.
_CORRECTED: dict[tuple[np.ufunc, str], Callable[..., Any]] = {
    **{
        (ufunc, kind): _zero_for_zero_divisor(getattr(jnp, ufunc.__name__))
        for ufunc in (np.floor_divide, np.remainder, np.fmod, np.divmod)
        for kind in "iu"
    },
    **{(ufunc, "c"): function for ufunc, function in (complex_order.UFUNCS | complex_functions.UFUNCS).items()},
    **{(np.power, kind): integer_power for kind in "iu"},
    (np.log2, "f"): functools.partial(_exact_at_whole_powers, jnp.log2, 2),
    (np.log10, "f"): functools.partial(_exact_at_whole_powers, jnp.log10, 10),
    (np.exp2, "f"): lambda a: jnp.power(2, a),
    (np.floor_divide, "f"): _floor_divide,
    (np.remainder, "f"): _remainder,
    (np.divmod, "f"): lambda a, b: (_floor_divide(a, b), _remainder(a, b)),
    (np.modf, "f"): lambda a: (_zeros_signed_like(jnp.where(jnp.isinf(a), 0, a - jnp.trunc(a)), a), jnp.trunc(a)),
    (np.fmax, "f"): functools.partial(_ignoring_nan, jnp.maximum),
    (np.fmin, "f"): functools.partial(_ignoring_nan, jnp.minimum),
    (np.sign, "f"): lambda a: jnp.where(a == 0, 0, jnp.sign(a)),
    (np.reciprocal, "i"): lambda a: jnp.where(abs(a) == 1, a, 0),
}


def _outer(ufunc: np.ufunc, left: Any, right: Any, **options: Any) -> Any:
    left, right = (item if is_traced(item) else np.asarray(item) for item in map(operands.operand, (left, right)))
    shape = (*left.shape, *right.shape)
    if is_traced(left) and shape:
        spread = wrap(ops.broadcast(left.read(), shape, range(left.ndim)))
        return memory_order.as_numpys(ufunc(spread, right, **options), ufunc.outer, left, right, **options)
    return ufunc(left.reshape(left.shape + (1,) * right.ndim) if shape else left, right, **options)


METHODS["outer"] = _outer
