"""The class of a loader's iterator, which libraries test for."""

from sampan.dataloader.loader import DataLoaderIterator as _DataLoaderIterBase
