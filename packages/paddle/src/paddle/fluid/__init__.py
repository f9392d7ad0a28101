"""Paddle 1.8's API. Its scripts run unedited: the first call that needs a program starts one."""

from paddle import _lazy
from paddle.fluid import core, executor, framework, layers, param_attr, unique_name
from paddle.fluid.core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    LoDTensor,
    Scope,
    Tensor,
    is_compiled_with_cuda,
)
from paddle.fluid.executor import *
from paddle.fluid.framework import *
from paddle.fluid.input import *
from paddle.fluid.param_attr import *

__all__ = [name for name in dir() if not name.startswith("_")]

# Submodules that are not imported above load on first use.
__getattr__, __dir__ = _lazy.attach(__name__)
