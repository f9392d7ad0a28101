"""Times the Python calls of a stretch of code. ``state`` and ``tracer_option`` are hints."""

from __future__ import annotations

import contextlib
import cProfile
import pstats
from collections.abc import Iterator

from paddle import _lazy
from sampan.core.arguments import require_choice

__all__ = ["profiler", "reset_profiler", "start_profiler", "stop_profiler"]

_ORDERS = ("default", "calls", "total", "max", "min", "ave")
_ROWS = 30
_running: list[cProfile.Profile] = []


def start_profiler(state: str, tracer_option: str = "Default") -> None:
    """Start timing, unless that has happened already."""
    require_choice("start_profiler", "state", state, ("CPU", "GPU", "All"))
    if not _running:
        _running.append(cProfile.Profile())
        _running[0].enable()


def reset_profiler() -> None:
    """Forget what has been timed so far."""
    if _running:
        _running.pop().disable()
        start_profiler("CPU")


def stop_profiler(sorted_key: str | None = None, profile_path: str = "/tmp/profile") -> None:
    """Print the costliest calls, and write all to ``profile_path`` in the format of `pstats`.

    They are in the order of their number for the key "calls", and of their total time for others.
    """
    require_choice("stop_profiler", "sorted_key", sorted_key or "default", _ORDERS)
    if _running:
        stats = pstats.Stats(_running.pop())
        stats.sort_stats("calls" if sorted_key == "calls" else "cumulative").print_stats(_ROWS)
        stats.dump_stats(profile_path)


@contextlib.contextmanager
def profiler(
    state: str,
    sorted_key: str | None = None,
    profile_path: str = "/tmp/profile",
    tracer_option: str = "Default",
) -> Iterator[None]:
    """Time the block, as `start_profiler` and `stop_profiler` do."""
    require_choice("profiler", "sorted_key", sorted_key or "default", _ORDERS)
    start_profiler(state, tracer_option)
    try:
        yield
    finally:
        stop_profiler(sorted_key, profile_path)


__getattr__, __dir__ = _lazy.attach(__name__)
