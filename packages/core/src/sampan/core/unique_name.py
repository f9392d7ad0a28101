"""Names for parameters and variables, numbered as Paddle numbers them."""

from __future__ import annotations

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterator

from sampan.core.dispatch.modes import overridable

__all__ = ["UniqueNameGenerator", "generate", "guard", "switch"]


class UniqueNameGenerator:
    """Gives ``key_0``, ``key_1`` and so on for each key."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self._counters: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)

    def __call__(self, key: str) -> str:
        """Return the next name for ``key``."""
        return f"{self.prefix}{key}_{next(self._counters[key])}"


class _Current(threading.local):
    # The main thread's serves every thread that has not switched to one of its own.
    generator = UniqueNameGenerator()


_current = _Current()


@overridable
def generate_name(key: str) -> str:
    """Return ``key`` with the next unused number."""
    return _current.generator(key)


generate = generate_name


def switch(new_generator: UniqueNameGenerator | None = None) -> UniqueNameGenerator:
    """Number names with ``new_generator``, or from zero, and return the previous generator."""
    previous, chosen = _current.generator, new_generator or UniqueNameGenerator()
    if threading.current_thread() is threading.main_thread():
        _Current.generator = chosen
    elif chosen is _Current.generator:
        vars(_current).clear()
    else:
        _current.generator = chosen
    return previous


@contextlib.contextmanager
def guard(new_generator: UniqueNameGenerator | str | None = None) -> Iterator[None]:
    """Number names separately inside the block. A string becomes their prefix."""
    if isinstance(new_generator, str):
        new_generator = UniqueNameGenerator(new_generator)
    previous = switch(new_generator)
    try:
        yield
    finally:
        switch(previous)
