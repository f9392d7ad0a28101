"""Paddle 1.8's means to watch child processes and to clean up at exit."""

from __future__ import annotations

import atexit
import faulthandler
import os
import signal
from collections.abc import Callable, Iterable
from typing import ClassVar

from paddle.base.core import EnforceNotMet

_watched: dict[int, tuple[int, ...]] = {}


def _set_process_pids(key: int, pids: Iterable[int]) -> None:
    _watched[key] = tuple(pids)


def _erase_process_pids(key: int) -> None:
    _watched.pop(key, None)


def _set_process_signal_handler() -> None:
    """Let a child die of the signals that mean a crash, so that its parent sees which it was."""
    faulthandler.disable()
    for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def _throw_error_if_process_failed() -> None:
    """Raise if a watched child has failed. It is left for its owner to reap."""
    for key, pids in list(_watched.items()):
        for pid in pids:
            try:
                ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                continue
            if ended is not None and ended.si_status:
                _erase_process_pids(key)
                how = "exited with status" if ended.si_code == os.CLD_EXITED else "died of signal"
                raise EnforceNotMet(
                    f"FatalError: the loader's process {pid} {how} {ended.si_status}."
                )


class CleanupFuncRegistrar:
    """Calls functions once, at exit or when a signal ends the process."""

    _pending: ClassVar[dict[Callable[[], object], None]] = {}

    @classmethod
    def register(cls, function: Callable[[], object], signals: Iterable[int] = ()) -> None:
        """Call ``function`` at exit, and before whatever each of ``signals`` did until now."""
        if not callable(function):
            raise TypeError(f"{function!r} is not callable.")

        def once() -> None:
            if function in cls._pending:
                del cls._pending[function]
                function()

        def handle(number: int, frame: object) -> None:
            once()
            signal.signal(number, previous[number])
            signal.raise_signal(number)

        cls._pending[function] = None
        atexit.register(once)
        previous = {number: signal.signal(number, handle) for number in signals}
