"""Decides how many threads the kernels use."""

import contextlib
import math
import operator
import os
from collections.abc import Iterator

from sampan.kernels import _native

_MOST_THREADS = 1024


def get_num_threads() -> int:
    """Return how many threads a kernel may use, the calling one included."""
    return _native.thread_count()


def set_num_threads(count: int) -> None:
    """Set how many threads a kernel may use, the calling one included."""
    if not 1 <= operator.index(count) <= _MOST_THREADS:
        raise ValueError(f"set_num_threads: count is {count}, but must be 1 to {_MOST_THREADS}.")
    _native.set_thread_count(count)


@contextlib.contextmanager
def using_threads(most: int) -> Iterator[None]:
    """Give this thread's kernels at most so many threads inside the block. 0 is no limit."""
    previous = _native.swap_thread_limit(min(most, _MOST_THREADS))
    try:
        yield
    finally:
        _native.swap_thread_limit(previous)


def _words(*path: str) -> list[str]:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="surrogateescape") as file:
            return file.read().split()
    except OSError:
        return []


def _cgroup_quotas(root: str, membership: str) -> Iterator[int]:
    """Yield the CPU limits, in whole cores, of this process's cgroup and those above it."""
    limits = [_words(root, "cpu/cpu.cfs_quota_us") + _words(root, "cpu/cpu.cfs_period_us")]
    group = next((line[3:] for line in _words(membership) if line.startswith("0::")), "")
    parts = group.split("/")
    limits += [_words(root, *parts[:depth], "cpu.max") for depth in range(len(parts) + 1)]
    for limit in limits:
        # No limit is spelled "max" in version 2 and "-1" in version 1.
        if len(limit) == 2 and all(word.isdecimal() and int(word) > 0 for word in limit):
            yield math.ceil(int(limit[0]) / int(limit[1]))


def default_thread_count(
    cgroup_root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup"
) -> int:
    """Return ``OMP_NUM_THREADS`` if it is a count, and else the cores this process may use."""
    # OpenMP takes a list with one count for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return min(int(requested), _MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS, *_cgroup_quotas(cgroup_root, membership))


set_num_threads(default_thread_count())
