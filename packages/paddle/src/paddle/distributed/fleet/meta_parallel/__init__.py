"""Layers for model and pipeline parallelism, of degree 1."""

from paddle import _lazy
from paddle.distributed.fleet.meta_parallel import parallel_layers
from paddle.distributed.fleet.meta_parallel.parallel_layers import *
from paddle.distributed.fleet.meta_parallel.parallel_layers import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
