"""Datasets of labelled images."""

from paddle import _lazy
from sampan.vision.datasets import *
from sampan.vision.datasets import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
