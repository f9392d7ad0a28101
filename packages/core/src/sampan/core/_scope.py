"""The name that stored pickles of DenseTensors refer to."""

from sampan.core.scope import DenseTensor

__all__ = ["DenseTensor"]
