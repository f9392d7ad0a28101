"""Memory shared with other libraries."""

from sampan.core.dlpack import *
from sampan.core.dlpack import __all__ as __all__
