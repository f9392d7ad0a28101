"""Linear algebra on matrices in the last two axes, through the array library's LAPACK."""

from typing import TYPE_CHECKING

from sampan.core.families import public_names
from sampan.core.linalg.factors import *
from sampan.core.linalg.functions import *
from sampan.core.linalg.solving import *
from sampan.core.linalg.spectra import *
from sampan.core.linalg.statistics import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = public_names(__name__)
