"""All that an executable depends on besides its module: the software, the machine and their settings."""

import functools
import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
import numpy as np

from tracer import errors
from tracer.tracing.jax_settings import jax_settings

_CPU_INFO = Path("/proc/cpuinfo")
# These lines give the model and its features, on x86, Arm, POWER and RISC-V. Others, such as the clock's, vary.
_CPU_LINE = re.compile(r"(vendor_id|cpu family|model|model name|flags|Features|CPU \w+|cpu|isa)\s*:")
_VARIABLE_PREFIXES = ("XLA_FLAGS", "TF_XLA_", "NVIDIA_TF32_", "LIBTPU_", "NPROC", "PJRT_NPROC")
_CODE_SUFFIXES = tuple(importlib.machinery.all_suffixes())

# Every setting of JAX counts unless it is known to be harmless, so that those of a new release count too. The names
# are listed now, because compiling imports modules that add more.
_HARMLESS_SETTING = re.compile(r"cache|_log_|logging|traceback|pprint|^jax_(default_device|num_cpu_devices|platforms)$")
_SETTINGS = sorted(name for name in jax.config.values if not _HARMLESS_SETTING.search(name))


def _variables() -> list[tuple[str, str]]:
    return sorted((name, os.environ[name]) for name in os.environ if name.startswith(_VARIABLE_PREFIXES))


_IMPORT_TIME, _VARIABLES_AT_IMPORT = time.time_ns(), _variables()


def entry_name(key: str, device: Any) -> str | None:
    """A digest of `key` and of all that could change its executable on a JAX device, or None if that is not known."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if "xla_dump" in flags or "flagfile" in flags or flags[:1] not in ("", "-"):
        return None  # the user wants to watch XLA compile, or keeps the flags in a file
    sources = [_sources(folder) for folder in sorted(set(errors._library_folders))]
    if not all(sources):
        return None
    ingredients = (key, sources, _versions(), _device(device), _processor(), _thread_counts(), _settings())
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()


def _sources(folder: str) -> list[tuple[str, int, int, int]]:
    """The size and times of each file of a package's code, which are quicker to get than its text.

    The list is empty if a file has changed since the import, because this process may hold either version.
    """
    stamps, now = sorted(_stamp(path) for path in _code_files(folder)), time.time_ns()
    return [] if any(_IMPORT_TIME < moment <= now for stamp in stamps for moment in stamp[2:]) else stamps


def _code_files(folder: str) -> Iterator[str]:
    with os.scandir(folder) as listing:
        for item in listing:
            if item.name.endswith(_CODE_SUFFIXES):
                if item.is_file():  # an editor's lock may be a link to nothing
                    yield item.path
            elif item.name.isidentifier() and item.name != "__pycache__" and item.is_dir():
                yield from _code_files(item.path)


def _stamp(path: str) -> tuple[str, int, int, int]:
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _versions() -> tuple[Any, ...]:
    scipy = importlib.util.find_spec("scipy")  # importing it to ask for its version would take longer
    of_scipy = scipy and scipy.origin and _stamp(scipy.origin)
    return sys.version, np.__version__, jax.__version__, jaxlib.version.__version__, of_scipy


def _device(device: Any) -> tuple[Any, ...]:
    """An executable names its device by number, so each device has entries of its own."""
    plugins = None if device.platform == "cpu" else (_plugins(), getattr(device, "compute_capability", None))
    return device.platform, device.id, device.device_kind, device.client.platform_version, plugins


@functools.cache
def _plugins() -> list[tuple[str, str]]:
    points = importlib.metadata.entry_points(group="jax_plugins")
    return sorted((point.name, point.dist.version) for point in points if point.dist)


def _processor() -> tuple[str, ...]:
    """Machines may share a home folder. Where the system does not describe the processor, the host's name stands in."""
    lines = []
    if _CPU_INFO.exists():
        with _CPU_INFO.open() as file:
            lines = file.read(8192).partition("\n\n")[0].splitlines()
    return sys.platform, platform.machine(), *(list(filter(_CPU_LINE.match, lines)) or [platform.node()])


def _thread_counts() -> tuple[int | None, int | None]:
    """XLA splits a sum among the threads that it may use, which changes how the sum is rounded."""
    return os.cpu_count(), len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


def _settings() -> tuple[Any, ...]:
    """XLA reads its variables once, at some time after the import, so their values then and now both count."""
    with jax_settings():
        values = jax.config.values
    of_jax = [(name, values[name]) for name in _SETTINGS]
    return of_jax, jax.sharding.get_abstract_mesh(), _VARIABLES_AT_IMPORT, _variables()
