"""Functions on a model's parameters."""

from paddle import _lazy
from sampan.nn import utils as _utils
from sampan.nn.utils import *
from sampan.optimizer import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_"]
__all__ += _utils.__all__

__getattr__, __dir__ = _lazy.attach(__name__)
