"""Opens large files and archives with a progress bar that follows the position in them."""

from __future__ import annotations

import contextlib
import io
import os
import tarfile
from collections.abc import Callable, Iterator

from sampan.core.progress import progress
from sampan.io.atomic.save import PathLike

__all__ = ["open_tar", "open_with_progress"]


class _Reader(io.BufferedReader):
    advance: Callable[[int], object]
    position = 0

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        before, self.position = self.position, self.tell()
        self.advance(self.position - before)
        return data


@contextlib.contextmanager
def open_with_progress(path: PathLike, verb: str = "Reading") -> Iterator[io.BufferedReader]:
    """Open a file for reading bytes. The bar's label is ``verb`` and the file's name."""
    label = f"{verb} {os.path.basename(path)}"
    with (
        _Reader(io.FileIO(os.fspath(path))) as file,
        progress(label, os.path.getsize(path)) as advance,
    ):
        file.advance = advance
        yield file


@contextlib.contextmanager
def open_tar(path: PathLike, verb: str = "Reading") -> Iterator[tarfile.TarFile]:
    """Do `open_with_progress` for a tar archive, compressed or not."""
    with open_with_progress(path, verb) as file, tarfile.open(fileobj=file) as archive:
        yield archive
