"""Datasets, samplers and the DataLoader."""

from paddle import _lazy
from paddle.io import dataloader
from sampan.dataloader import *
from sampan.dataloader import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
