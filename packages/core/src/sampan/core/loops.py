"""Lists, tuples and dicts of tensors, to any depth."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sampan.core.dispatch.modes import overridable
from sampan.core.ops.concat_split import stack, unstack

__all__ = ["collect_while", "leaves_of", "map_nests", "scan", "with_leaves"]


def map_nests(function: Callable[..., Any], *nests: Any) -> Any:
    """Apply ``function`` to the matching leaves of equally nested lists, tuples and dicts."""
    first = nests[0]
    if isinstance(first, dict):
        return {key: map_nests(function, *(nest[key] for nest in nests)) for key in first}
    if not isinstance(first, (list, tuple)):
        return function(*nests)
    items = (map_nests(function, *parts) for parts in zip(*nests, strict=True))
    return getattr(first, "_make", type(first))(items)


def leaves_of(nest: Any) -> list[Any]:
    """Return the leaves in order."""
    leaves: list[Any] = []
    map_nests(leaves.append, nest)
    return leaves


def with_leaves(nest: Any, leaves: Iterable[Any]) -> Any:
    """Return a nest like this one, which takes its leaves in order from ``leaves``."""
    remaining = iter(leaves)
    return map_nests(lambda _: next(remaining), nest)


@overridable
def collect_while(
    test: Callable[[Any], Any], step: Callable[[Any], tuple[Any, Any]], state: Any
) -> tuple[Any, Any]:
    """Do ``output, state = step(state)``, and again while ``test(state)``. A graph gets a loop.

    Return the outputs, stacked along a new first axis, and the last state. Both may be nests.
    """
    outputs: list[Any] = []
    while not outputs or test(state):
        output, state = step(state)
        outputs.append(output)
    return map_nests(lambda *steps: stack(steps), *outputs), state


@overridable
def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    sequences: Any,
    state: Any,
    reverse: bool,
    owners: Sequence[object] = (),
) -> tuple[Any, Any]:
    """Do ``output, state = step(item, state)`` along the first axis. A graph gets one op.

    Return the outputs, stacked in the order of ``sequences``, and the last state. All may be nests.
    A step that changes an attribute of one of ``owners`` is not one that a single trace can repeat.
    """
    items = zip(*map(unstack, leaves_of(sequences)), strict=True)
    outputs, order = [], -1 if reverse else 1
    for item in list(items)[::order]:
        output, state = step(with_leaves(sequences, item), state)
        outputs.append(output)
    return map_nests(lambda *steps: stack(steps), *outputs[::order]), state
