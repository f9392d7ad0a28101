"""Changes images."""

from typing import TYPE_CHECKING

from paddle import _lazy
from sampan.vision.transforms import *

if not TYPE_CHECKING:
    from sampan.vision.transforms import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
