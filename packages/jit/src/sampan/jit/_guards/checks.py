"""Checks, in every call, that Python's state is what a trace saw."""

from __future__ import annotations

import gc
import operator
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

from sampan.jit._guards.changes import ABSENT, BOOKKEEPING, Buffer, Cells, Change, Fields, is_same
from sampan.jit._guards.state import LARGEST, State

describe = operator.attrgetter("_shape", "_dtype_code", "_device", "stop_gradient")
"""Return all that a trace depends on in a tensor that is not an argument."""


def _members(kind: type) -> dict[str, Any]:
    """Return the dict behind ``vars(kind)``, which is several times as fast to read."""
    members: dict[str, Any] = gc.get_referents(vars(kind))[0]
    return members


class Guards:
    """All of a State but the ``exempt`` places, laid out so that the loops run in C."""

    def __init__(self, state: State, exempt: Iterable[Change]) -> None:
        skipped = {change.slot for change in exempt}
        edited = {place for place, _ in skipped}
        fast: list[tuple[Any, Any, Any]] = []
        slow: list[tuple[Any, Any, Any]] = []
        sized: list[tuple[Any, list[Any]]] = []
        for table in state.tables:
            place = _members(table.place) if isinstance(table.place, type) else table.place
            for key in table.keys:
                if (id(table.place), key) not in skipped:
                    entry = place, key, table.before.get(key, ABSENT)
                    (fast if isinstance(place, dict) else slow).append(entry)
            if isinstance(place, dict) and not table.is_shared and id(table.place) not in edited:
                added = [key for key in BOOKKEEPING if key in place and key not in table.before]
                sized.append((place, [*table.before, *added]))
        sized += [(s.place, s.before) for s in state.sequences if id(s.place) not in edited]

        self._empty = [place for place, items in sized if not items]
        self._sized = [place for place, items in sized if items]
        self._sizes = [len(items) for _, items in sized if items]
        small = [(place, items) for place, items in sized if 0 < len(items) <= LARGEST]
        named = [each for each in small if all(type(item) is str for item in each[1])]
        others = [each for each in small if not all(type(item) is str for item in each[1])]
        self._named = [place for place, _ in named]
        self._names = [name for _, names in named for name in names]
        self._sequences = [place for place, _ in others]

        # A descriptor's getter is much faster than the mapping over it, but fails if it is unset.
        fields = [e for e in slow if e[2] is not ABSENT]
        self._owners = [p.cells[key] if type(p) is Cells else p.owner for p, key, _ in fields]
        self._fields = [key if type(p) is Fields else "cell_contents" for p, key, _ in fields]
        self._unset = [(place, key) for place, key, value in slow if value is ABSENT]
        self._dicts, self._keys = [e[0] for e in fast], [e[1] for e in fast]
        self.expected = [e[2] for e in fast + fields] + [x for _, items in others for x in items]

        self._objects, self._types = state.objects, list(map(type, state.objects))
        self._classes = [_members(kind).values() for kind in state.library_classes]
        self._methods = list(chain.from_iterable(self._classes))
        self._buffers = state.buffers

    def hold(self) -> bool:
        """Return whether nothing has changed."""
        try:
            if (
                any(self._empty)
                or list(map(len, self._sized)) != self._sizes
                or list(chain.from_iterable(self._named)) != self._names
                or list(map(type, self._objects)) != self._types
                or list(chain.from_iterable(self._classes)) != self._methods
            ):
                return False
            now = [
                *map(dict.get, self._dicts, self._keys, repeat(ABSENT)),
                *map(object.__getattribute__, self._owners, self._fields),
                *chain.from_iterable(self._sequences),
            ]
        except (AttributeError, TypeError, ValueError):  # What took its place does not compare.
            return False
        if self._unset and any(key in place for place, key in self._unset):
            return False
        if self._buffers and not all(map(Buffer.holds, self._buffers)):
            return False
        return all(map(operator.is_, now, self.expected)) or all(map(is_same, now, self.expected))
