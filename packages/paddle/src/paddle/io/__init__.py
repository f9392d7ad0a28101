"""Datasets, samplers and the DataLoader."""

from paddle.io import dataloader
from sampan.dataloader import *
from sampan.dataloader import __all__ as __all__
