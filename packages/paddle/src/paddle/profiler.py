"""Times every op."""

from sampan.core.profiler import *
from sampan.core.profiler import __all__ as __all__
