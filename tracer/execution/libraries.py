"""The libraries that a module's custom calls need, such as LAPACK and cuSOLVER."""

import contextlib
import functools
import re
from collections.abc import Collection, Iterator

import jax
import numpy as np
from jax.extend.mlir import ir

from tracer.errors import ModuleError
from tracer.ir import editing
from tracer.tracing.jax_settings import jax_settings

# The platform of the targets that JAX only sets up when it lowers a call to them, by the start of their names.
_LOADED_LATE = {"lapack_": "cpu", "cuhybrid_": "cuda", "hiphybrid_": "rocm"}


def load_for(module: ir.Module) -> None:
    """A module from a file was lowered by another process, so this one may not have set up what it calls."""
    if editing.calls_python(module):
        raise ModuleError("the module calls back into the Python process that made it, so it cannot run here")
    load_targets(editing.custom_call_targets(module))


def load_targets(targets: Collection[str]) -> None:
    """Set up the libraries that serve these custom calls."""
    for prefix, platform in _LOADED_LATE.items():
        if any(target.startswith(prefix) for target in targets):
            _load(platform)


@functools.cache
def _load(platform: str) -> None:
    """Eigenvalues need all of them: a GPU finds those with LAPACK's help."""
    with jax_settings():
        jax.jit(jax.numpy.linalg.eig).trace(np.eye(2, dtype=np.float32)).lower(lowering_platforms=(platform,))


@contextlib.contextmanager
def naming_what_is_missing() -> Iterator[None]:
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if not (missing := re.search(r"No FFI handler registered for (\S+)", str(error))):
            raise
        raise ModuleError(
            f"the module calls {missing[1]}, which jax {jax.__version__} does not have on this device. It was made for "
            "another platform or with a newer JAX: run it there, or make it again here"
        ) from None
