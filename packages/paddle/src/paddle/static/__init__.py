"""Static programs."""

from sampan.static import *
from sampan.static import __all__ as __all__
