"""The name that stored pickles of shapes refer to."""

from sampan.core.shape import Size

__all__ = ["Size"]
