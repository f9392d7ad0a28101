"""Finds what a branch or a loop's body does to Python's state, and takes it back."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.dtypes import DType
from sampan.jit.ast_transform.merging import Unusable
from sampan.jit.errors import refuse
from sampan.jit.guards.changes import ABSENT, Change, Slot
from sampan.jit.guards.reachability import Reachable
from sampan.jit.session import session
from sampan.static.control_flow import create_array

Changes = dict[Slot, Change]


@dataclasses.dataclass(frozen=True, eq=False)
class _Moved(Unusable):
    """The only item of a list whose tensors have moved to an array."""

    dtype: DType = DType.FLOAT32


def _refuse_iterator(label: str) -> None:
    refuse(f"a tensor decides how far the iterator {label} advances. Use a list.")


class Reach:
    """The variables, attributes and containers that some closures can get at."""

    def __init__(self, *closures: Callable[..., Any]) -> None:
        if session().is_strict:
            refuse("only a run can tell which way a branch goes, or how often a loop runs.")
        self._state = Reachable(_refuse_iterator)
        for closure in closures:
            if isinstance(closure, functools.partial):
                self._state.add(closure.args, "the item")
            self._state.enter(getattr(closure, "func", closure))

    @contextlib.contextmanager
    def undone(self) -> Iterator[Changes]:
        """Undo what the block changes, and fill a dict with it."""
        changes: Changes = {}
        watchers = session().watchers
        watchers.append(self._state)
        try:
            yield changes
        finally:
            watchers.pop()
            for change in self._state.changes():
                changes[change.slot] = change
                change.undo()
            edited = self._state.edited_arrays()
            for buffer in edited:
                buffer.restore()
        if edited:
            refuse(f"a tensor decides whether the array {edited[0].label} is edited.")

    def make_arrays(self, paths: Sequence[Changes]) -> bool:
        """Replace with an array each list whose length depends on the path. Return whether any.

        The code must then be traced again, with a new Reach.
        """
        growing = growing_lists(paths)
        for change, items in growing:
            dtypes = {getattr(item, "dtype", None) for item in items}
            variables = self._state.variables_holding(change.place)
            is_tensors = all(isinstance(item, (Tensor, _Moved)) for item in items)
            if not (variables and is_tensors and len(dtypes) == 1):
                refuse(
                    f"a tensor decides how long {change.label} gets. A graph allows that only "
                    "for a list of tensors of one dtype, in a local variable."
                )
            array = create_array(items[0].dtype, change.old)
            for variable in variables:
                variable.cell_contents = array
            reason = f"a tensor decides how long {change.label} gets, and it has a second name."
            change.put([_Moved(reason, dtype=items[0].dtype)])
        return bool(growing)


def growing_lists(paths: Sequence[Changes]) -> list[tuple[Change, list[Any]]]:
    """Return the lists whose length depends on the path, each with all that it may hold."""
    found = []
    for slot, change in {slot: c for path in paths for slot, c in path.items()}.items():
        if change.key is ABSENT:
            options = [path[slot].new if slot in path else change.old for path in paths]
            items = [item for option in options for item in option]
            if len(set(map(len, options))) > 1 or any(type(item) is _Moved for item in items):
                found.append((change, items))
    return found
