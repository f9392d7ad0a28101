"""Fetches files into a cache, checked against their MD5 sums."""

from __future__ import annotations

import hashlib
import os
import urllib.request
from pathlib import Path

from sampan.core.progress import progress
from sampan.io.atomic.save import PathLike, atomic_file
from sampan.io.reading import open_with_progress

__all__ = ["cache_folder", "download", "md5file"]

_TIMEOUT_SECONDS = 60
# Small, so that the bar moves on a slow connection too.
_CHUNK = 1 << 16


def cache_folder(*parts: str) -> Path:
    """Return a folder of the cache that Paddle uses too."""
    return Path.home().joinpath(".cache", "paddle", *parts)


def md5file(fname: PathLike) -> str:
    """Return a file's MD5 sum.

    Args:
        fname: The file's path.

    >>> open("empty", "w").close()
    >>> paddle.dataset.common.md5file("empty")
    'd41d8cd98f00b204e9800998ecf8427e'
    """
    digest = hashlib.md5(usedforsecurity=False)
    with open_with_progress(fname, "Checking") as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def download(
    url: str, path: PathLike, md5: str | None = None, may_fetch: bool = True, reuse: bool = True
) -> str:
    """Return ``path``, after fetching it unless it is there, whole, and ``reuse`` holds.

    A bad download leaves none.
    """
    target = os.fspath(path)
    if reuse and os.path.isfile(target) and md5 in (None, md5 and md5file(target)):
        return target
    if not may_fetch:
        raise ValueError(f"{target} is missing or damaged, and downloading it is turned off.")
    if not url.startswith(("http://", "https://")):
        raise ValueError(f"{url!r} is not an http or https address.")
    digest = hashlib.md5(usedforsecurity=False)
    try:
        response = urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS)
    except OSError as error:
        raise OSError(f"Downloading {url} failed: {error}. Put the file at {target}.") from error
    label = f"Downloading {os.path.basename(target)}"
    with response, atomic_file(target) as file, progress(label, response.length) as advance:
        while chunk := response.read(_CHUNK):
            digest.update(chunk)
            file.write(chunk)
            advance(len(chunk))
        if response.length or md5 not in (None, digest.hexdigest()):
            raise ValueError(
                f"{url} came incomplete or with the MD5 sum {digest.hexdigest()}, not {md5}."
            )
    return target
