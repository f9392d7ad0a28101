"""Fetches weights and data into a cache."""

from __future__ import annotations

import os
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from sampan.io.download import cache_folder, download
from sampan.io.reading import open_tar, open_with_progress

__all__ = ["get_path_from_url", "get_weights_path_from_url", "is_url"]

WEIGHTS_HOME = str(cache_folder("hapi", "weights"))


def is_url(path: str) -> bool:
    """Return whether ``path`` is an http or https address."""
    return path.startswith(("http://", "https://"))


def get_path_from_url(
    url: str,
    root_dir: str,
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """Return the local copy of ``url``, or what it unpacks to.

    Args:
        url: An http or https address.
        root_dir: The folder to keep it in.
        md5sum: The MD5 sum that it must have. A copy with another is fetched again.
        check_exist: Whether a copy that is there already serves.
        decompress: Whether to unpack a tar or zip archive.
        method: A hint, which changes nothing.

    >>> with open("words.txt", "w") as copy:
    ...     print("already here", file=copy)
    >>> paddle.utils.download.get_path_from_url("https://example.com/words.txt", ".")
    './words.txt'
    """
    path = download(url, os.path.join(root_dir, url.rpartition("/")[2]), md5sum, reuse=check_exist)
    is_archive = decompress and (tarfile.is_tarfile(path) or zipfile.is_zipfile(path))
    return _decompress(path) if is_archive else path


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """Do `get_path_from_url` in the cache of weights."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


def _destination(archive: Path, names: Iterable[str]) -> tuple[Path, Path]:
    """Return where to unpack, and the result: the one thing inside, or else a new folder."""
    tops = {Path(name).parts[0] for name in names if Path(name).parts}
    if len(tops) == 1:
        return archive.parent, archive.parent / tops.pop()
    return (archive.with_suffix(""),) * 2


def _decompress(fname: str) -> str:
    """Unpack an archive beside itself. No member leads out of that folder."""
    if zipfile.is_zipfile(fname):
        with open_with_progress(fname, "Unpacking") as file, zipfile.ZipFile(file) as zipped:
            folder, result = _destination(Path(fname), zipped.namelist())
            zipped.extractall(folder)
    else:
        with open_tar(fname) as tarred:
            folder, result = _destination(Path(fname), tarred.getnames())
        with open_tar(fname, "Unpacking") as tarred:
            tarred.extractall(folder, filter="data")
    return str(result)


def _get_unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """Return the first endpoint of each machine."""
    return {*{each.partition(":")[0]: each for each in sorted(trainer_endpoints)[::-1]}.values()}
