"""Paddle 1.8's dynamic mode."""

from paddle import _layer_methods, _lazy
from paddle.fluid.dygraph.base import *
from paddle.fluid.dygraph.checkpoint import *
from paddle.fluid.dygraph.container import *
from paddle.fluid.dygraph.jit import *
from paddle.fluid.dygraph.layers import *
from paddle.fluid.dygraph.learning_rate_scheduler import *
from paddle.fluid.dygraph.nn import *

__all__ = [name for name in dir() if not name.startswith("_")]

_PARALLEL = ["DataParallel", "ParallelEnv", "prepare_context"]

__getattr__, __dir__ = _lazy.attach(__name__, dict.fromkeys(_PARALLEL, f"{__name__}.parallel"))
