"""Paddle 1.8's layer functions."""

from paddle import _lazy
from paddle.fluid.layers._beam_search import *
from paddle.fluid.layers._cells import *
from paddle.fluid.layers._decoding import *
from paddle.fluid.layers.control_flow import *
from paddle.fluid.layers.detection import *
from paddle.fluid.layers.distributions import *
from paddle.fluid.layers.io import *
from paddle.fluid.layers.learning_rate_scheduler import *
from paddle.fluid.layers.loss import *
from paddle.fluid.layers.metric_op import *
from paddle.fluid.layers.nn import *
from paddle.fluid.layers.ops import *
from paddle.fluid.layers.sequence_lod import *
from paddle.fluid.layers.tensor import *

__all__ = [name for name in dir() if not name.startswith("_")]

__getattr__, __dir__ = _lazy.attach(__name__)
