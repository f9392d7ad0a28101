"""Fetches files into a cache, checked against their MD5 sums."""

from __future__ import annotations

import hashlib
import os
import urllib.request
from pathlib import Path

from sampan.io.array_bytes import CHUNK
from sampan.io.atomic.save import PathLike, atomic_file

__all__ = ["cache_folder", "download", "md5file"]

_TIMEOUT_SECONDS = 60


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
    with open(fname, "rb") as file:
        while chunk := file.read(CHUNK):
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
    with response, atomic_file(target) as file:
        while chunk := response.read(CHUNK):
            digest.update(chunk)
            file.write(chunk)
        if response.length or md5 not in (None, digest.hexdigest()):
            raise ValueError(
                f"{url} came incomplete or with the MD5 sum {digest.hexdigest()}, not {md5}."
            )
    return target
