"""Probability distributions, and transforms of random variables."""

from typing import TYPE_CHECKING

from sampan.core.distribution.base import *
from sampan.core.distribution.continuous import *
from sampan.core.distribution.discrete import *
from sampan.core.distribution.divergences import *
from sampan.core.distribution.gammas import *
from sampan.core.distribution.transforms import *
from sampan.core.distribution.vectors import *
from sampan.core.families import public_names

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = public_names(__name__)
