"""Where the headers of custom operators are."""

from sampan.extension import get_include

__all__ = ["get_include"]
