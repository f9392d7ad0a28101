"""Checks of arguments."""

from __future__ import annotations

from typing import Any

from sampan.core.arguments import as_int


def as_count(owner: str, name: str, value: Any, least: int = 1) -> int:
    """Return ``value`` as an integer, if it is ``least`` or more."""
    count = as_int(owner, name, value)
    if count < least:
        raise ValueError(f"{owner}: {name} is {count}, but must be at least {least}.")
    return count
