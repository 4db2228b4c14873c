"""What a library built on the tracer may ask of the current trace."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import jax

from tracer.tracing import checks, scalars
from tracer.tracing.array import TracedArray, is_traced, wrap
from tracer.tracing.frames import active_frame, current_frame, local_device


class LinearForm(NamedTuple):
    """`scale * base + offset`, with plain `scale` and `offset`. Equal keys mean equal bases."""

    base: TracedArray
    key: Hashable
    scale: Any
    offset: Any


def linear_form(number: TracedArray) -> LinearForm:
    """A traced scalar as a multiple of another, plus a constant: for `2 * x[3] + 1`, the base is `x[3]`."""
    form = scalars.linear_form(number.read())
    return LinearForm(wrap(form.base), form.key, form.scale, form.offset)


def is_in_scope(array: Any) -> bool:
    """Whether `array` can be used here. A traced one cannot outside the function, loop body or branch that made it."""
    frame = active_frame.get()
    return not is_traced(array) or (frame is not None and array.buffer.frame in frame.lineage())


def require(holds: Any, message: str) -> None:
    """Raise a ValueError unless `holds`. If that is traced, the compiled call raises it."""
    if is_traced(holds):
        checks.require(holds.read(), ValueError, message)
    elif not holds:
        raise ValueError(message)


def limit_batch(count: int) -> None:
    """Ask an enclosing `vmap` to work through its batch this many elements at a time, on each device of its mesh."""
    for frame in current_frame().lineage():
        frame.batch_limit = max(min(frame.batch_limit or count, count), 1)


def expect_turns(count: int) -> None:
    """In a loop's body, tell about how often it will run. That only decides how soon the program is specialised."""
    current_frame().turns = count


def platform() -> str:
    """The platform that the current trace is for, such as "cpu" or "gpu"."""
    return platform_of(current_frame().program.device)


def platform_of(device: Any) -> str:
    device = local_device(device) or jax.default_device.value or jax.local_devices()[0]
    name = str(getattr(device, "platform", device))
    return "gpu" if name in ("cuda", "rocm") else name
