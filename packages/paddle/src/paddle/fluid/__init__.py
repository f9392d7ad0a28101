"""Paddle 1.8's API. Its scripts run unedited: the first call that needs a program starts one."""

from paddle import _lazy
from paddle.device import is_compiled_with_xpu
from paddle.fluid import (
    _methods,
    backward,
    clip,
    compiler,
    core,
    dygraph,
    executor,
    framework,
    initializer,
    io,
    layers,
    nets,
    param_attr,
    reader,
    regularizer,
    unique_name,
)
from paddle.fluid._memory import *
from paddle.fluid.backward import *
from paddle.fluid.compiler import *
from paddle.fluid.core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    LoDTensor,
    LoDTensorArray,
    Scope,
    Tensor,
    VarBase,
    is_compiled_with_cuda,
)
from paddle.fluid.data_feeder import DataFeeder
from paddle.fluid.dataset import DatasetFactory
from paddle.fluid.dygraph.base import (
    disable_dygraph,
    disable_imperative,
    enable_dygraph,
    enable_imperative,
)
from paddle.fluid.dygraph.checkpoint import load_dygraph, save_dygraph
from paddle.fluid.dygraph.layers import *
from paddle.fluid.dygraph.nn import *
from paddle.fluid.executor import *
from paddle.fluid.framework import *
from paddle.fluid.input import *
from paddle.fluid.io import load, load_program_state, save, set_program_state
from paddle.fluid.lod_tensor import *
from paddle.fluid.parallel_executor import *
from paddle.fluid.param_attr import *

__all__ = [name for name in dir() if not name.startswith("_")]

# Submodules that are not imported above load on first use.
__getattr__, __dir__ = _lazy.attach(__name__)
