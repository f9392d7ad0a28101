"""Learning-rate schedules."""

from sampan.optimizer.lr import *
from sampan.optimizer.lr import __all__ as __all__
