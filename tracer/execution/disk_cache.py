"""Keeping executables between processes. Whatever goes wrong here costs a compilation, and nothing else."""

import contextlib
import logging
import math
import os
import pickle
import re
import threading
from collections.abc import Iterator
from typing import Any, cast

import jax
import jaxlib.utils
from jax.experimental import serialize_executable

from tracer.execution import cache_folder, cache_key, devices, libraries, xla_tuning
from tracer.tracing.jax_settings import jax_settings

# In XLA's text, a large constant reads as `f64[8,512]{1,0} constant({...})`.
_LARGE_CONSTANT = re.compile(r" = [a-z]+(\d*)\w*\[([\d,]+)\]\S* constant\(\{\.\.\.\}\)")
_CUSTOM_CALL = re.compile(r'custom_call_target="([^"]+)"')
_OBJECT_FILE_START = b"\x7fELF\x02\x01\x01"
_ONLY_FATAL_LOGS = 3  # XLA's levels count up from 0, which is Python's INFO

_changing_log_level = threading.Lock()


def load(key: str, device: Any) -> jax.stages.Compiled | None:
    """The executable that any process stored for this key and device, if it is valid here."""
    with contextlib.suppress(Exception):
        if place := _find(key, device):
            folder, name, target = place
            if entry := folder.read(name):
                # JAX's own format is a pickle of machine code, so the only defence is the folder's: it returns
                # nothing that is damaged, or that another user could have written.
                is_on_twin, custom_calls, (code, in_tree, out_tree) = pickle.loads(entry)
                target = xla_tuning.synchronous_twin(device) if is_on_twin else target
                libraries.load_targets(custom_calls)
                with jax_settings(), _without_xla_logs():
                    loaded = serialize_executable.deserialize_and_load(code, in_tree, out_tree, target.client, [target])
                return cast(jax.stages.Compiled, loaded)
    return None


def store(key: str, compiled: jax.stages.Compiled, device: Any) -> None:
    """Keep an executable that was compiled for `device` or for its synchronous twin. `key` stands for its module."""
    with contextlib.suppress(Exception):
        if place := _find(key, device):
            folder, name, target = place
            executable: Any = compiled.runtime_executable()
            used, text = executable.local_devices(), executable.hlo_modules()[0].to_string()
            is_on_twin = used != [target]
            if is_on_twin and used != [xla_tuning.synchronous_twin(device)]:
                return
            # Serialising copies the constants several times, so their size is checked first.
            if _constant_bytes(text) > folder.largest_entry:
                return
            serialized = serialize_executable.serialize(compiled)
            if not _may_lack_code(serialized[0], target):
                folder.write(name, pickle.dumps((is_on_twin, set(_CUSTOM_CALL.findall(text)), serialized)))


def _find(key: str, device: Any) -> tuple[cache_folder.CacheFolder, str, Any] | None:
    """The folder, the entry's name and the JAX device, or None for a program that is not cached."""
    if isinstance(device, jax.sharding.NamedSharding) or jax.distributed.is_initialized():
        return None
    if not (folder := cache_folder.open_folder()):
        return None
    target = devices.find_device(device or jax.default_device.value or jax.default_backend())
    # A program that was given no device leaves its results free to move to another.
    name = cache_key.entry_name(f"{key} {device is None}", target)
    return (folder, name, target) if name else None


def _constant_bytes(text: str) -> int:
    constants = _LARGE_CONSTANT.findall(text)
    return sum(int(bits or 8) * math.prod(map(int, shape.split(","))) for bits, shape in constants) // 8


def _may_lack_code(serialized: bytes, device: Any) -> bool:
    """A CPU executable that came from JAX's own cache serialises without its machine code, and then fails when run."""
    may_be_from_jax = device.platform == "cpu" and jax.config.values["jax_compilation_cache_dir"] is not None
    return may_be_from_jax and _OBJECT_FILE_START not in serialized


@contextlib.contextmanager
def _without_xla_logs() -> Iterator[None]:
    """On some Intel processors XLA logs an error at each load, as it takes a tuning hint for a missing feature."""
    # XLA cannot be asked for its level, so that is worked out from the two settings that JAX takes it from.
    of_python = logging.getLevelNamesMapping()[jax.config.values["jax_logging_level"] or "NOTSET"]
    level = max(of_python - logging.INFO, 0) // 10 if of_python else int(os.environ.get("TF_CPP_MIN_LOG_LEVEL") or 0)
    with _changing_log_level:
        jaxlib.utils.absl_set_min_log_level(_ONLY_FATAL_LOGS)
        try:
            yield
        finally:
            jaxlib.utils.absl_set_min_log_level(level)
