"""Loops that run in Python, and that a mode may record as one op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sampan.core.dispatch.modes import overridable
from sampan.core.ops.concat_split import stack, unstack
from sampan.core.pytree import tree_leaves, tree_map, tree_replace_leaves

__all__ = ["collect_while", "scan"]


@overridable
def collect_while(
    test: Callable[[Any], Any], step: Callable[[Any], tuple[Any, Any]], state: Any
) -> tuple[Any, Any]:
    """Do ``output, state = step(state)``, and again while ``test(state)``. A graph gets a loop.

    Return the outputs, stacked along a new first axis, and the last state. Both may be pytrees.
    """
    outputs: list[Any] = []
    while not outputs or test(state):
        output, state = step(state)
        outputs.append(output)
    return tree_map(lambda *steps: stack(steps), *outputs), state


@overridable
def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    sequences: Any,
    state: Any,
    reverse: bool,
    owners: Sequence[object] = (),
) -> tuple[Any, Any]:
    """Do ``output, state = step(item, state)`` along the first axis. A graph gets one op.

    Return the outputs, stacked in the order of ``sequences``, and the last state. All are pytrees.
    A step that changes an attribute of one of ``owners`` is not one that a single trace can repeat.
    """
    items = zip(*map(unstack, tree_leaves(sequences)), strict=True)
    outputs, order = [], -1 if reverse else 1
    for item in list(items)[::order]:
        output, state = step(tree_replace_leaves(sequences, item), state)
        outputs.append(output)
    return tree_map(lambda *steps: stack(steps), *outputs[::order]), state
