"""Casting, where libraries import it from. As an attribute of `amp`, this name is the function."""

from paddle import _lazy
from sampan.nn.amp import auto_cast, decorate, is_autocast_enabled

__all__ = ["amp_decorate", "amp_guard", "amp_state", "auto_cast", "decorate"]

amp_guard, amp_decorate = auto_cast, decorate


def amp_state() -> dict[str, bool] | None:
    """Return settings for `auto_cast` that say it is on, or None if it is off."""
    return {"enable": True} if is_autocast_enabled() else None


__getattr__, __dir__ = _lazy.attach(__name__)
