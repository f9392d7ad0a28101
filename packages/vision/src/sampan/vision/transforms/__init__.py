"""Changes images: Pillow's, arrays with channels last, and tensors with channels first."""

from typing import TYPE_CHECKING

from sampan.core.families import public_names
from sampan.vision.transforms.colour import *
from sampan.vision.transforms.fixed import *
from sampan.vision.transforms.geometry import *
from sampan.vision.transforms.randomized import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = public_names(__name__)
