"""Probability distributions, and transforms of random variables."""

from typing import TYPE_CHECKING

from sampan.distribution import kl as kl
from sampan.distribution.base import *
from sampan.distribution.continuous import *
from sampan.distribution.discrete import *
from sampan.distribution.gamma import *
from sampan.distribution.multivariate import *
from sampan.distribution.transforms import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
