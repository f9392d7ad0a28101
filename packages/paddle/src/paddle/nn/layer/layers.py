"""The base class of layers."""

from paddle._modes import in_dynamic_mode
from sampan.nn import Layer

__all__ = ["Layer"]


def in_declarative_mode() -> bool:
    """Return whether ops are being recorded in a graph."""
    return not in_dynamic_mode()
