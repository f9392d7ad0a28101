"""PaddlePaddle's API, on Sampan.

Only tensors and autograd load here. Everything else loads on first use.
"""

from typing import TYPE_CHECKING

from paddle import _installation, _lazy, tensor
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
from paddle.version import full_version as __version__
from sampan.autograd import grad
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

if TYPE_CHECKING:
    from paddle import autograd, base, framework, incubate, jit, nn, optimizer, regularizer, utils
    from paddle._files import load, save
    from sampan.nn import ParamAttr, create_parameter
else:
    __getattr__, __dir__ = _lazy.attach(
        __name__,
        {
            **dict.fromkeys(["ParamAttr", "create_parameter"], "sampan.nn"),
            **dict.fromkeys(["load", "save"], "paddle._files"),
            **dict.fromkeys(["Model", "flops", "summary"], "paddle.hapi"),
            "DataParallel": "sampan.distributed",
            "batch": "sampan.dataloader.readers",
        },
    )
