"""Code that runs around training."""

from paddle import _lazy
from sampan.trainer.callbacks import *
from sampan.trainer.callbacks import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
