"""The caching allocator's figures and controls, and that of Python's garbage collector."""

import contextlib
import gc
import sys
from collections.abc import Iterator
from typing import NamedTuple

from sampan.kernels import _native

# New objects between collections. Python's default is 700 or 2,000.
_DEFERRED_THRESHOLD = 200_000


class MemoryStats(NamedTuple):
    """Bytes in blocks of 64 KiB or more. Smaller ones come from ``malloc`` and are not counted."""

    live: int
    peak: int
    cached: int


def memory_stats() -> MemoryStats:
    """Return the bytes in use, the most that have been, and those kept idle for reuse."""
    return MemoryStats(*_native.memory_stats())


def empty_cache() -> None:
    """Return idle memory to the system, and start measuring the peak afresh."""
    _native.empty_cache()


@contextlib.contextmanager
def deferring_gc() -> Iterator[None]:
    """Collect garbage seldom while the block makes many objects that last, such as a graph's.

    What an import makes lasts for good, so a block that imports skips the young generations.
    """
    modules = len(sys.modules)
    youngest, *older = gc.get_threshold()
    # Zero turns collection off, and a high one may belong to such a block in another thread.
    if not 0 < youngest < _DEFERRED_THRESHOLD:
        yield
        return
    gc.set_threshold(_DEFERRED_THRESHOLD, *older)
    try:
        yield
    finally:
        if len(sys.modules) > modules and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # Into the oldest generation.
        if gc.get_threshold()[0] == _DEFERRED_THRESHOLD:
            gc.set_threshold(youngest, *gc.get_threshold()[1:])
