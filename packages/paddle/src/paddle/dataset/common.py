"""The datasets' cache."""

from __future__ import annotations

import os

from sampan.io import download as _download
from sampan.io.download import md5file

__all__ = ["DATA_HOME", "download", "md5file"]

DATA_HOME = str(_download.cache_folder("dataset"))


def download(url: str, module_name: str, md5sum: str | None, save_name: str | None = None) -> str:
    """Return the path of the cached copy of ``url``, fetching it if need be."""
    path = os.path.join(DATA_HOME, module_name, save_name or url.rpartition("/")[2])
    return _download.download(url, path, md5sum)
