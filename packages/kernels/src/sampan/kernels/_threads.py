"""Decides how many threads the kernels use."""

import contextlib
import operator
import os
from collections.abc import Iterator

from sampan.kernels import _native
from sampan.kernels.platform import cores, cpu_quotas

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


def default_thread_count() -> int:
    """Return ``OMP_NUM_THREADS`` if it is a count, and else the cores this process may use."""
    # OpenMP takes a list with one count for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return min(int(requested), _MOST_THREADS)
    return min(len(cores()), _MOST_THREADS, *cpu_quotas())


set_num_threads(default_thread_count())
