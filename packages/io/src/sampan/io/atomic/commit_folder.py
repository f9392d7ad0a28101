"""Reads the unfinished saves of format version 1, which committed by renaming a folder.

``.sampan-commit/new/NAME`` is a file to put in place, and ``gone/NAME`` marks one to remove. That
save removed all the old files before it moved in the first new one.
"""

from __future__ import annotations

import os
import stat
from pathlib import Path

from sampan.io.atomic.locks import HIDDEN


def files_under(folder: Path) -> list[str]:
    """Return the names of the files at any depth in ``folder``."""
    return [
        os.path.relpath(os.path.join(inner, name), folder)
        for inner, _, names in os.walk(folder)
        for name in names
    ]


def _find(folder: Path) -> Path | None:
    """Return the folder's commit, unless it was planted there."""
    commit = folder / f"{HIDDEN}commit"
    try:
        status = commit.lstat()
    except OSError:
        return None
    is_foreign = folder.stat().st_mode & stat.S_ISVTX and status.st_uid != os.geteuid()
    has_links = any((commit / name).is_symlink() for name in ("", "new", "gone"))
    return None if is_foreign or has_links else commit


def pending(folder: Path) -> dict[str, Path | None]:
    """Return the committed file for each name, or None for one that is to go."""
    if (commit := _find(folder)) is None:
        return {}
    new = {name: commit / "new" / name for name in files_under(commit / "new")}
    visible = [folder / name for name in new]
    if all(map(Path.is_file, visible)):
        # They are a whole version. If they were written since, they are the one that is wanted.
        committed = commit.stat().st_ctime_ns
        if not new or any(path.stat().st_ctime_ns > committed for path in visible):
            return {}
    gone = [name for name in files_under(commit / "gone") if not name.endswith(".pdopt")]
    return {**new, **dict.fromkeys(gone)}


def remove(folder: Path) -> None:
    """Remove a commit that has nothing pending."""
    if commit := _find(folder):
        import shutil

        shutil.rmtree(commit, ignore_errors=True)
