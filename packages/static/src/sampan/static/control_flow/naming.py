"""Names for code that is traced more than once."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator

from sampan.core import unique_name
from sampan.core.dispatch.source_location import Location

__all__ = ["SameNames"]


class SameNames(unique_name.UniqueNameGenerator):
    """Gives each tracing of some code the same names, so that it declares its parameters once.

    Names go by the line that asks, since a layer that is built on first use asks only once.
    """

    def __init__(self) -> None:
        super().__init__()
        self._given: dict[tuple[str, Location], list[str]] = collections.defaultdict(list)
        self._taken = collections.Counter[tuple[str, Location]]()

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        """Return the context for one tracing."""
        self._taken.clear()
        self._outer = unique_name.switch(self)
        try:
            yield
        finally:
            unique_name.switch(self._outer)

    def __call__(self, key: str) -> str:
        """Return the name that an earlier tracing got here, or else a new one."""
        site = key, Location.of_caller()
        if self._taken[site] == len(self._given[site]):
            self._given[site].append(self._outer(key))
        self._taken[site] += 1
        return self._given[site][self._taken[site] - 1]
