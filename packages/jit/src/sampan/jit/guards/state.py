"""The Python state that a function can reach, as it was before the function ran."""

from __future__ import annotations

import types
from collections.abc import Iterator
from typing import Any

from sampan.core import Tensor
from sampan.jit.guards.snapshots import (
    ArraySnapshot,
    ClosureCells,
    DictSnapshot,
    Mutation,
    SequenceSnapshot,
)

MAX_GUARDED_ITEMS = 1000
"""A container with more items is data, which costs too much to compare in every call."""


class PythonState:
    """What the function changes here is a side effect. What it leaves is what its trace assumes."""

    def __init__(self) -> None:
        self.tables: list[DictSnapshot] = []
        self.sequences: list[SequenceSnapshot] = []
        self.buffers: list[ArraySnapshot] = []
        self.tensors: list[Tensor] = []
        self.objects: list[Any] = []
        """The instances, whose classes could be replaced."""
        self.library_classes: list[type] = []
        """Those whose methods the trace assumes to be Sampan's or Python's own."""
        self.assigned: set[str] = set()
        """The attributes that a user's code may set."""
        self.seen: dict[int, Any] = {}

    def has_seen(self, thing: Any) -> bool:
        """Return whether ``thing`` could be reached when it was looked for."""
        return id(thing) in self.seen

    def variables_holding(self, thing: Any) -> list[types.CellType]:
        """Return the variables of closures that hold ``thing``."""
        closures = [table.place for table in self.tables if isinstance(table.place, ClosureCells)]
        return [c.cells[name] for c in closures for name, held in c.items() if held is thing]

    def changes(self) -> list[Mutation]:
        """Return the entries and the sequences that differ now."""
        found = [change for table in self.tables for change in table.changes(self.assigned)]
        return found + [change for items in self.sequences for change in items.changes()]

    def edited_arrays(self) -> list[ArraySnapshot]:
        """Return the arrays whose elements differ now."""
        return [each for each in self.buffers if not each.holds()]

    def differences(self) -> Iterator[str]:
        """Yield the label of anything that differs now in any way."""
        yield from (change.label for change in self.changes())
        yield from (each.label for each in self.edited_arrays())
        yield from (table.label for table in self.tables if table.is_reordered())

    def restore(self) -> None:
        """Put everything back."""
        for change in self.changes():
            change.undo()
        for table in self.tables:
            table.restore_order()
        for buffer in self.edited_arrays():
            buffer.restore()
