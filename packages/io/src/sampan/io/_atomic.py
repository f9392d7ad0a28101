"""Saves that happen whole or not at all, even across a crash.

A save writes and syncs its files in a *stage*, a hidden folder beside their targets::

    lock        locked for as long as the saving process lives
    new/NAME    a file to put in place
    gone/NAME   a file to remove

One file then replaces its target in one rename. Several cannot, so renaming the stage to
``.sampan-commit`` commits them together. From then on `open_saved` prefers what is in there, and if
the process dies before it has moved everything out, the next save to that folder finishes the job.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = "str | os.PathLike[str]"

_HIDDEN = ".sampan-"
_COMMIT = _HIDDEN + "commit"


def check_name(name: str) -> PurePath:
    """Return ``name`` as a relative path, provided that it stays inside any folder."""
    parts = name.split("/")
    if "\0" in name or any(part in ("", ".", "..") or part.startswith(_HIDDEN) for part in parts):
        raise ValueError(
            f"The name {name!r} is not allowed as a file's, as it is empty or reserved, or could "
            "lead outside its folder."
        )
    return PurePath(name)


class FileSet:
    """The files of one save, named relative to its folder. `atomic_files` makes one."""

    def __init__(self, folder: Path, stage: Path) -> None:
        self._folder, self._stage = folder, stage

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Open the new version of the file ``name`` for writing."""
        target, staged = self._folder / check_name(name), self._stage / "new" / name
        with _naming(target):
            if target.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            staged.parent.mkdir(parents=True, exist_ok=True)
            with open(staged, "xb") as file:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    os.chmod(staged, stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())

    def write(self, name: str, data: bytes) -> None:
        """Make ``data`` the new version of the file ``name``."""
        with self.open(name) as file:
            file.write(data)

    def remove(self, name: str) -> None:
        """Remove the file ``name``, which an earlier save may have left, along with this save."""
        if (self._folder / check_name(name)).is_file():
            marker = self._stage / "gone" / name
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


@contextlib.contextmanager
def atomic_files(folder: PathLike) -> Iterator[FileSet]:
    """Save several files in ``folder``, made if need be: all if the block ends well, else none."""
    folder = Path(folder)
    with _staging(folder) as stage:
        yield FileSet(folder, stage)
        with _naming(folder):
            for name in _files_under(stage / "new"):
                _make_folder((folder / name).parent)
            for inner, _, _ in os.walk(stage):
                _sync(Path(inner))
            _commit(folder, stage)
            _apply(folder)


@contextlib.contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that replaces ``path``, or what it links to, if the block ends well."""
    path = Path(path)
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with open(path, "wb") as file:
            yield file
        return
    path = path.resolve() if path.is_symlink() else path
    with _staging(path.parent) as stage:
        with FileSet(path.parent, stage).open(path.name) as file:
            yield file
        with _naming(path):
            _finish_pending(path.parent)
            os.replace(stage / "new" / path.name, path)
            _sync(path.parent)


def open_saved(path: PathLike, name: str | None = None) -> BinaryIO:
    """Open for reading the last saved version of ``path``, or of the file ``name`` inside it."""
    folder, relative = _split(path, name)
    if commit := _pending(folder):
        with contextlib.suppress(FileNotFoundError):
            return open(commit / "new" / relative, "rb")
        if (commit / "gone" / relative).is_file():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(folder / relative))
    return open(folder / relative, "rb")


def is_saved(path: PathLike, name: str | None = None) -> bool:
    """Return whether `open_saved` would find a regular file."""
    folder, relative = _split(path, name)
    if commit := _pending(folder):
        if (commit / "new" / relative).is_file():
            return True
        if (commit / "gone" / relative).is_file():
            return False
    return (folder / relative).is_file()


def list_saved(folder: PathLike) -> list[str]:
    """Return the sorted names of the files at any depth in ``folder``, hidden ones aside."""
    folder = Path(folder)
    commit = _pending(folder)
    names = {*(_files_under(commit / "new") if commit else ()), *_files_under(folder)}
    return sorted(name for name in names if "/." not in f"/{name}" and is_saved(folder, name))


def _split(path: PathLike, name: str | None) -> tuple[Path, PurePath]:
    path = Path(path)
    return (path.parent, PurePath(path.name)) if name is None else (path, check_name(name))


def _files_under(folder: Path) -> list[str]:
    return [
        os.path.relpath(os.path.join(inner, name), folder)
        for inner, _, names in os.walk(folder)
        for name in names
    ]


@contextlib.contextmanager
def _naming(target: Path) -> Iterator[None]:
    """Make a failure name the file that the caller knows, and not its stand-in."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        cause = os.strerror(error.errno)
        raise OSError(error.errno, f"Writing failed: {cause}", str(target)) from None


def _sync(folder: Path) -> None:
    with contextlib.suppress(PermissionError):  # A folder may be writable yet not readable.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise
        finally:
            os.close(descriptor)


def _make_folder(folder: Path) -> None:
    missing = [inner for inner in (folder, *folder.parents) if not inner.is_dir()]
    for inner in reversed(missing):
        inner.mkdir(exist_ok=True)
        _sync(inner.parent)


@contextlib.contextmanager
def _lock(stage: Path, wait: bool = True) -> Iterator[BinaryIO | None]:
    """Hold a stage's lock. Yield None if it is taken, or the file system has no locks."""
    with open(stage / "lock", "r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        except OSError:
            is_held = False
        try:
            yield file if is_held else None
        finally:
            if is_held:  # Closing is not enough if a child was forked meanwhile.
                fcntl.flock(file, fcntl.LOCK_UN)


@contextlib.contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Yield a locked, empty stage, once those of killed processes are cleared away."""
    # One per host, since locks on a network file system may not reach other hosts.
    stages = folder / f"{_HIDDEN}saving-{os.getuid()}-{os.uname().nodename}"
    stage = stages / os.urandom(8).hex()
    with contextlib.ExitStack() as stack:
        stack.callback(_discard, stage)
        with _naming(folder):
            _make_folder(folder)
            _make_stage(stage)
            stack.enter_context(_lock(stage))
            (stage / "new").mkdir()  # Only now can a free lock be taken to mean a dead process.
        for other in stages.iterdir():
            with contextlib.suppress(OSError):
                if other != stage and (other / "new").is_dir():
                    with _lock(other, wait=False) as is_abandoned:
                        if is_abandoned:
                            shutil.rmtree(other)
        yield stage


def _make_stage(stage: Path) -> None:
    while not stage.is_dir():
        if stage.parent.is_symlink():
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        with contextlib.suppress(FileExistsError):
            stage.parent.mkdir()
        with contextlib.suppress(FileNotFoundError):  # Another save has just tidied it away.
            stage.mkdir()
    (stage / "lock").touch()


def _discard(stage: Path) -> None:
    shutil.rmtree(stage, ignore_errors=True)
    with contextlib.suppress(OSError):
        stage.parent.rmdir()


def _pending(folder: Path) -> Path | None:
    """Return the folder's unfinished commit, unless it was planted there."""
    commit = folder / _COMMIT
    try:
        status = commit.lstat()
    except OSError:
        return None
    is_foreign = folder.stat().st_mode & stat.S_ISVTX and status.st_uid != os.getuid()
    has_links = any((commit / name).is_symlink() for name in ("", "lock", "new", "gone"))
    return None if is_foreign or has_links else commit


def _commit(folder: Path, stage: Path) -> None:
    for _ in range(1000):
        try:
            stage.rename(folder / _COMMIT)
            return _sync(folder)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
        _finish_pending(folder)
    raise OSError(f"Writing to {folder} failed: {_COMMIT} is in the way, and is not from a save.")


def _finish_pending(folder: Path) -> None:
    """Wait for a commit that is under way, or complete one whose process died."""
    if commit := _pending(folder):
        with contextlib.suppress(FileNotFoundError), _lock(commit) as lock:
            if lock is None or os.path.samestat(os.fstat(lock.fileno()), (commit / "lock").stat()):
                _apply(folder)


def _apply(folder: Path) -> None:
    """Put the committed files in place, and retire the commit."""
    commit = folder / _COMMIT
    new = _files_under(commit / "new")
    # Old files go first, so that a reader that knows nothing of commits never sees a mixture.
    for name in [*_files_under(commit / "gone"), *new]:
        (folder / name).unlink(missing_ok=True)
    for name in new:
        os.replace(commit / "new" / name, folder / name)
    for parent in {(folder / name).parent for name in new}:
        _sync(parent)
    spent = commit.rename(folder / f"{_HIDDEN}spent-{os.urandom(8).hex()}")
    _sync(folder)
    shutil.rmtree(spent, ignore_errors=True)
