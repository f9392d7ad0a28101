"""The choice between running ops at once and building a program."""

from __future__ import annotations

from sampan.core.places import PlaceLike, set_device

__all__ = ["disable_static", "in_dynamic_mode"]


def in_dynamic_mode() -> bool:
    """Return whether ops run as they are called, which they always do in this release."""
    return True


def disable_static(place: PlaceLike | None = None) -> None:
    """Run ops as they are called, on ``place`` if one is given."""
    if place is not None:
        set_device(place)
