"""The settings under which we use JAX, whatever the user has chosen for their own JAX code."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax

_SETTINGS: tuple[tuple[Any, Any], ...] = (
    (jax.enable_x64, True),
    (jax.default_matmul_precision, "highest"),
    (jax.disable_jit, False),
    (jax.no_tracing, False),
    (jax.check_tracer_leaks, False),
    (jax.debug_nans, False),
    (jax.debug_infs, False),
    (jax.transfer_guard, "allow"),
    (jax.numpy_rank_promotion, "allow"),
    (jax.numpy_dtype_promotion, "standard"),
    (jax.threefry_partitionable, True),  # the other form draws other numbers from the same seed
)


@contextlib.contextmanager
def jax_settings() -> Iterator[None]:
    """Use JAX as the tracer does, on this thread: with 64 bits, NumPy's promotion and none of its debugging aids."""
    with contextlib.ExitStack() as stack:
        for setting, value in _SETTINGS:
            stack.enter_context(setting(value))
        yield


def settings_for_running() -> contextlib.AbstractContextManager[Any]:
    """Entering all the settings takes longer than a small program runs, and few of them reach a compiled one."""
    is_watched = (
        jax.debug_nans.value
        or jax.debug_infs.value
        or jax.transfer_guard_host_to_device.value
        or jax.transfer_guard_device_to_host.value
    )
    return jax_settings() if is_watched else jax.enable_x64(True)
