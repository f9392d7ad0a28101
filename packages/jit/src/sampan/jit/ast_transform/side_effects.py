"""Finds what a branch or a loop's body does to Python's state, and takes it back."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.dtypes import DType
from sampan.jit.ast_transform.phi import Undefined
from sampan.jit.ast_transform.tensor_list import TensorList
from sampan.jit.context import tracing_context
from sampan.jit.errors import unsupported
from sampan.jit.guards.reachability import Reachable
from sampan.jit.guards.snapshots import MISSING, Mutation, Slot
from sampan.static.control_flow import create_array

Mutations = dict[Slot, Mutation]


@dataclasses.dataclass(frozen=True, eq=False)
class _Moved(Undefined):
    """The only item of a list whose tensors have moved to an array."""

    dtype: DType = DType.FLOAT32


def _reject_iterator(label: str) -> None:
    unsupported(f"a tensor decides how far the iterator {label} advances. Use a list.")


class SideEffects:
    """The variables, attributes and containers that some closures can get at."""

    def __init__(self, *closures: Callable[..., Any]) -> None:
        if tracing_context().is_strict:
            unsupported("the control flow is data-dependent.")
        self._state = Reachable(_reject_iterator)
        for closure in closures:
            if isinstance(closure, functools.partial):
                self._state.add(closure.args, "the item")
            self._state.enter(getattr(closure, "func", closure))

    @contextlib.contextmanager
    def undone(self) -> Iterator[Mutations]:
        """Undo what the block changes, and fill a dict with it."""
        changes: Mutations = {}
        trackers = tracing_context().trackers
        trackers.append(self._state)
        try:
            yield changes
        finally:
            trackers.pop()
            for change in self._state.changes():
                changes[change.slot] = change
                change.undo()
            edited = self._state.edited_arrays()
            for buffer in edited:
                buffer.restore()
        if edited:
            unsupported(f"a tensor decides whether the array {edited[0].label} is edited.")

    def make_arrays(self, paths: Sequence[Mutations]) -> bool:
        """Replace with an array each list whose length depends on the path. Return whether any.

        The code must then be traced again, with a new SideEffects.
        """
        growing = growing_lists(paths)
        for change, items in growing:
            dtypes = {getattr(item, "dtype", None) for item in items}
            variables = self._state.variables_holding(change.place)
            is_tensors = all(isinstance(item, (Tensor, _Moved)) for item in items)
            if not (variables and is_tensors and len(dtypes) == 1):
                unsupported(
                    f"a tensor decides how long {change.label} gets. A graph allows that only "
                    "for a list of tensors of one dtype, in a local variable."
                )
            array = TensorList.of(create_array(items[0].dtype, change.old))
            for variable in variables:
                variable.cell_contents = array
            reason = f"a tensor decides how long {change.label} gets, and it has a second name."
            change.put([_Moved(reason, dtype=items[0].dtype)])
        return bool(growing)


def growing_lists(paths: Sequence[Mutations]) -> list[tuple[Mutation, list[Any]]]:
    """Return the lists whose length depends on the path, each with all that it may hold."""
    found = []
    for slot, change in {slot: c for path in paths for slot, c in path.items()}.items():
        if change.key is MISSING:
            options = [path[slot].new if slot in path else change.old for path in paths]
            items = [item for option in options for item in option]
            if len(set(map(len, options))) > 1 or any(type(item) is _Moved for item in items):
                found.append((change, items))
    return found
