"""Datasets of labelled images."""

from sampan.vision.datasets import *
from sampan.vision.datasets import __all__ as __all__
