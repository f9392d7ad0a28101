"""Learning-rate schedules."""

from paddle import _lazy
from sampan.optimizer.lr import *
from sampan.optimizer.lr import __all__ as __all__

_AS_IN_FLUID = """autoincreased_step_counter cosine_decay exponential_decay inverse_time_decay
linear_lr_warmup natural_exp_decay noam_decay piecewise_decay polynomial_decay"""

__getattr__, __dir__ = _lazy.attach(
    __name__, dict.fromkeys(_AS_IN_FLUID.split(), "paddle.fluid.layers")
)
