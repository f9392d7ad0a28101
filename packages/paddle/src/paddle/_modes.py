"""The choice between running ops at once and building a program."""

from __future__ import annotations

import sys

from sampan.core.places import PlaceLike, set_device

__all__ = ["disable_static", "enable_static", "in_dynamic_mode"]

# Until a script picks a mode, its first `fluid` call that needs a program picks static.
is_chosen = False


def in_dynamic_mode() -> bool:
    """Return whether ops run as they are called.

    >>> paddle.in_dynamic_mode()
    True
    """
    # Nothing builds a program before that package is loaded, so this need not load it.
    static = sys.modules.get("sampan.static")
    return static is None or not static.in_static_mode()


def enable_static() -> None:
    """Append ops to the default main program, in place of running them."""
    from paddle import _converter
    from sampan import static

    global is_chosen
    is_chosen = True
    static.enable_static()


def disable_static(place: PlaceLike | None = None) -> None:
    """Run ops as they are called, on ``place`` if one is given."""
    global is_chosen
    if place is not None:
        set_device(place)
    is_chosen = True
    if static := sys.modules.get("sampan.static"):
        static.disable_static()
