"""What only Linux has, each with a portable path that ``SAMPAN_PORTABLE=1`` forces."""

import math
import os
import sys
from collections.abc import Callable, Iterator

__all__ = ["IS_LINUX", "START_METHOD", "at_fork", "cores", "cpu_quotas", "memory_file"]

IS_LINUX = sys.platform == "linux" and os.environ.get("SAMPAN_PORTABLE") != "1"
START_METHOD = "fork" if IS_LINUX else "spawn"
"""How workers start unless the program chooses. Paddle's scripts count on fork where it is safe."""


def at_fork(**handlers: Callable[[], object]) -> None:
    """Do `os.register_at_fork`, on a system that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**handlers)


def cores() -> set[int]:
    """Return the cores that this process may run on."""
    return set(os.sched_getaffinity(0) if IS_LINUX else range(os.cpu_count() or 1))


def _words(*path: str) -> list[str]:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="surrogateescape") as file:
            return file.read().split()
    except OSError:
        return []


def cpu_quotas(
    root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup"
) -> Iterator[int]:
    """Yield the CPU limits, in whole cores, of this process's cgroup and those above it."""
    if not IS_LINUX:
        return
    limits = [_words(root, "cpu/cpu.cfs_quota_us") + _words(root, "cpu/cpu.cfs_period_us")]
    group = next((line[3:] for line in _words(membership) if line.startswith("0::")), "")
    parts = group.split("/")
    limits += [_words(root, *parts[:depth], "cpu.max") for depth in range(len(parts) + 1)]
    for limit in limits:
        # No limit is spelled "max" in version 2 and "-1" in version 1.
        if len(limit) == 2 and all(word.isdecimal() and int(word) > 0 for word in limit):
            yield math.ceil(int(limit[0]) / int(limit[1]))


def memory_file(size: int) -> int:
    """Return the descriptor of a nameless file of ``size`` bytes, for processes to share."""
    # A Python that was built against an old C library lacks memfd_create.
    if IS_LINUX and hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("sampan-batch")
    else:
        import tempfile

        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    try:
        # The space is claimed, so that a shortage is an error now and not SIGBUS later.
        if IS_LINUX:
            os.posix_fallocate(descriptor, 0, size)
        else:
            with open(descriptor, "wb", closefd=False) as target:
                target.write(bytes(size))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
