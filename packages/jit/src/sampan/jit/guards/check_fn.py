"""Checks, in every call, that Python's state is what a trace saw."""

from __future__ import annotations

import gc
import operator
from collections.abc import Iterable
from typing import Any

from sampan.jit.guards.snapshots import (
    BOOKKEEPING,
    MISSING,
    ClosureCells,
    Mutation,
    SlotFields,
    is_same,
)
from sampan.jit.guards.state import MAX_GUARDED_ITEMS, PythonState

tensor_metadata = operator.attrgetter("_shape", "_dtype_code", "_device", "stop_gradient")
"""Return all that a trace depends on in a tensor that is not an argument."""


def _members(kind: type) -> dict[str, Any]:
    """Return the dict behind ``vars(kind)``, which is several times as fast to read."""
    members: dict[str, Any] = gc.get_referents(vars(kind))[0]
    return members


class Guards:
    """Checks all of a PythonState but the ``exempt`` places.

    The checks are compiled into one expression, which is three times as fast as loops over them.
    Its text has only generated names, which stand for the objects.
    """

    def __init__(self, state: PythonState, exempt: Iterable[Mutation]) -> None:
        self.expected: list[Any] = []
        """The objects that must still be in their places."""
        self._terms = ["True"]
        self._scope: dict[str, Any] = {
            "is_same": is_same,
            "get": dict.get,
            "field": object.__getattribute__,
        }
        skipped = {change.slot for change in exempt}
        edited = {place for place, _ in skipped}
        for table in state.tables:
            place = _members(table.place) if isinstance(table.place, type) else table.place
            if isinstance(place, dict) and not table.is_shared and id(table.place) not in edited:
                added = [key for key in BOOKKEEPING if key in place and key not in table.before]
                self._require_items(place, [*table.before, *added])
            for key in table.keys:
                if (id(table.place), key) not in skipped:
                    self._require_entry(place, key, table.before.get(key, MISSING))
        for sequence in state.sequences:
            if id(sequence.place) not in edited:
                self._require_items(sequence.place, sequence.before)
        for each in state.objects:
            self._require("type({}) is {}", each, type(each))
        for kind in state.library_classes:
            self._require("[*{}] == {}", _members(kind).values(), [*vars(kind).values()])
        for buffer in state.buffers:
            self._require("{}.holds()", buffer)
        self._hold = eval("lambda: " + " and ".join(self._terms), self._scope)

    def _require(self, template: str, *things: Any) -> None:
        names = [f"_{id(thing)}" for thing in things]
        self._scope.update(zip(names, things, strict=True))
        self._terms.append(template.format(*names))

    def _require_items(self, place: Any, items: list[Any]) -> None:
        if not items:
            self._require("not {}", place)
        elif len(items) > MAX_GUARDED_ITEMS:
            self._require("len({}) == {}", place, len(items))
        elif all(type(item) is str for item in items):
            self._require("[*{}] == {}", place, items)
        else:
            self.expected += items
            self._require("{}({}, {})", _has_items, place, items)

    def _require_entry(self, place: Any, key: Any, value: Any) -> None:
        if value is MISSING:
            return self._require("{} not in {}", key, place)
        self.expected.append(value)
        if isinstance(place, ClosureCells):
            place, read = place.cells[key], "{0}.cell_contents"
        elif isinstance(place, SlotFields):
            place, read = place.owner, "field({0}, {1})"
        else:
            # Indexing a defaultdict could add to it.
            read = "{0}[{1}]" if type(place) is dict else "get({0}, {1}, get)"
        self._require(f"({read} is {{2}} or is_same({read}, {{2}}))", place, key, value)

    def hold(self) -> bool:
        """Return whether nothing has changed."""
        try:
            return bool(self._hold())
        except (AttributeError, KeyError, TypeError, ValueError):  # It is gone, or unlike itself.
            return False


def _has_items(place: Any, items: list[Any]) -> bool:
    return len(place) == len(items) and (
        all(map(operator.is_, place, items)) or all(map(is_same, place, items))
    )
