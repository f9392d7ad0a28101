"""Lets data-parallel training send gradients while the backward pass still runs."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Protocol

from sampan.core.dispatch import Op
from sampan.kernels._native import Node


class Listener(Protocol):
    """Is told how each outermost backward pass goes."""

    def pass_started(self) -> None: ...

    def gradient_stored(self, leaf: Node, is_final: bool) -> None: ...

    def pass_finished(self) -> None: ...


class _Listeners(threading.local):
    """Holds listeners weakly, and in order, since ranks must all take them in the same one."""

    def __init__(self) -> None:
        self.registered: weakref.WeakKeyDictionary[Listener, None] = weakref.WeakKeyDictionary()
        self._depth = 0

    def add(self, listener: Listener) -> None:
        self.registered[listener] = None

    def alive(self) -> list[Listener]:
        # Iterating is slow even when there are none.
        return list(self.registered.keys()) if self.registered else []

    @contextlib.contextmanager
    def following(self, roots: Iterable[Node]) -> Iterator[dict[Node, int]]:
        """Announce a pass, and yield the leaves that are final early, as `walk` takes them."""
        outermost = [] if self._depth else self.alive()
        for listener in outermost:
            listener.pass_started()
        self._depth += 1
        try:
            yield _last_uses(roots) if outermost else {}
        finally:
            self._depth -= 1
        for listener in outermost:
            listener.pass_finished()


def _last_uses(roots: Iterable[Node]) -> dict[Node, int]:
    """Return each leaf with the sequence number of the oldest node that uses it."""
    oldest: dict[Node, int] = {}
    stack = list(roots)
    seen = set(stack)
    while stack:
        node = stack.pop()
        if node.op is not None and not isinstance(node.op, Op):
            return {}  # A PyLayer may run a pass of its own, into any leaf.
        for parent in node.parents:
            if parent.op is None:
                oldest[parent] = min(node.sequence, oldest.get(parent, node.sequence))
            elif parent not in seen:
                seen.add(parent)
                stack.append(parent)
    return oldest


listeners = _Listeners()
