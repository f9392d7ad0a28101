"""The journal that makes several renames one change.

A save of several files writes a journal in each of their folders, renames the files into place and
removes the journal. If it dies between two renames, loads take the remaining files from where they
were staged, and the next save moves them. The journal holds a fingerprint of each file's old and
new contents, so it is void once anyone else writes one of them, as by copying a backup back.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sampan.io.atomic import commit_folder
from sampan.io.atomic.locks import HIDDEN, create_locked, is_linked, locked, sync_folder

STAGING = HIDDEN + "saving-"
_BLOCK, _BLOCKS = 4096, 1024
_HELD_OPEN = 16

Pending = dict[str, Path | None]
"""For each name in a folder, the staged file that is to replace it, or None if it is to go."""


class _Entry(NamedTuple):
    target: Path
    staged: Path | None
    old: str | None
    new: str | None


def _fingerprint(path: Path | None) -> str | None:
    """Hash a file, or evenly spaced blocks of a large one, so that a save need not read it all."""
    if path is None or not path.is_file():
        return None
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256(str(size).encode())
        for start in [*range(0, size, max(_BLOCK, size // _BLOCKS)), max(size - _BLOCK, 0)]:
            digest.update(os.pread(file.fileno(), _BLOCK, start))
    return digest.hexdigest()


def _path(folder: Path) -> Path:
    # In a folder such as /tmp, one user's journal must neither block nor redirect another's files.
    is_shared = folder.stat().st_mode & stat.S_ISVTX
    return folder / f"{HIDDEN}journal{f'-{os.geteuid()}' if is_shared else ''}"


def _is_trusted(journal: Path) -> bool:
    status = journal.lstat()
    is_own = journal.name.endswith("journal") or status.st_uid == os.geteuid()
    return is_own and stat.S_ISREG(status.st_mode)


def _encode(entries: Sequence[_Entry], folder: str) -> bytes:
    def relative(target: Path) -> str:
        parent = os.path.relpath(os.path.realpath(target.parent), folder)
        return os.path.join(parent, target.name)

    rows = [
        [relative(target), staged and str(staged.relative_to(target.parent)), old, new]
        for target, staged, old, new in entries
    ]
    return json.dumps(rows).encode()


def _decode(journal: Path) -> Iterator[_Entry]:
    for name, staged, old, new in json.loads(journal.read_bytes()):
        target = journal.parent / name
        source = None if staged is None else target.parent / staged
        # A journal may come with a downloaded folder, and must not lead outside it.
        if source and not (
            source.parent.parent == target.parent
            and source.parent.name.startswith(STAGING)
            and not (source.parent.is_symlink() or source.is_symlink())
        ):
            raise ValueError(f"{source} is not a staged file.")
        yield _Entry(target, source, old, new)


def _remaining(journal: Path) -> Pending:
    """Return what is left to do in the journal's folder, if the files are as the save left them."""
    try:
        entries = list(_decode(journal))
    except (FileNotFoundError, ValueError, TypeError, RecursionError):
        return {}  # A journal is whole before the first rename.
    remaining: Pending = {}
    has_begun = False
    for target, staged, old, new in entries:
        is_waiting = (staged or target).exists()
        if _fingerprint(target) not in ((old, new) if is_waiting else (new,)):
            return {}
        has_begun |= not is_waiting and staged is not None
        if is_waiting and target.parent == journal.parent:
            remaining[target.name] = staged
    return remaining if has_begun else {}


def pending(folder: Path) -> Pending:
    """Return the changes that an unfinished save has yet to make in ``folder``."""
    try:
        is_trusted = _is_trusted(journal := _path(folder))
    except OSError:
        is_trusted = False
    return _remaining(journal) if is_trusted else commit_folder.pending(folder)


def _move(staged: Path | None, target: Path) -> None:
    if staged is None:
        target.unlink(missing_ok=True)
    else:
        os.replace(staged, target)


def _finish(folder: Path, remaining: Pending) -> None:
    for name, staged in remaining.items():
        with contextlib.suppress(FileNotFoundError):  # Another save is finishing it too.
            _move(staged, folder / name)
    if remaining:
        sync_folder(folder)


def recover(folder: Path) -> None:
    """Wait for the renames of a save that is under way, or finish those of one that died."""
    _finish(folder, commit_folder.pending(folder))
    commit_folder.remove(folder)
    journal = _path(folder)
    with contextlib.suppress(FileNotFoundError):
        if not _is_trusted(journal):
            raise OSError(f"Writing failed: {journal} is in the way, and is not from a save.")
        with open(journal, "rb") as file, locked(file, fcntl.LOCK_SH):
            if is_linked(file, journal):
                _finish(folder, _remaining(journal))
                journal.unlink()


def _open_journal(folder: Path, stack: contextlib.ExitStack) -> BinaryIO:
    while True:
        try:
            return stack.enter_context(create_locked(_path(folder)))
        except FileExistsError:
            recover(folder)


def commit(changes: Mapping[Path, Path | None]) -> None:
    """Replace each target with its staged file, or remove it, as one change.

    After an exception, `recover` finishes or cancels it.
    """
    folders = {os.path.realpath(target.parent): target.parent for target in changes}
    for folder in folders.values():
        recover(folder)
    if len(changes) == 1:
        ((target, staged),) = changes.items()
        _move(staged, target)
        sync_folder(target.parent)
        return
    with contextlib.ExitStack() as stack:
        # Saves lock their folders in one order, so that two never wait for each other.
        journals = {real: _open_journal(folders[real], stack) for real in sorted(folders)}
        entries = [_Entry(t, s, _fingerprint(t), _fingerprint(s)) for t, s in changes.items()]
        # The first rename must show in the contents, or a restored backup would look begun.
        entries.sort(key=lambda each: (each.staged is None, each.old == each.new))
        for real, file in journals.items():
            file.write(_encode(entries, real))
            file.flush()
            os.fsync(file.fileno())
            sync_folder(folders[real])
        # An open file is freed when it is closed, which keeps that time out of the renames.
        for each in [each for each in entries if each.old][:_HELD_OPEN]:
            stack.enter_context(open(each.target, "rb"))
        for each in entries:
            _move(each.staged, each.target)
        for folder in folders.values():
            sync_folder(folder)
        for folder in folders.values():
            _path(folder).unlink(missing_ok=True)
