"""Dynamic code as graphs."""

from sampan.jit import *
from sampan.jit import __all__ as __all__
