"""Refusing what cannot fit in memory, before the operating system ends the process for it."""

import contextlib
import contextvars
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import jax

from tracer.errors import MemoryLimitError
from tracer.tracing.frames import is_tracing

_VARIABLE = "HLO_TRACER_MEMORY"
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller: Linux's version 2, and 1
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")

_DUMP = object()
_target = contextvars.ContextVar[Any]("target", default=_DUMP)


@contextlib.contextmanager
def to_run_on(device: Any) -> Iterator[None]:
    """Around a trace that will run here. Any other may be meant for a larger machine."""
    token = _target.set(device)
    try:
        yield
    finally:
        _target.reset(token)


def require_memory(nbytes: int, what: str, plain_copies: int = 1) -> None:
    """Raise a `MemoryLimitError` if the host, or in a trace its devices together, cannot hold `what`.

    Outside a trace there must be room for `plain_copies` of it. A trace for `code_hlo` is never refused.
    """
    if not is_tracing():
        _require(nbytes, what, _host_memory(), "this process", plain_copies)
    elif (device := _target.get()) is not _DUMP:
        _require(nbytes, what, *_memory_of(device))


def bytes_of_program(compiled: Any) -> int:
    """By XLA's own account of the buffers on one device."""
    if (found := compiled.memory_analysis()) is None:
        return 0
    ends = found.argument_size_in_bytes + found.output_size_in_bytes - found.alias_size_in_bytes
    return int(ends + found.temp_size_in_bytes)


def check_program(nbytes: int, device: Any) -> None:
    _require(nbytes * _device_count(device), "the program", *_memory_of(device))


def _require(nbytes: int, what: str, limit: float, owner: str, copies: int = 1) -> None:
    if nbytes * copies > limit:
        again = f", {copies} times over while it is worked on" if nbytes <= limit else ""
        raise MemoryLimitError(
            f"{what} needs {nbytes:,} bytes ({_rounded(nbytes)}){again}, but {owner} can have {_rounded(limit)}"
        )


def _rounded(nbytes: float) -> str:
    power = min(int(math.log(max(nbytes, 1), 2)) // 10, len(_UNITS) - 1)
    return f"{nbytes / 1024**power:.4g} {_UNITS[power]}"


def _device_count(device: Any) -> int:
    return int(getattr(device, "num_devices", 1))


def _memory_of(device: Any) -> tuple[float, str]:
    """Of a device or a whole mesh, and what to call that. The CPU devices of one process share its memory."""
    device = device or jax.default_device.value
    if device is None or isinstance(device, str):
        device = jax.local_devices(backend=device)[0]
    local, count = list(getattr(device, "addressable_devices", [device])), _device_count(device)
    is_cpu = local[0].platform == "cpu"
    each = _host_memory() / len(local) if is_cpu else (local[0].memory_stats() or {}).get("bytes_limit", math.inf)
    return each * count, f"the {count} devices together" if count > 1 else "this process" if is_cpu else str(local[0])


def _host_memory() -> float:
    given = os.environ.get(_VARIABLE)
    try:
        return float(given) if given else _system_memory()
    except ValueError:
        raise ValueError(f"{_VARIABLE} is a count of bytes, such as 64e9 or inf, not {given!r}") from None


@functools.cache
def _system_memory() -> float:
    """The least of the machine's, `ulimit`'s, and that of each container or job that the process is in."""
    if os.name != "posix":  # Windows refuses an allocation that it cannot back
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_group_limits()]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def _group_limits() -> Iterator[int]:
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        for group in (path := PurePosixPath(own.lstrip("/")), *path.parents) if controller in _LIMIT_FILES else ():
            with contextlib.suppress(OSError, ValueError):  # the group is not mounted here, or its limit is "max"
                yield int((_GROUPS / controller / group / _LIMIT_FILES[controller]).read_text())
