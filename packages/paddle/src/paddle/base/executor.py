"""Runs programs."""

from __future__ import annotations

from typing import Any

from sampan.core import Scope
from sampan.static import Executor, global_scope, scope_guard

__all__ = ["Executor", "global_scope", "scope_guard"]


def _fetch_var(name: str, scope: Scope | None = None, return_numpy: bool = True) -> Any:
    """Return what a scope holds under a name."""
    if (slot := (scope or global_scope()).find_var(name)) is None:
        raise ValueError(f"The scope has no variable named {name!r}. Only persistable ones stay.")
    return slot.get_tensor()._tensor.numpy() if return_numpy else slot.get_tensor()
