"""A private folder of bounded size, whose files are read back whole or not at all."""

import contextlib
import dataclasses
import hashlib
import os
import re
import stat
import sys
import tempfile
from pathlib import Path

import platformdirs

_FOLDER_VARIABLE, _SIZE_VARIABLE = "HLO_TRACER_CACHE", "HLO_TRACER_CACHE_SIZE"
_OFF = {"off", "0", "false", "no", "none"}
_DEFAULT_SIZE, _LARGEST_ENTRY = 1e9, 64e6  # bytes
_MOST_ENTRIES = 1000  # each write lists the folder, which must stay quicker than compiling
_CHECKSUM_SIZE = hashlib.sha256().digest_size
# The user may name a folder that holds other files, so only entries and their drafts are ever removed.
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.xla(\.\w+\.partial)?")
# Opening an entry must neither follow a link nor wait on a pipe.
_OPEN_FLAGS = 0 if sys.platform == "win32" else os.O_NOFOLLOW | os.O_NONBLOCK


@dataclasses.dataclass(frozen=True)
class CacheFolder:
    """Entries are named by SHA-256 digests in hexadecimal. Any number of processes may share them, with no lock."""

    path: Path
    size: float

    @property
    def largest_entry(self) -> float:
        return min(self.size - _CHECKSUM_SIZE, _LARGEST_ENTRY)

    def read(self, name: str) -> bytes | None:
        """What was written under `name`, if it is still there and whole. A damaged entry is removed."""
        path = self._path_of(name)
        try:
            with open(path, "rb", opener=lambda file, flags: os.open(file, flags | _OPEN_FLAGS)) as file:
                # The open file is checked, since the folder may have been swapped after its own check.
                if not _is_private(os.fstat(file.fileno())):
                    return None
                checksum, contents = file.read(_CHECKSUM_SIZE), file.read(int(_LARGEST_ENTRY))
            if checksum != _checksum(name, contents):
                path.unlink()
                return None
        except OSError:
            return None
        with contextlib.suppress(OSError):  # a read-only folder still serves
            os.utime(path)
        return contents

    def write(self, name: str, contents: bytes) -> None:
        """Unlike `saving`, this makes a private file and does not wait for the disk: the checksum covers a crash."""
        if len(contents) > self.largest_entry:
            return
        path = self._path_of(name)
        descriptor, draft = tempfile.mkstemp(".partial", f"{path.name}.", self.path)
        try:
            with open(descriptor, "wb") as file:
                file.writelines([_checksum(name, contents), contents])
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
            self._evict()

    def _path_of(self, name: str) -> Path:
        return self.path / f"{name}.xla"

    def _evict(self) -> None:
        """Keep the most recently used files that fit. The draft of a writer that was killed ages like an entry."""
        files = []
        with os.scandir(self.path) as listing:
            for item in listing:
                with contextlib.suppress(FileNotFoundError):  # another process may be evicting too
                    if _OWN_FILE.fullmatch(item.name):
                        status = item.stat(follow_symlinks=False)
                        files.append((status.st_mtime_ns, status.st_size, item.path))
        total = 0
        for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
            total += size
            if total > self.size or count > _MOST_ENTRIES:
                with contextlib.suppress(OSError):
                    os.unlink(path)


def open_folder() -> CacheFolder | None:
    """The folder that the environment asks for, or None if the cache is off or the folder cannot be made or trusted."""
    given, size = os.environ.get(_FOLDER_VARIABLE, ""), _size()
    if given.lower() in _OFF or not size > 0:
        return None
    path = (
        Path(os.path.expanduser(given)) if given else platformdirs.user_cache_path("hlo-tracer", False) / "executables"
    )
    try:
        for folder in (*reversed(path.parents), path):
            if not folder.is_dir():
                folder.mkdir(0o700, exist_ok=True)
        return CacheFolder(path, size) if _is_private(path.stat()) else None
    except OSError:
        return None


def _size() -> float:
    try:
        return float(os.environ.get(_SIZE_VARIABLE, _DEFAULT_SIZE))
    except ValueError:  # no setting of the cache may stop a program
        return _DEFAULT_SIZE


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written it. Windows guards a user's folders with access lists instead."""
    if sys.platform == "win32":
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(name: str, contents: bytes) -> bytes:
    """It covers the name too, so that a whole entry under another's name counts as damaged."""
    digest = hashlib.sha256(name.encode())
    digest.update(contents)
    return digest.digest()
