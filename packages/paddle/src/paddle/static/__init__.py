"""Static programs."""

from paddle import _lazy
from paddle.base.compiler import BuildStrategy, ExecutionStrategy
from paddle.base.executor import Executor
from paddle.base.framework import Variable, cpu_places, cuda_places, device_guard
from paddle.static import nn
from paddle.static._averaging import ExponentialMovingAverage
from paddle.static._metrics import auc
from paddle.static._py_func import py_func
from paddle.static._variables import Print, accuracy, create_global_var, setitem
from paddle.static._weight_norm import WeightNormParamAttr
from sampan.core import Scope
from sampan.nn import create_parameter
from sampan.static import (
    CompiledProgram,
    InputSpec,
    Program,
    append_backward,
    data,
    default_main_program,
    default_startup_program,
    global_scope,
    gradients,
    name_scope,
    program_guard,
    scope_guard,
)

__all__ = [
    "BuildStrategy",
    "CompiledProgram",
    "ExecutionStrategy",
    "Executor",
    "ExponentialMovingAverage",
    "InputSpec",
    "Print",
    "Program",
    "Scope",
    "Variable",
    "WeightNormParamAttr",
    "accuracy",
    "append_backward",
    "auc",
    "cpu_places",
    "create_global_var",
    "create_parameter",
    "cuda_places",
    "data",
    "default_main_program",
    "default_startup_program",
    "device_guard",
    "global_scope",
    "gradients",
    "name_scope",
    "nn",
    "program_guard",
    "py_func",
    "scope_guard",
]

_FILES = [
    "deserialize_persistables",
    "deserialize_program",
    "load",
    "load_from_file",
    "load_inference_model",
    "load_program_state",
    "normalize_program",
    "save",
    "save_inference_model",
    "save_to_file",
    "serialize_persistables",
    "serialize_program",
    "set_program_state",
]
__all__ += _FILES

# These and `amp` load on first use.
__getattr__, __dir__ = _lazy.attach(
    __name__,
    {
        **dict.fromkeys(_FILES, "paddle.static.io"),
        "ctr_metric_bundle": "paddle.fluid.contrib.layers",
    },
)
