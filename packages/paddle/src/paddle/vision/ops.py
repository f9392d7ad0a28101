"""The functions and layers of detectors."""

from sampan.vision.ops import *
from sampan.vision.ops import __all__ as __all__
