"""The caching allocator's figures and controls."""

from typing import NamedTuple

from sampan.kernels import _native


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
