"""The scope in which programs keep their state unless they are given another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from sampan.core import Scope

_scopes = [Scope()]


def global_scope() -> Scope:
    """Return the current scope."""
    return _scopes[-1]


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make ``scope`` the current one inside the block."""
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard: scope must be a Scope, not {type(scope).__name__}.")
    _scopes.append(scope)
    try:
        yield
    finally:
        _scopes.pop()
