"""Progress bars for long jobs. They show only on a terminal, and only once a job proves slow."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

__all__ = ["progress"]

_DELAY_SECONDS = 2.0


@contextlib.contextmanager
def progress(label: str, total: int | None, unit: str = "B") -> Iterator[Callable[[int], object]]:
    """Give a function that adds to the work done. Adding 0 keeps the bar's clock running."""
    # Programs replace stderr with loggers that only write, which tqdm would take for terminals.
    is_terminal = getattr(sys.stderr, "isatty", bool)()
    # A job in the background would draw over what the program prints.
    if not is_terminal or threading.current_thread() is not threading.main_thread():
        yield lambda _: None
        return
    from tqdm import tqdm

    # tqdm's own monitor thread would make forks unsafe, and its lock fixes the start method.
    bar = type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
    options = {"delay": _DELAY_SECONDS, "leave": False, "miniters": 0, "unit_scale": unit == "B"}
    with bar(desc=label, total=total, unit=unit, **options) as shown:
        yield shown.update
