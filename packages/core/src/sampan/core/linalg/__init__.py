"""Linear algebra on matrices in the last two axes, through the array library's LAPACK."""

from typing import TYPE_CHECKING

from sampan.core.linalg.decomposition import *
from sampan.core.linalg.eigen import *
from sampan.core.linalg.functions import *
from sampan.core.linalg.solve import *
from sampan.core.linalg.statistics import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
