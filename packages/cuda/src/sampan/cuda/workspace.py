"""Temporary memory for libraries and for im2col, which each thread keeps from call to call."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from sampan.cuda.library import library

MOST_BYTES = 1 << 30
"""A kernel must make do with this much of each kind."""


class _Kept(threading.local):
    def __init__(self) -> None:
        # By device and kind: the stream whose order makes reuse safe, the size and the memory.
        self.blocks: dict[tuple[int, str], tuple[int, int, Any]] = {}


_kept = _Kept()


def workspace(device: int, kind: str, size: int) -> Any:
    """Return at least ``size`` bytes for the current stream, which the next caller gets too."""
    cuda = library(device).cuda
    stream, found = cuda.get_current_stream().ptr, _kept.blocks.get((device, kind))
    if found is None or found[0] != stream or found[1] < size:
        _kept.blocks.pop((device, kind), None)
        del found
        found = _kept.blocks[device, kind] = stream, size, cuda.alloc(size)
    return found[2]


def release_workspaces() -> None:
    """Give this thread's back to the pool."""
    _kept.blocks.clear()


@contextlib.contextmanager
def own_workspaces() -> Iterator[None]:
    """Keep what the block uses apart from what the thread uses before and after."""
    previous, _kept.blocks = _kept.blocks, {}
    try:
        yield
    finally:
        _kept.blocks = previous
