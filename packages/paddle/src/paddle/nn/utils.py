"""Functions on a model's parameters."""

from sampan.nn import utils as _utils
from sampan.nn.utils import *
from sampan.optimizer import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_"]
__all__ += _utils.__all__
