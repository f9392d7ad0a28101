"""Reads that see one version of a save, although another may replace it meanwhile."""

from __future__ import annotations

import contextlib
import contextvars
import errno
import functools
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, ParamSpec, TypeVar

from sampan.io.atomic.commit_folder import files_under
from sampan.io.atomic.journal import pending
from sampan.io.atomic.save import PathLike, check_name, follow_link

_P = ParamSpec("_P")
_T = TypeVar("_T")
_ATTEMPTS = 100

# Tells a file from the one that replaces it, and is None where there is no regular file.
_Identity = tuple[int, int, int] | None


def _identity(status: os.stat_result) -> _Identity:
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_ino, status.st_size, status.st_mtime_ns) if is_file else None


class _Snapshot:
    """Finds saved files, and remembers which it found."""

    def __init__(self) -> None:
        self.pending = functools.cache(pending)
        self.seen: set[tuple[Path, str, _Identity]] = set()

    def _sources(self, folder: Path, name: str) -> list[Path]:
        """Return where the file may be. A staged one can be moved into place at any moment."""
        path = folder / name
        real = follow_link(path)
        for parent, key in ((folder, name), (real.parent, real.name)):
            if key in (remaining := self.pending(parent)):
                return [] if (staged := remaining[key]) is None else [staged, path]
        return [path]

    def identify(self, folder: Path, name: str) -> _Identity:
        found = None
        for source in self._sources(folder, name):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                found = _identity(source.stat())
                break
        self.seen.add((folder, name, found))
        return found

    def open(self, folder: Path, name: str) -> BinaryIO:
        for source in self._sources(folder, name):
            with contextlib.suppress(FileNotFoundError):
                file = open(source, "rb")  # noqa: SIM115
                self.seen.add((folder, name, _identity(os.fstat(file.fileno()))))
                return file
        self.seen.add((folder, name, None))
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(folder / name))

    def replaced(self) -> Path | None:
        """Return a file that is no longer the one that was found."""
        now = _Snapshot()
        changed = (f / name for f, name, found in self.seen if now.identify(f, name) != found)
        return next(changed, None)


_current = contextvars.ContextVar[_Snapshot | None]("snapshot", default=None)


def consistent(read: Callable[_P, _T]) -> Callable[_P, _T]:
    """Decorate a function that reads several saved files, so that all are of one version.

    It runs again if a save replaced any of them meanwhile, so it must change nothing.
    """

    @functools.wraps(read)
    def retrying(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        if _current.get() is not None:
            return read(*args, **kwargs)
        for _ in range(_ATTEMPTS):
            token = _current.set(snapshot := _Snapshot())
            try:
                result = read(*args, **kwargs)
            except Exception:
                if (path := snapshot.replaced()) is None:
                    raise
            else:
                if (path := snapshot.replaced()) is None:
                    return result
            finally:
                _current.reset(token)
        raise OSError(f"{path} was saved again during each of {_ATTEMPTS} attempts to load it.")

    return retrying


def _snapshot() -> _Snapshot:
    return _current.get() or _Snapshot()


def _split(path: PathLike, name: str | None) -> tuple[Path, str]:
    path = Path(path)
    return (path.parent, path.name) if name is None else (path, str(check_name(name)))


def open_saved(path: PathLike, name: str | None = None) -> BinaryIO:
    """Open for reading the last saved version of ``path``, or of the file ``name`` inside it."""
    return _snapshot().open(*_split(path, name))


def is_saved(path: PathLike, name: str | None = None) -> bool:
    """Return whether `open_saved` would find a regular file."""
    return _snapshot().identify(*_split(path, name)) is not None


@consistent
def list_saved(folder: PathLike) -> list[str]:
    """Return the sorted names of the files at any depth in ``folder``, hidden ones aside."""
    names = {*_snapshot().pending(Path(folder)), *files_under(Path(folder))}
    return sorted(name for name in names if "/." not in f"/{name}" and is_saved(folder, name))
