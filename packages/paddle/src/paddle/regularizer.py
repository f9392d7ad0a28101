"""Weight decay."""

from sampan.optimizer.regularizer import *
from sampan.optimizer.regularizer import __all__ as __all__
