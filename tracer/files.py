"""Replacing a file so that a crash leaves either the old contents or the new ones."""

import contextlib
import glob
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_LONGEST_STEM = 50  # characters: a draft's name must fit in 255 bytes


@contextlib.contextmanager
def saving(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file to write, which replaces the file at `path` once the block has ended without an error.

    A symbolic link is followed, and the file keeps its permissions. Until it is whole, the new file is a draft named
    `NAME.*.partial`. The next save removes the drafts of writers that were killed.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device, such as /dev/null, must stay what it is
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    _remove_abandoned_drafts(target)
    with _new_draft(target, 0o600 if old else 0o666) as (draft, file):
        with file:
            if old:
                _copy_permissions(target, old, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextlib.contextmanager
def _new_draft(target: Path, mode: int) -> Iterator[tuple[Path, BinaryIO]]:
    """An empty draft, which is locked until the block ends. The system drops the lock of a process that is killed."""
    while True:
        draft = target.with_name(f"{target.name[:_LONGEST_STEM]}.{uuid.uuid4().hex}.partial")
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(draft.unlink, missing_ok=True)
            file = cleanup.enter_context(open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)))
            if sys.platform != "win32":  # Windows does not let anyone remove an open file
                cleanup.callback(os.close, lock := os.dup(file.fileno()))  # the copy outlives the file's closing
                with contextlib.suppress(OSError):  # on a file system without locks, no draft is ever removed
                    fcntl.flock(lock, fcntl.LOCK_EX)
            if draft.exists():  # another writer may have removed it just before it was locked
                yield draft, file
                return


def _remove_abandoned_drafts(target: Path) -> None:
    for draft in target.parent.glob(f"{glob.escape(target.name[:_LONGEST_STEM])}.{'[0-9a-f]' * 32}.partial"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:  # the lock fails while its writer lives
            if sys.platform != "win32":
                fcntl.flock(cleanup.enter_context(draft.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()


def _copy_permissions(target: Path, old: os.stat_result, draft: Path) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # the group must be one of the user's, and only root may change the owner
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    with contextlib.suppress(OSError):  # some file systems keep no permissions
        shutil.copystat(target, draft)  # this copies an access list too
