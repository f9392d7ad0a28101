"""Changes images: Pillow's, arrays with channels last, and tensors with channels first."""

from typing import TYPE_CHECKING

from sampan.vision.transforms.color import *
from sampan.vision.transforms.deterministic import *
from sampan.vision.transforms.geometry import *
from sampan.vision.transforms.randomized import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
