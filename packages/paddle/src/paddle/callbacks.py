"""Code that runs around training."""

from sampan.trainer.callbacks import *
from sampan.trainer.callbacks import __all__ as __all__
