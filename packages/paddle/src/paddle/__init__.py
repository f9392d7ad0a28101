"""PaddlePaddle's API, on Sampan.

Only tensors and autograd load here. Everything else loads on first use.
"""

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from paddle import _installation
from sampan import kernels as _kernels

with _kernels.deferring_gc():
    # First, because it takes a quarter longer to import from deep in a chain of imports.
    import numpy as _numpy

    from paddle import _lazy, _one_element, tensor
    from sampan.autograd import grad

import paddle as paddle  # PaddleDetection calls `paddle.paddle.zeros`.
from paddle._dtypes import *
from paddle._modes import *
from paddle.device import (
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from paddle.tensor import *
from paddle.version import commit as __git_commit__
from paddle.version import full_version as __version__
from sampan.core import (
    Size,
    enable_grad,
    get_default_dtype,
    get_rng_state,
    is_grad_enabled,
    no_grad,
    seed,
    set_default_dtype,
    set_grad_enabled,
    set_printoptions,
    set_rng_state,
)
from sampan.core.dlpack import from_dlpack, to_dlpack
from sampan.core.flags import get_flags, set_flags
from sampan.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from sampan.core.random import Generator

manual_seed, newaxis = seed, None

_FUNCTIONAL = "adaptive_avg_pool1d conv1d conv2d conv3d group_norm layer_norm"
_CASTING = (
    "autocast get_autocast_cpu_dtype get_autocast_dtype get_autocast_gpu_dtype is_autocast_enabled"
)
_TYPED = [
    f"{kind}Tensor"
    for kind in (
        "BFloat16",
        "Bool",
        "Byte",
        "Char",
        "Double",
        "Float",
        "Half",
        "Int",
        "Long",
        "Short",
    )
]

if TYPE_CHECKING:
    from paddle import autograd, base, framework, incubate, jit, nn, optimizer, regularizer, utils
    from paddle._files import load, save
    from sampan.nn import ParamAttr, create_parameter
else:
    __getattr__, __dir__ = _lazy.attach(
        __name__,
        {
            **dict.fromkeys(["ParamAttr", "create_parameter"], "sampan.nn"),
            **dict.fromkeys(
                ["async_save", "clear_async_save_task_queue", "load", "save"], "paddle._files"
            ),
            **dict.fromkeys(["Model", "flops", "summary"], "paddle.hapi"),
            **dict.fromkeys(["LazyGuard", "disable_signal_handler"], "paddle.framework"),
            **dict.fromkeys(["get_cuda_rng_state", "set_cuda_rng_state"], "paddle.framework"),
            **dict.fromkeys(_FUNCTIONAL.split(), "paddle.nn.functional"),
            **dict.fromkeys(_CASTING.split(), "paddle.amp"),
            **dict.fromkeys(_TYPED, "paddle._typed"),
            **dict.fromkeys(["cholesky", "inverse"], "paddle.linalg"),
            "MmapStorage": "paddle._buffers",
            "is_compiled_with_ipu": "paddle.device",
            "DataParallel": "sampan.distributed",
            "batch": "sampan.dataloader.readers",
        },
    )
