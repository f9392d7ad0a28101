"""Probability distributions."""

from typing import TYPE_CHECKING

from paddle import _lazy
from sampan.distribution import *

if not TYPE_CHECKING:
    from sampan.distribution import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
