"""NVIDIA GPUs."""

from sampan.core.cuda import *
from sampan.core.cuda import __all__ as __all__
