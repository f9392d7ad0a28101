"""The starting values of parameters."""

from sampan.nn.initializer import *
from sampan.nn.initializer import __all__ as __all__
