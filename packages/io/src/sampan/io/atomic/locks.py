"""Locks, which tell a save that is under way from one whose process has died, and syncing."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

HIDDEN = ".sampan-"
"""How the names begin of all that a save keeps beside its files."""


@contextlib.contextmanager
def locked(file: BinaryIO, operation: int) -> Iterator[bool]:
    """Hold an ``flock``, and yield whether the file system has locks."""
    try:
        fcntl.flock(file, operation)
        has_locks = True
    except BlockingIOError:
        raise
    except OSError:
        has_locks = False
    try:
        yield has_locks
    finally:
        if has_locks:  # Closing is not enough if a child was forked meanwhile.
            fcntl.flock(file, fcntl.LOCK_UN)


def is_linked(file: BinaryIO, path: Path) -> bool:
    """Return whether ``path`` still names the open ``file``."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def create_locked(path: Path) -> Iterator[BinaryIO]:
    """Create a file and hold its lock. Raise FileExistsError if there is one."""
    while True:
        with open(path, "xb") as file, locked(file, fcntl.LOCK_EX):
            # Until it was locked, another save could take it for abandoned and remove it.
            if is_linked(file, path):
                yield file
                return


def sync_folder(folder: Path) -> None:
    """Make a folder's entries survive a power cut, where the file system can."""
    with contextlib.suppress(PermissionError):  # A folder may be writable yet not readable.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise
        finally:
            os.close(descriptor)
