"""Changes images."""

from typing import TYPE_CHECKING

from sampan.vision.transforms import *

if not TYPE_CHECKING:
    from sampan.vision.transforms import __all__ as __all__
