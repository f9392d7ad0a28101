"""The scope in which programs keep their state unless they are given another."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from sampan.core import Scope


class _Guards(threading.local):
    def __init__(self) -> None:
        self.scopes: list[Scope] = []


# The main thread's scopes serve every thread that is inside no guard of its own.
_shared, _guards = [Scope()], _Guards()


def global_scope() -> Scope:
    """Return the current scope."""
    return (_guards.scopes or _shared)[-1]


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make ``scope`` the current one inside the block."""
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard: scope must be a Scope, not {type(scope).__name__}.")
    scopes = _shared if threading.current_thread() is threading.main_thread() else _guards.scopes
    scopes.append(scope)
    try:
        yield
    finally:
        scopes.pop()
