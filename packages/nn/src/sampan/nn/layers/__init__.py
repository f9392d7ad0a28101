"""Every built-in layer, a family to a module."""

from typing import TYPE_CHECKING

from sampan.core.families import public_names
from sampan.nn.layers.containers import *
from sampan.nn.layers.dense import *
from sampan.nn.layers.reshaping import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = public_names(__name__)
