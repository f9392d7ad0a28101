"""Saves that happen whole or not at all, even across a crash.

Each file is written and synced in a staging folder beside its target, and then replaces the target
in one rename, so a file that was there is never missing or partial. A journal joins the renames of
several files.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import BinaryIO, TypeAlias

from sampan.io.atomic.journal import commit, recover
from sampan.io.atomic.locks import HIDDEN, sync_folder
from sampan.io.atomic.staging import stage

PathLike: TypeAlias = "str | os.PathLike[str]"


def check_name(name: str) -> PurePath:
    """Return ``name`` as a relative path, provided that it stays inside any folder."""
    parts = name.split("/")
    if "\0" in name or any(part in ("", ".", "..") or part.startswith(HIDDEN) for part in parts):
        raise ValueError(
            f"The name {name!r} is not allowed as a file's, as it is empty or reserved, or could "
            "lead outside its folder."
        )
    return PurePath(name)


def follow_link(path: Path) -> Path:
    """Return the file that ``path`` links to, or else ``path``."""
    return Path(os.path.realpath(path)) if os.path.islink(path) else path


class FileSet:
    """The files of one save, named relative to its folder. `atomic_files` makes one."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._stages: dict[Path, Iterator[Path]] = {}
        self._changes: dict[Path, Path | None] = {}

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Open the new version of the file ``name``, or of what it links to, for writing."""
        path = self.folder / check_name(name)
        with _reporting_target(path):
            if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
                with open(path, "wb") as file:
                    yield file
                return
            target = follow_link(path)
            if target.is_symlink():
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            _require_writable(target)
            staged = self._stage(target.parent)
            with _create_like(staged, target) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            self._changes[target] = staged

    def write(self, name: str, data: bytes) -> None:
        """Make ``data`` the new version of the file ``name``."""
        with self.open(name) as file:
            file.write(data)

    def remove(self, name: str) -> None:
        """Remove the file ``name``, which an earlier save may have left, along with this save."""
        path = self.folder / check_name(name)
        with _reporting_target(path):
            if path.parent.is_dir():
                recover(path.parent)  # A save that died may be about to add it.
            if path.is_file():
                _require_writable(path)
                self._changes[path] = None

    def _stage(self, folder: Path) -> Path:
        if folder not in self._stages:
            _make_folder(folder)
            self._stages[folder] = self._stack.enter_context(stage(folder))
        return next(self._stages[folder])


@contextlib.contextmanager
def atomic_files(folder: PathLike) -> Iterator[FileSet]:
    """Save several files in ``folder``, made if need be: all if the block ends well, else none."""
    with contextlib.ExitStack() as stack:
        files = FileSet(Path(folder), stack)
        yield files
        with _reporting_target(
            next(iter(files._changes)) if len(files._changes) == 1 else Path(folder)
        ):
            _make_folder(Path(folder))
            commit(files._changes)


@contextlib.contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that replaces ``path``, or what it links to, if the block ends well."""
    path = Path(path)
    with atomic_files(path.parent) as files, files.open(path.name) as file:
        yield file


def split_prefix(prefix: PathLike) -> tuple[str, str]:
    """Return the folder of a path that files' suffixes are added to, and how their names begin."""
    folder, stem = os.path.split(os.fspath(prefix))
    if not stem:
        raise ValueError(
            f"The path {os.fspath(prefix)!r} must end in a prefix for the files' names."
        )
    return folder or ".", stem


def _require_writable(target: Path) -> None:
    """Refuse what `open` would, since a rename asks only for the folder's permission."""
    if target.exists() and not os.access(target, os.W_OK, effective_ids=True):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _create_like(path: Path, original: Path) -> BinaryIO:
    """Create a file with the owner and permissions of ``original``, as far as they can be given."""
    try:
        status = original.stat()
    except FileNotFoundError:
        return open(path, "xb")
    import shutil  # Reading has no need of it, and it loads three compressors.

    opener = functools.partial(os.open, mode=status.st_mode & 0o777)
    file = open(path, "xb", opener=opener)  # noqa: SIM115
    steps: list[Callable[[], None]] = [
        lambda: os.chown(path, -1, status.st_gid),
        lambda: shutil.copystat(original, path),  # For access control lists.
        lambda: shutil.copymode(original, path),
        lambda: os.utime(path),
        lambda: os.chown(path, status.st_uid, -1),
    ]
    for step in steps:
        with contextlib.suppress(OSError):
            step()
    return file


@contextlib.contextmanager
def _reporting_target(target: Path) -> Iterator[None]:
    """Make a failure name the file that the caller knows, and not its stand-in."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        cause = os.strerror(error.errno)
        raise OSError(error.errno, f"Writing failed: {cause}", str(target)) from None


def _make_folder(folder: Path) -> None:
    missing = [inner for inner in (folder, *folder.parents) if not inner.is_dir()]
    for inner in reversed(missing):
        inner.mkdir(exist_ok=True)
        sync_folder(inner.parent)
