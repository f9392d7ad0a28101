"""Paddle's low-level names."""

from paddle import _converter, _lazy
from paddle.base import (
    _methods,
    backward,
    compiler,
    core,
    executor,
    framework,
    param_attr,
    unique_name,
)
from paddle.base.backward import append_backward, gradients
from paddle.base.compiler import BuildStrategy, CompiledProgram
from paddle.base.core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    DenseTensor,
    Scope,
    is_compiled_with_cuda,
)
from paddle.base.executor import Executor, global_scope, scope_guard
from paddle.base.framework import (
    Program,
    Variable,
    cpu_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    device_guard,
    get_flags,
    in_dygraph_mode,
    name_scope,
    program_guard,
    set_flags,
)
from paddle.base.param_attr import ParamAttr

__all__ = [
    "BuildStrategy",
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CompiledProgram",
    "DenseTensor",
    "Executor",
    "ParamAttr",
    "Program",
    "Scope",
    "Tensor",
    "Variable",
    "append_backward",
    "backward",
    "compiler",
    "core",
    "cpu_places",
    "cuda_places",
    "default_main_program",
    "default_startup_program",
    "device_guard",
    "executor",
    "framework",
    "get_flags",
    "global_scope",
    "gradients",
    "in_dygraph_mode",
    "is_compiled_with_cuda",
    "name_scope",
    "param_attr",
    "program_guard",
    "scope_guard",
    "set_flags",
    "unique_name",
]

Tensor = DenseTensor

_AS_IN_FLUID = """DataFeeder DatasetFactory create_lod_tensor create_random_int_lodtensor"""

__getattr__, __dir__ = _lazy.attach(
    __name__,
    {
        **dict.fromkeys(_AS_IN_FLUID.split(), "paddle.fluid"),
        **dict.fromkeys(["InMemoryDataset", "QueueDataset"], "paddle.fluid.dataset"),
        **dict.fromkeys(["LoDTensorArray", "is_compiled_with_xpu"], "paddle.base.core"),
        "cuda_pinned_places": "paddle.base.framework",
    },
)
