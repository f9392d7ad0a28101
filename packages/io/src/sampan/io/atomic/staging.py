"""Where a save writes its files before they replace their targets.

Each user has a hidden folder beside the targets, which is there only during a save. In it a save
locks the file ``HOST-RANDOM`` for as long as it lives, and writes ``HOST-RANDOM.0`` and so on.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import itertools
import os
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from sampan.io.atomic.journal import STAGING, recover
from sampan.io.atomic.locks import HIDDEN, create_locked, locked

# A lock may not reach other hosts, so their files count as abandoned once they are this old.
_IDLE_SECONDS = 15 * 60
# A save looks this far for other users' leftovers, so that its cost is the same in a full folder.
_SEARCHED = 1000


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"


@contextlib.contextmanager
def stage(folder: Path) -> Iterator[Iterator[Path]]:
    """Yield unused paths on the file system of ``folder``, and remove what stays there."""
    area = folder / f"{STAGING}{os.geteuid()}"
    lock = area / f"{_host()}-{os.urandom(8).hex()}"
    _sweep(folder, area)
    with contextlib.ExitStack() as stack:
        stack.callback(_discard, lock)
        while True:
            if area.is_symlink():
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
            with contextlib.suppress(FileExistsError):
                area.mkdir()
            with contextlib.suppress(FileNotFoundError):  # Another save has just tidied it away.
                stack.enter_context(create_locked(lock))
                break
        yield (lock.with_suffix(f".{number}") for number in itertools.count())


def _discard(lock: Path) -> None:
    """Remove a save's files, unless its journal still needs them."""
    with contextlib.suppress(OSError):
        recover(lock.parent.parent)
        for path in [*lock.parent.glob(f"{lock.name}.*"), lock]:
            path.unlink(missing_ok=True)
        lock.parent.rmdir()


def _is_idle(paths: Sequence[Path]) -> bool:
    return all(time.time() - path.lstat().st_mtime > _IDLE_SECONDS for path in paths)


def _sweep(folder: Path, own: Path) -> None:
    """Remove what killed saves left, before this one needs the space."""
    areas = {own}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        names = (entry.name for entry in itertools.islice(entries, _SEARCHED))
        areas.update(folder / n for n in names if n.startswith((STAGING, f"{HIDDEN}spent-")))
    for area in areas:
        with contextlib.suppress(OSError):
            if area.is_symlink():
                continue
            if area.name.removeprefix(STAGING).isdigit():
                for name in {path.stem for path in area.iterdir()}:
                    _discard_if_abandoned(area / name)
                area.rmdir()
            elif _is_idle([area, *area.rglob("*")]):  # From format version 1.
                import shutil

                shutil.rmtree(area)


def _discard_if_abandoned(lock: Path) -> None:
    with contextlib.suppress(OSError):
        if not lock.is_file():
            return _discard(lock)
        with open(lock, "rb") as file, locked(file, fcntl.LOCK_SH | fcntl.LOCK_NB) as has_locks:
            is_dead = has_locks and lock.name.startswith(_host())
            if is_dead or _is_idle(list(lock.parent.glob(f"{lock.name}*"))):
                _discard(lock)
