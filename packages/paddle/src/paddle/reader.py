"""Paddle 1's readers."""

from paddle import _lazy
from sampan.dataloader.readers import *
from sampan.dataloader.readers import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
