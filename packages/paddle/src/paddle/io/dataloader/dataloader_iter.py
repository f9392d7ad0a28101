"""The class of a loader's iterator, which libraries test for."""

from sampan.dataloader._loader import Epoch as _DataLoaderIterBase
