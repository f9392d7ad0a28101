"""Paddle 1's readers."""

from sampan.dataloader.readers import *
from sampan.dataloader.readers import __all__ as __all__
