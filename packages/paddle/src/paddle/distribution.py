"""Probability distributions."""

from typing import TYPE_CHECKING

from sampan.core.distribution import *

if not TYPE_CHECKING:
    from sampan.core.distribution import __all__ as __all__
