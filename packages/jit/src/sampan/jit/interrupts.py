"""Keeps Ctrl-C from leaving a thread in the middle of a conversion.

It can arrive between any two instructions, those of a ``finally`` or an ``__exit__`` included.
"""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from sampan.core import set_grad_enabled
from sampan.kernels import _native

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def with_cleanup(work: Callable[[], _Result], clean_up: Callable[[], None]) -> _Result:
    """Return ``work()``, and then see ``clean_up`` through. It must be safe to repeat."""
    try:
        try:
            return work()
        finally:
            clean_up()
    except KeyboardInterrupt as interrupt:
        _release_frames(interrupt)
        clean_up()
        raise


def restores_modes(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Have an interrupted call leave the thread's mode and its gradient mode as it found them."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        mode, records = _native.get_mode(), _native.is_grad_enabled()
        try:
            return function(*args, **kwargs)
        except KeyboardInterrupt as interrupt:
            _release_frames(interrupt)
            _native.set_mode(mode)
            set_grad_enabled(records)
            raise

    return call


def _release_frames(interrupt: BaseException) -> None:
    # A context manager that was cut off would finish, and set its mode, whenever it is collected.
    traceback.clear_frames(interrupt.__traceback__)
